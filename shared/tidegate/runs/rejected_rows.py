"""Makes one dataset of the rows that all the nodes rejected."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from tidegate.engines.frame.outcome import ROW, collect
from tidegate.engines.frame.sheet import Sheet, named
from tidegate.runs.checkpoints import Checkpoints
from tidegate.runs.graph import Computation, Graph
from tidegate.schema.names import fold


def scan_checkpoint(file: Path) -> pl.LazyFrame:
    return pl.scan_parquet(file, glob=False, hive_partitioning=False)


def _of_node(checkpoints: Checkpoints, node: Computation) -> pl.LazyFrame:
    """In the order of the source."""
    if node.input is None:
        return scan_checkpoint(checkpoints.file(node.name, "rejected"))
    unread = scan_checkpoint(checkpoints.file(node.name, "unread"))
    if node.input == node.name:
        return unread
    return unread.merge_sorted(scan_checkpoint(checkpoints.file(node.name, "rejected")), ROW)


def unite(checkpoints: Checkpoints, graph: Graph, run: str, file: Path) -> None:
    """Nodes that rejected nothing give their columns too, so that every run has the same ones."""
    nodes = list(graph.computations.values())
    sheets = {node.name: Sheet(_of_node(checkpoints, node)) for node in nodes}
    origins = {node.origin for node in nodes if node.is_output}
    spellings = {"_run": "_run"}
    for node in sorted(nodes, key=lambda node: node.origin not in origins):
        for name in sheets[node.name].given:
            spellings.setdefault(fold(name), name)

    frames, absent = [], pl.lit(None, pl.String)
    for name, sheet in sheets.items():
        cells = {fold(column): value for column, value in sheet.given.items()}
        cells |= {"_run": pl.lit(run), "_node": pl.lit(name)}
        frames.append(named(sheet.frame, {spelt: cells.get(key, absent) for key, spelt in spellings.items()}))
    collect([pl.concat(frames).sink_parquet(file, lazy=True)])


def count_distinct(checkpoints: Checkpoints, nodes: Sequence[Computation]) -> int:
    """How many rows of their one input these nodes rejected."""
    places = pl.concat([_of_node(checkpoints, node).select(ROW) for node in nodes])
    return int(collect([places.select(pl.col(ROW).n_unique())])[0].item())
