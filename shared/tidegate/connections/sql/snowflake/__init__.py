"""The parts of the kind `snowflake`. Only `session` imports the driver."""
