"""Reads a MySQL table whole, with a cursor that holds only the rows that it is asked for."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa
from pymysql.cursors import SSCursor

from tidegate.connections.base import Source
from tidegate.connections.sql.batches import arrow_schema, arrow_type, converted, from_rows
from tidegate.connections.sql.mysql.columns import MysqlColumn
from tidegate.connections.sql.mysql.session import MysqlSession
from tidegate.connections.sql.session import Cells
from tidegate.connections.sql.table import Table
from tidegate.schema.cells import reader
from tidegate.schema.columns import Schema
from tidegate.schema.errors import BadData
from tidegate.schema.names import quoted
from tidegate.schema.types import BOOLEAN, TEXT


def stream(session: MysqlSession, table: Table, columns: list[MysqlColumn], declared: Schema) -> Source:
    # MySQL's boolean is a small integer. Where the pipeline declares the column, its declaration decides.
    columns = [
        replace(column, type=BOOLEAN)
        if "boolean" in column.takes and declared.find(column.name) is None
        else column
        for column in columns
    ]
    schema = arrow_schema(columns)

    def to_batch(by_column: list[Cells]) -> pa.RecordBatch:
        arrays = [
            converted(partial(_typed, table, column), cells, table, column)
            for column, cells in zip(columns, by_column, strict=True)
        ]
        return pa.record_batch(arrays, schema=schema)

    def batches() -> Iterator[pa.RecordBatch]:
        cursor = session.driver.cursor(SSCursor)
        session.on_close.callback(_abandon, cursor)
        cursor.execute(session.select(table, columns))
        yield from from_rows(cursor.fetchmany, to_batch)

    return Source(schema, batches())


def _typed(table: Table, column: MysqlColumn, cells: Cells) -> pa.Array:
    if column.type == BOOLEAN:
        if not set(cells) <= {0, 1, None}:
            raise BadData(
                f"column {quoted(column.name)} of {quoted(table.dataset)} is a boolean that holds other"
                " numbers than 0 and 1; declare it as an integer"
            )
        return pa.array(cells, pa.int8()).cast(pa.bool_())
    if column.type == TEXT and column.base == "decimal":
        return pa.array(map(reader(TEXT), cells), pa.string())
    return pa.array(cells, arrow_type(column.type))


def _abandon(cursor: SSCursor) -> None:
    """PyMySQL would read the rest of the table to close a cursor, and offers no way to tell it not to."""
    if result := getattr(cursor, "_result", None):
        result.unbuffered_active = False
