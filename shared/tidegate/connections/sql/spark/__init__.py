"""Spark and Databricks, through Spark Connect. `connection`, `address` and `dialect` need no driver."""
