"""The documents that users write, with their places in the file."""
