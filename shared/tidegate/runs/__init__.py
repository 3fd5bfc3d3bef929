"""The runner of batches."""
