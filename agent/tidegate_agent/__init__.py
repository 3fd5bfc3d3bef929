"""The agent: an on-premises site that dials out to the gateway."""
