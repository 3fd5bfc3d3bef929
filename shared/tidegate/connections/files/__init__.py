"""File formats, which folders and S3 share. Only `formats` and `journal` load without Arrow."""
