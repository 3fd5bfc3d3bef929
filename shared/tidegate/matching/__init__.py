"""Finds the rows that describe one thing. Only `settings` is light enough to import while planning."""
