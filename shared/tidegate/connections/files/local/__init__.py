"""The file system of a folder at the site."""
