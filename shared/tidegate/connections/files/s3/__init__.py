"""The file system of an S3 bucket."""
