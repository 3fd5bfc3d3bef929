"""Turns the rows that a driver gives into Arrow batches.

A database can hold cells that no type of Tidegate's can, such as the date `infinity` or `0000-00-00`. A
column that may have them is given as text if the pipeline declares it, so that such a cell is a bad cell like
any other. If it is not declared, it keeps its type, and the row of such a cell is rejected.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa

from tidegate.connections.base import FAULT, Source
from tidegate.connections.sql.session import Cells
from tidegate.connections.sql.table import Column
from tidegate.connections.sql.types import arrow_type
from tidegate.schema.cells import to_text
from tidegate.schema.columns import Schema
from tidegate.schema.names import quoted

BATCH_BYTES = 4 << 20
_MOST_ROWS = 32_768


def arrow_schema(columns: Sequence[Column], *, with_faults: bool) -> pa.Schema:
    fields = [(column.name, arrow_type(column.type)) for column in columns]
    return pa.schema(fields + [(FAULT, pa.string())] * with_faults)


def from_rows(
    fetch: Callable[[int], Sequence[Cells]], to_batch: Callable[[list[Cells]], pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Fetches rows and yields them as batches. `to_batch` gets the cells column by column. Wide rows are
    fetched fewer at a time."""
    count = 64
    while rows := fetch(count):
        batch = to_batch(list(zip(*rows, strict=True)))
        count = max(1, min(count * 8, _MOST_ROWS, BATCH_BYTES * len(rows) // max(1, batch.nbytes)))
        yield batch


class Converted(NamedTuple):
    """One column of a batch."""

    values: pa.Array
    faults: list[str | None] | None = None
    """For each row, why its cell is missing from `values`. None if no cell is."""


def as_text(cells: Iterable[object]) -> Converted:
    return Converted(pa.array([None if cell is None else to_text(cell) for cell in cells], pa.string()))


def without_unfit(cells: Sequence[Any], column: Column, unfit: Callable[[Any], str | None]) -> Converted:
    """Converts the cells that the column's type can hold. For each other cell, `unfit` says what it is."""
    problems = [None if cell is None else unfit(cell) for cell in cells]
    kept = [None if problem else cell for cell, problem in zip(cells, problems, strict=True)]
    reasons = {problem: f"{quoted(column.name)} holds {problem}" for problem in set(problems) if problem}
    return Converted(pa.array(kept, arrow_type(column.type)), [reasons.get(each or "") for each in problems])


def no_such_value(what: str, column: Column) -> str:
    return f"{what}, which is not a valid {column.type}; declare the column as text to keep it"


def record_batch(columns: Sequence[Converted], schema: pa.Schema) -> pa.RecordBatch:
    """Joins the columns into a batch. A row's fault is that of its first unfit cell."""
    arrays = [each.values for each in columns]
    if faults := [each.faults for each in columns if each.faults]:
        arrays.append(
            pa.array([next(filter(None, row), None) for row in zip(*faults, strict=True)], pa.string())
        )
    elif len(schema) > len(arrays):
        arrays.append(pa.nulls(len(arrays[0]), pa.string()))
    return pa.record_batch(arrays, schema=schema)


def with_decimal_comma(source: Source, columns: Sequence[Column], declared: Schema) -> Source:
    """Gives a comma to the stored numbers that are read as text, as the property `decimal` expects."""
    import pyarrow.compute as pc

    indexes = [
        index
        for index, column in enumerate(columns)
        if column.type
        and column.type.kind == "decimal"
        and source.schema[index].type == pa.string()
        and (name := declared.find(column.name))
        and declared[name].kind != "text"
    ]

    def with_comma(batch: pa.RecordBatch) -> pa.RecordBatch:
        for index in indexes:
            batch = batch.set_column(
                index, source.schema[index], pc.replace_substring(batch[index], ".", ",")
            )
        return batch

    return replace(source, batches=map(with_comma, source.batches))
