"""Builds the index of a service's master. Only the worker that does so imports this."""

from collections.abc import Mapping
from contextlib import closing
from itertools import islice
from pathlib import Path

import polars as pl

from tidegate.engines import failures
from tidegate.engines.accounting import ROW
from tidegate.engines.frame.dtypes import series
from tidegate.engines.frame.links import index_of
from tidegate.engines.frame.memory import run_nodes
from tidegate.plan.masters import BoundMaster
from tidegate.plugins.step import running
from tidegate.schema.cells import Row
from tidegate.schema.columns import Schema
from tidegate.services.lookups.copy_file import CopyFile, Layout

_ROWS_AT_ONCE = 50_000


def write_index(master: BoundMaster, copies: Mapping[str, Path], target: Path) -> None:
    """Takes the inputs' copies through the master's steps, as a batch would, and indexes the result."""
    plan, other = master.plan, master.link.other
    frames = {name: _frame(path, plan.schema_of(name)) for name, path in copies.items()}
    with running(plan.nodes[name] for name in plan.nodes if name in plan.needs(other)):
        for name, result in run_nodes(plan, frames, [other]).items():
            for row in result.rejected:
                raise failures.rejected_further_row(
                    name, row["_step"], row["_reason"], row[ROW] and -row[ROW]
                )
            frames[name] = result.rows
    index_of(master.link, frames[other].lazy()).save(target)


def _frame(path: Path, schema: Schema) -> pl.DataFrame:
    def part(rows: list[Row]) -> pl.DataFrame:
        columns = enumerate(schema.items())
        return pl.DataFrame({name: series([row[at] for row in rows], type_) for at, (name, type_) in columns})

    with closing(CopyFile(path, Layout(schema, ()))) as file:
        rows, parts = file.stream(), [part([])]
        while some := list(islice(rows, _ROWS_AT_ONCE)):
            parts.append(part(some))
    frame = pl.concat(parts)
    return frame.hstack([pl.int_range(-1, -1 - frame.height, -1, eager=True).alias(ROW)])
