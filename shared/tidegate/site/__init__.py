"""A place that has connections and runs pipelines."""
