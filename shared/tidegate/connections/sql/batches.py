"""Turns the rows that a driver gives into Arrow batches."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from tidegate.connections.sql.session import Cells
from tidegate.connections.sql.table import Column, Table
from tidegate.schema.errors import BadData
from tidegate.schema.names import quoted
from tidegate.schema.types import Type

BATCH_BYTES = 4 << 20
_MOST_ROWS = 32_768
_ARROW_TYPES = {
    "text": pa.string(),
    "integer": pa.int64(),
    "float": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
}


def arrow_type(type_: Type | None) -> pa.DataType:
    if type_ is None:
        return pa.binary()
    return (
        pa.decimal128(type_.precision, type_.scale) if type_.kind == "decimal" else _ARROW_TYPES[type_.kind]
    )


def arrow_schema(columns: Sequence[Column]) -> pa.Schema:
    return pa.schema([(column.name, arrow_type(column.type)) for column in columns])


def from_rows(
    fetch: Callable[[int], Sequence[Cells]], to_batch: Callable[[list[Cells]], pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """`to_batch` gets the cells column by column. Wide rows are fetched fewer at a time."""
    count = 64
    while rows := fetch(count):
        batch = to_batch(list(zip(*rows, strict=True)))
        count = max(1, min(count * 8, _MOST_ROWS, BATCH_BYTES * len(rows) // max(1, batch.nbytes)))
        yield batch


def converted(convert: Callable[[Any], pa.Array], cells: Any, table: Table, column: Column) -> pa.Array:
    try:
        return convert(cells)
    except (ValueError, TypeError):
        raise BadData(
            f"column {quoted(column.name)} of {quoted(table.dataset)} holds a value that is no {column.type};"
            " read it through a view that mends the value or casts the column to text"
        ) from None
