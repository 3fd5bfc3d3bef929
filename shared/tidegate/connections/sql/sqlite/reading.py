"""Reads a SQLite table whole. A first pass finds a type for each column that holds all of its cells."""

import os
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa

from tidegate.connections.base import Source, SourceChanged, watched
from tidegate.connections.files.watching import is_rewritten
from tidegate.connections.sql.batches import arrow_schema, from_rows
from tidegate.connections.sql.session import Cells
from tidegate.connections.sql.sqlite.columns import SqliteColumn
from tidegate.connections.sql.sqlite.session import SqliteSession
from tidegate.connections.sql.table import Table
from tidegate.schema.cells import BadCell, reader
from tidegate.schema.columns import Schema
from tidegate.schema.errors import BadData
from tidegate.schema.names import quoted
from tidegate.schema.types import FLOAT, INTEGER, TEXT, Type

_STORED_AS = {"integer": INTEGER, "real": FLOAT, "text": TEXT, "blob": None}


def stream(session: SqliteSession, table: Table, columns: list[SqliteColumn], declared: Schema) -> Source:
    """The session's transaction keeps SQLite's own writers out, but not a program that copies over the file.
    With a write-ahead log the file changes in normal use, so such a copy cannot be told there."""
    if session.run("PRAGMA journal_mode")[0] == ("wal",):
        return _stream(session, table, columns, declared)
    before = session.file.stat()

    def require_unchanged() -> None:
        with suppress(OSError):
            if os.path.samestat(before, now := session.file.stat()) and is_rewritten(before, now):
                raise SourceChanged.during_read(table.dataset)

    return watched(lambda: _stream(session, table, columns, declared), require_unchanged)


def _stream(session: SqliteSession, table: Table, columns: list[SqliteColumn], declared: Schema) -> Source:
    rows = f"FROM {session.path(table)} t NOT INDEXED"
    kinds = ", ".join(f"group_concat(DISTINCT typeof({session.cell(column)}))" for column in columns)
    stored = [
        set((each or "null").split(",")) - {"null"} for each in session.run(f"SELECT {kinds} {rows}")[0]
    ]

    def type_of(column: SqliteColumn, classes: set[str]) -> Type | None:
        if not classes:
            return column.type
        if "blob" in classes and len(classes) > 1:
            raise BadData(
                f"column {quoted(column.name)} of {quoted(table.dataset)} mixes binary and other cells"
            )
        # A declared column is given as it is stored, which is how a lookup sees it.
        if column.type and column.type not in _STORED_AS.values() and declared.find(column.name) is None:
            read = reader(column.type)
            cells = session.cursor().execute(f"SELECT {session.cell(column)} {rows}")
            try:
                if all(cell is None or read(cell) is not None for (cell,) in cells):
                    return column.type
            except BadCell:
                pass
        return _STORED_AS[min(classes)] if len(classes) == 1 else TEXT

    columns = [
        replace(each, type=type_of(each, classes)) for each, classes in zip(columns, stored, strict=True)
    ]
    readers = [
        reader(column.type) if column.type and any(_STORED_AS[c] != column.type for c in classes) else None
        for column, classes in zip(columns, stored, strict=True)
    ]
    schema = arrow_schema(columns)

    def to_batch(by_column: list[Cells]) -> pa.RecordBatch:
        arrays = [
            pa.array(list(map(read, cells)) if read else cells, field.type)
            for cells, read, field in zip(by_column, readers, schema, strict=True)
        ]
        return pa.record_batch(arrays, schema=schema)

    cursor = session.cursor().execute(f"SELECT {', '.join(map(session.cell, columns))} {rows}")
    return Source(schema, from_rows(cursor.fetchmany, to_batch))
