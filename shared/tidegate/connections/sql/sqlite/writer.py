"""Writes to SQLite, in one transaction that holds the file's write lock from its start."""

from collections.abc import Sequence
from decimal import Decimal

import polars as pl

from tidegate.connections.base import Write
from tidegate.connections.sql import ledger
from tidegate.connections.sql.output import Output
from tidegate.connections.sql.sqlite.columns import SqliteColumn, column, spelling
from tidegate.connections.sql.sqlite.session import SqliteSession
from tidegate.connections.sql.table import LEDGER, Table
from tidegate.connections.sql.writer import (
    Writer,
    require_all_stored,
    require_column_name,
    require_independent,
)
from tidegate.schema.types import MAX_INTEGER, MIN_INTEGER, Type

_REFERENCES = """
SELECT other.name, link.on_delete FROM sqlite_master other, pragma_foreign_key_list(other.name) link
WHERE other.type = 'table' AND link."table" = ? COLLATE NOCASE AND other.name <> ?"""


class SqliteWriter(Writer[SqliteSession, SqliteColumn]):
    def claim(self, table: Table) -> None:
        self.session.run("PRAGMA foreign_keys = ON")
        # Readers are locked out once changed pages leave the cache, so a large one shortens their wait.
        self.session.run("PRAGMA cache_size = -131072")
        self.session.run("BEGIN IMMEDIATE")
        self.session.run("PRAGMA defer_foreign_keys = ON")
        self.session.run(f"CREATE TABLE IF NOT EXISTS {LEDGER} {ledger.definition('TEXT')}")

    def require_writable(self, table: Table, write: Write) -> None:
        if table.exists and write.mode != "append":
            harmless = () if write.mode == "drop" else ("NO ACTION", "RESTRICT")
            links = self.session.run(_REFERENCES, table.name, table.name)
            require_independent(table, write, (name for name, action in links if action not in harmless))

    def new_column(self, name: str, type_: Type | None, table: Table) -> SqliteColumn:
        require_column_name(name, table, fits=True, rule="it is empty or holds a NUL character")
        return column(name, spelling(type_))

    def fill(self, table: Table, columns: list[SqliteColumn], output: Output, write: Write) -> None:
        if write.mode == "truncate":
            self.session.run(f"DELETE FROM {self.session.path(table)}")
        self._insert(table, columns, output)
        self.commit(table, write)

    def replace(self, table: Table, columns: list[SqliteColumn], output: Output, write: Write) -> None:
        self.session.run(f"DROP TABLE IF EXISTS {self.session.path(table)}")
        self.session.run(f"CREATE TABLE {self.session.path(table)} ({self.definition(columns)})")
        self._insert(table, columns, output)
        self.commit(table, write)

    def _insert(self, table: Table, columns: list[SqliteColumn], output: Output) -> None:
        # OR ABORT overrides a table's own ON CONFLICT IGNORE or REPLACE, which would lose rows.
        statement = (
            f"INSERT OR ABORT INTO {self.session.path(table)} ({self.names(columns)})"
            f" VALUES ({', '.join('?' * len(columns))})"
        )
        cursor, stored = self.session.cursor(), 0
        for frame in output.frames(columns):
            cells = map(_cells, frame.get_columns(), columns)
            stored += cursor.executemany(statement, zip(*cells, strict=True)).rowcount
        require_all_stored(table, stored, output)


def _cells(series: pl.Series, column: SqliteColumn) -> Sequence[object]:
    dtype = series.dtype
    if isinstance(dtype, pl.Datetime):
        return series.dt.to_string("%Y-%m-%d %H:%M:%S%.f" + ("Z" if dtype.time_zone else "")).to_list()
    if dtype in (pl.Decimal, pl.UInt64) and column.affinity == "numeric":
        return [None if value is None else _number(value) for value in series]
    return (series.cast(pl.String) if dtype in (pl.Decimal, pl.UInt64, pl.Date) else series).to_list()


def _number(value: Decimal | int) -> int | float:
    return int(value) if value == int(value) and MIN_INTEGER <= value <= MAX_INTEGER else float(value)
