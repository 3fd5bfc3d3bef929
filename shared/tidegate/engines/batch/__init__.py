"""What every engine needs for a batch: the run's graph, its inputs and its checkpoints."""
