"""The stream between an agent and the gateway."""
