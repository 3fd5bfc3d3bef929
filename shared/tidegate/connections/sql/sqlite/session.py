"""An open SQLite file."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tidegate.connections.base import Source
from tidegate.connections.sql.database.session import Cells, DatabaseSession, Search
from tidegate.connections.sql.sqlite.columns import SqliteColumn, column
from tidegate.connections.sql.table import LEDGER, OWN_PREFIX, Table, require_name, spelt_as
from tidegate.schema.columns import Schema
from tidegate.schema.errors import Failed, Invalid
from tidegate.schema.names import quoted
from tidegate.schema.types import Type

if TYPE_CHECKING:
    from tidegate.connections.sql.sqlite.writer import SqliteWriter

_LOCK_SECONDS = 600


def identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


class SqliteSession(DatabaseSession[SqliteColumn]):
    def __init__(self, file: Path) -> None:
        self.file, self._identity = file, identity(file)
        if self._identity is None:
            raise Failed(f"the SQLite file {quoted(file.name)} is missing")
        # `rw` never makes the file. Unlike `ro`, it can roll back what a killed writer left behind.
        self.driver = sqlite3.connect(
            f"{file.as_uri()}?mode=rw",
            uri=True,
            timeout=_LOCK_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=32,
        )
        self._cursors: list[sqlite3.Cursor] = []

    def run(self, statement: str, *values: object) -> Sequence[Cells]:
        return self.driver.execute(statement, values).fetchall()

    def cursor(self) -> sqlite3.Cursor:
        """A cursor that is closed with the session. One left half read would keep the file locked."""
        self._cursors.append(self.driver.cursor())
        return self._cursors[-1]

    def close(self) -> None:
        while self._cursors:
            self._cursors.pop().close()
        self.driver.close()

    def is_replaced(self) -> bool:
        """Whether the path now leads to another file than the open one."""
        return identity(self.file) != self._identity

    def tables(self) -> dict[str, str]:
        """Each name, with `table` or `view`."""
        return dict(self.run("SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view')"))

    def interrupt(self) -> None:
        self.driver.interrupt()

    def datasets(self) -> list[str]:
        return [name for name in self.tables() if not name.lower().startswith(("sqlite_", OWN_PREFIX))]

    def locate(self, dataset: str) -> Table:
        tables = self.tables()
        name = dataset if dataset in tables else dataset.removeprefix("main.")
        require_name(name, dataset)
        if name.lower().startswith("sqlite_"):
            raise Invalid(f"{quoted(dataset)} is no dataset: names that begin with sqlite_ are SQLite's")
        name = spelt_as(name, tables)
        return Table(dataset, "main", name, name in tables, tables.get(name) == "view")

    def has_ledger(self, table: Table) -> bool:
        return LEDGER in self.tables()

    def columns(self, table: Table) -> list[SqliteColumn]:
        rows = self.run(
            'SELECT name, type, "notnull", pk, hidden FROM pragma_table_xinfo(?) WHERE hidden <> 1',
            table.name,
        )
        # A null for an INTEGER PRIMARY KEY would be replaced by a new number.
        numbered = [declared.upper() for _, declared, _, key, _ in rows if key] == ["INTEGER"]
        return [
            column(name, declared, required=bool(required or (key and numbered)), computed=bool(hidden))
            for name, declared, required, key, hidden in rows
        ]

    def cell(self, column: SqliteColumn) -> str:
        """The column of the table that is called `t`. A bare name that is unknown would pass for text."""
        return f"t.{self.quote(column.name)}"

    def stream(self, table: Table, columns: list[SqliteColumn], declared: Schema) -> Source:
        from tidegate.connections.sql.sqlite.reading import stream

        return stream(self, table, columns, declared)

    def search(
        self, table: Table, columns: list[SqliteColumn], keys: list[tuple[SqliteColumn, Type]]
    ) -> Search:
        from tidegate.connections.sql.sqlite.search import SqliteSearch

        return SqliteSearch(self, table, columns, keys)

    def writer(self) -> SqliteWriter:
        from tidegate.connections.sql.sqlite.writer import SqliteWriter

        return SqliteWriter(self)

    def limit_time(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self.driver.set_progress_handler(lambda: time.monotonic() > deadline, 20_000)
        super().limit_time(seconds)

    def _set_time_limit(self, milliseconds: int) -> None:
        self.run(f"PRAGMA busy_timeout = {milliseconds}")
