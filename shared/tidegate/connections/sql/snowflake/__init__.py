"""Snowflake, through its connector. Only `session` imports that driver."""
