"""What Spark and Snowflake share: they can also run a pipeline, and write rows that are staged in them."""
