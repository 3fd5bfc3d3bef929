"""The life cycle of a site: it starts, follows the gateway's state, reports to the gateway and stops."""
