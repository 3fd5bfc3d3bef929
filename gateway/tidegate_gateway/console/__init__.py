"""The web console. Its pages show what the public API gives, and its scripts act through that API."""
