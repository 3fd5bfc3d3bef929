"""One connection for the files of any file system, and the formats that those files can have."""
