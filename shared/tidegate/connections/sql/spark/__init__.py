"""The parts of the kind `spark`. Only `session` imports the driver."""
