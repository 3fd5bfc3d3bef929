"""What the databases share, and a package for each one's own SQL."""
