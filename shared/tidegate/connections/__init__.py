"""One file a kind of connection: list, read, look up, write atomically."""
