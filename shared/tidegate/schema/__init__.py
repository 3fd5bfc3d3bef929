"""Column types, schemas, cells and errors."""
