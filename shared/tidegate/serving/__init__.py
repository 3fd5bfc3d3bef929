"""Token checks and the services app, which the gateway and agents both mount."""
