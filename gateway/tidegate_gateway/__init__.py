"""The gateway: registry, tokens and routing."""
