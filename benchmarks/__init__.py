"""Each module measures Tidegate beside a peer, in the same run, after checking that their answers agree."""
