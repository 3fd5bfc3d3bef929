"""Decides which lines of a text file or a sheet are its header, its rows, and neither."""
