"""Lists, reads and writes the datasets of a site. `base` has the contract, and `kinds` lists the kinds."""
