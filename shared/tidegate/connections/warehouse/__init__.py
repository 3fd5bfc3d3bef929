"""Connections that can also compute: Spark, Databricks and Snowflake."""
