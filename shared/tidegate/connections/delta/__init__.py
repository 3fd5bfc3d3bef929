"""A folder of Delta tables."""
