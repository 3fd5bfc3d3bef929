"""Connections that can also compute, such as Spark, Databricks and Snowflake."""
