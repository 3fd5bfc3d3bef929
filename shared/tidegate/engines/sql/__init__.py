"""The engines that run a plan inside a warehouse, as SQL."""
