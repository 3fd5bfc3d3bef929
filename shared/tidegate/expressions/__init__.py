"""The primitives, their types and their one meaning."""
