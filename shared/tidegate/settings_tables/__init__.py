"""The tables of an agent's settings files. Each is a chain of plug-ins that becomes a service."""
