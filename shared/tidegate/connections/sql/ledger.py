"""The table `_tidegate_writes`, which holds the newest write of each output to each table beside it."""

from datetime import UTC, datetime
from typing import Any

from tidegate.connections.base import Stamp
from tidegate.connections.sql.database.session import DatabaseSession
from tidegate.connections.sql.table import LEDGER, Table

PRIVILEGES = ("SELECT", "INSERT", "DELETE")
"""What each user who writes needs on it."""

_ROW = "dataset = ? AND configuration = ? AND output = ?"


def definition(text: str) -> str:
    """Its columns, for `CREATE TABLE`. `text` is a type that compares exactly."""
    columns = [f"{name} {text} NOT NULL" for name in ("dataset", "configuration", "output", "run", "started")]
    return f"({', '.join(columns)}, PRIMARY KEY (dataset, configuration, output))"


def read(session: DatabaseSession[Any], table: Table, configuration: str, output: str) -> Stamp | None:
    if not session.has_ledger(table):
        return None
    statement = f"SELECT run, started FROM {session.path(table, LEDGER)} WHERE {_ROW}"
    for run, started in session.run(statement, table.name, configuration, output):
        return Stamp(configuration, output, run, datetime.fromisoformat(started))
    return None


def record(session: DatabaseSession[Any], table: Table, stamp: Stamp, ledger: str = LEDGER) -> None:
    """The caller is the table's only writer."""
    path, key = session.path(table, ledger), (table.name, stamp.configuration, stamp.output)
    started = stamp.started.astimezone(UTC).isoformat(timespec="microseconds")
    session.run(f"DELETE FROM {path} WHERE {_ROW}", *key)
    session.run(f"INSERT INTO {path} VALUES (?, ?, ?, ?, ?)", *key, stamp.run, started)
