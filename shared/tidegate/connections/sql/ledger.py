"""The table `_tidegate_writes`, which holds the newest write of each output to each table in its schema."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from tidegate.connections.base import Stamp
from tidegate.connections.sql.session import Cells

COLUMNS = ("dataset", "configuration", "output", "run", "started")
PRIVILEGES = ("SELECT", "INSERT", "DELETE")
"""Each user who writes needs these on the ledger."""

_ROW = "dataset = ? AND configuration = ? AND output = ?"


def definition(text: str) -> str:
    """Returns the ledger's columns, for `CREATE TABLE`. `text` is a type that compares exactly."""
    columns = ", ".join(f"{name} {text} NOT NULL" for name in COLUMNS)
    return f"({columns}, PRIMARY KEY (dataset, configuration, output))"


class Ledger:
    """Reads and records stamps in the ledger at `path`. `run` binds values to question marks."""

    def __init__(self, run: Callable[..., Sequence[Cells]], path: str) -> None:
        self._run, self.path = run, path

    def read(self, table: str, configuration: str, output: str) -> list[Stamp]:
        rows = self._run(f"SELECT run, started FROM {self.path} WHERE {_ROW}", table, configuration, output)
        return [Stamp(configuration, output, run, datetime.fromisoformat(started)) for run, started in rows]

    def record(self, table: str, stamp: Stamp) -> None:
        """Replaces the output's earlier stamp. The caller must be the table's only writer."""
        key = (table, stamp.configuration, stamp.output)
        started = stamp.started.astimezone(UTC).isoformat(timespec="microseconds")
        self._run(f"DELETE FROM {self.path} WHERE {_ROW}", *key)
        self._run(f"INSERT INTO {self.path} VALUES (?, ?, ?, ?, ?)", *key, stamp.run, started)
