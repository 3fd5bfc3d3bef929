"""Reads a PostgreSQL table whole: `COPY` prints it as CSV, which Arrow parses in chunks."""

import selectors
from collections.abc import Iterator
from functools import partial

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
from psycopg.pq import ExecStatus
from pyarrow import csv

from tidegate.connections.base import Source
from tidegate.connections.sql.batches import BATCH_BYTES, arrow_schema, arrow_type, converted
from tidegate.connections.sql.postgresql.columns import PostgresColumn
from tidegate.connections.sql.postgresql.session import PostgresSession
from tidegate.connections.sql.table import Table
from tidegate.schema.types import BOOLEAN, TIMESTAMPTZ


def stream(session: PostgresSession, table: Table, columns: list[PostgresColumn]) -> Source:
    schema = arrow_schema(columns)
    cells = [session.cell(c) + (" AT TIME ZONE 'UTC'" if c.type == TIMESTAMPTZ else "") for c in columns]
    # With every value in quotes, null differs from empty text and no chunk begins with a byte-order mark.
    statement = (
        f"COPY (SELECT {', '.join(cells)} FROM {session.path(table)}) TO STDOUT (FORMAT csv, FORCE_QUOTE *)"
    )

    def batches() -> Iterator[pa.RecordBatch]:
        for chunk in _chunks(session, statement):
            arrays = [
                converted(partial(_typed, column), texts.combine_chunks(), table, column)
                for column, texts in zip(columns, _parse(chunk, len(columns)).columns, strict=True)
            ]
            yield pa.record_batch(arrays, schema=schema)

    return Source(schema, batches())


def _chunks(session: PostgresSession, statement: str) -> Iterator[bytearray]:
    """Whole rows. The server sends each as a message, and libpq is asked directly: psycopg's own `copy`
    spends several times as long on one."""
    server = session.driver.pgconn
    result = server.exec_(statement.encode())
    if result.status == ExecStatus.COPY_OUT:
        chunk, next_row = bytearray(), server.get_copy_data
        with selectors.DefaultSelector() as selector:
            selector.register(server.socket, selectors.EVENT_READ)
            while True:
                size, row = next_row(1)
                if size > 0:
                    chunk += row
                    if len(chunk) >= BATCH_BYTES:
                        yield chunk
                        chunk = bytearray()
                elif size == 0:
                    selector.select()
                    server.consume_input()
                else:
                    break
        result = server.get_result() or result
    if result.status != ExecStatus.COMMAND_OK:
        raise psycopg.errors.error_from_result(result)
    if chunk:
        yield chunk


def _parse(chunk: bytearray, width: int) -> pa.Table:
    names = [str(place) for place in range(width)]
    return csv.read_csv(
        pa.BufferReader(chunk),
        csv.ReadOptions(column_names=names, block_size=len(chunk) + 1, use_threads=False),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )


def _typed(column: PostgresColumn, texts: pa.Array) -> pa.Array:
    if column.type is None:
        import polars as pl

        return pl.Series(texts).str.slice(2).str.decode("hex").to_arrow().cast(pa.binary())
    if column.type == BOOLEAN:
        return pc.equal(texts, "t")
    if column.type == TIMESTAMPTZ:
        texts = texts.cast(pa.timestamp("us"))
    return texts.cast(arrow_type(column.type))
