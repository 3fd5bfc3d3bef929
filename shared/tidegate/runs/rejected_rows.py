"""Makes one dataset of the rows that all the nodes rejected."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from tidegate.engines.frame.outcome import ROW, collect
from tidegate.engines.frame.sheet import Sheet, named
from tidegate.runs.checkpoints import Checkpoints, Part
from tidegate.runs.graph import Computation, Graph
from tidegate.schema.names import fold


def scan_checkpoint(file: Path) -> pl.LazyFrame:
    return pl.scan_parquet(file, glob=False, hive_partitioning=False)


def sink_checkpoint(frame: pl.LazyFrame, file: Path) -> pl.LazyFrame:
    """A new Parquet target is a copy of this file. Level 1 is quicker, and only a little larger."""
    return frame.sink_parquet(file, compression="zstd", compression_level=1, lazy=True)


def _parts(checkpoints: Checkpoints, node: Computation) -> list[pl.LazyFrame]:
    """The rows that reading rejected, and those that steps did."""
    parts: dict[Part, bool] = {"unread": node.input is not None, "rejected": node.input != node.name}
    return [scan_checkpoint(checkpoints.file(node.name, part)) for part, has in parts.items() if has]


def _in_order(parts: list[pl.LazyFrame]) -> list[pl.LazyFrame]:
    """One, in the order of the source, unless a step over the whole dataset has changed it."""
    if len(parts) == 2 and parts[0].collect_schema() == parts[1].collect_schema():
        places = collect([parts[1].select(ROW)])[0].to_series()
        if not places.has_nulls() and places.is_sorted():
            return [parts[0].merge_sorted(parts[1], ROW)]
    return parts


def unite(checkpoints: Checkpoints, graph: Graph, run: str, file: Path) -> None:
    """Nodes that rejected nothing give their columns too, so that every run has the same ones."""
    nodes = list(graph.computations.values())
    sheets = {node: [*map(Sheet, _in_order(_parts(checkpoints, node)))] for node in nodes}
    delivered = {name for node in nodes if node.is_output for name in node.origins}
    spellings = {"_run": "_run"}
    for node in sorted(nodes, key=lambda node: not node.origins <= delivered):
        for sheet in sheets[node]:
            for name in sheet.given:
                spellings.setdefault(fold(name), name)

    def widened(sheet: Sheet) -> pl.LazyFrame:
        cells = {"_run": pl.lit(run), **{fold(name): value for name, value in sheet.given.items()}}
        absent = pl.lit(None, pl.String)
        return named(sheet.frame, {name: cells.get(key, absent) for key, name in spellings.items()})

    united = pl.concat(widened(sheet) for node in nodes for sheet in sheets[node])
    collect([sink_checkpoint(united, file)])


def count_distinct(checkpoints: Checkpoints, nodes: Sequence[Computation]) -> int:
    """A row that two branches reject counts once, as far as its input and its place tell that it is one."""
    places: dict[frozenset[str], list[pl.LazyFrame]] = {}
    for node in nodes:
        places.setdefault(node.origins, []).extend(part.select(ROW) for part in _parts(checkpoints, node))
    distinct = pl.col(ROW).drop_nulls().n_unique() + pl.col(ROW).null_count()
    counts = [
        pl.concat(parts).select(pl.len() if len(inputs) > 1 else distinct) for inputs, parts in places.items()
    ]
    return sum(count.item() for count in collect(counts))
