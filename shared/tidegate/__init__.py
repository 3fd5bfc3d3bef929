"""Tidegate: data-quality pipelines, run as batches or served in real time."""
