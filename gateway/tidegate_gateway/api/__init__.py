"""The management API and the token endpoint."""
