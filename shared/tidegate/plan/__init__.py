"""Resolves a pipeline against schemas into a typed plan."""
