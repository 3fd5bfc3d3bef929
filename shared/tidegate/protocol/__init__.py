"""What a gateway and a site say to each other, in one process or over the tunnel."""
