"""The Polars engine: one input or node at a time, lazy and streaming.

`sources.scan` and `reading.read_input` give an input's typed rows, `nodes.run_node` a node's, and
`nodes.read_and_run` both at once. `outcome.execute` runs them with their sinks. Frames that pass between
them, checkpoints included, have the columns under their own names and `_row` last.
"""
