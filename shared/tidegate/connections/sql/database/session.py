"""What each database supplies: an open connection that speaks its SQL."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from tidegate.connections.base import NoDataset, Source
from tidegate.connections.columns import select_columns
from tidegate.connections.sql.table import Column, Table
from tidegate.schema.columns import Schema
from tidegate.schema.errors import BadData
from tidegate.schema.names import quoted, unknown
from tidegate.schema.types import Type

if TYPE_CHECKING:
    from tidegate.connections.sql.database.writer import DatabaseWriter

AnyColumn = TypeVar("AnyColumn", bound=Column)
Cells = tuple[Any, ...]
Candidates = Callable[[Any], Sequence[object]]
"""From one typed value of a key, the cells that the database should look for."""


class Search(ABC):
    """One lookup's statements, on one session."""

    parts: list[tuple[int, Candidates]]
    """The places in a key that the database can search by. With none, `fetch` gives the whole table."""
    most_keys: int
    """In one statement."""

    @abstractmethod
    def fetch(self, wanted: Sequence[Cells], limit: int) -> tuple[Sequence[Cells], Hashable]:
        """Gives up to `limit` rows with these cells in `parts`, and a value that changes when the columns'
        types do."""


class DatabaseSession(ABC, Generic[AnyColumn]):
    """One thread uses it at a time. Its methods raise the driver's errors; closing it rolls back."""

    quote_mark: ClassVar[str] = '"'
    _time_limit = 0

    @abstractmethod
    def run(self, statement: str, *values: object) -> Sequence[Cells]:
        """Binds the values to the statement's last question marks."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def interrupt(self) -> None:
        """Stops the statement in progress, if it can. Any thread may call this, and it raises nothing."""

    @abstractmethod
    def datasets(self) -> list[str]: ...

    @abstractmethod
    def locate(self, dataset: str) -> Table:
        """Where the dataset is, or would be made. A name outside the connection is `Invalid`."""

    @abstractmethod
    def has_ledger(self, table: Table) -> bool: ...

    @abstractmethod
    def columns(self, table: Table) -> list[AnyColumn]: ...

    @abstractmethod
    def stream(self, table: Table, columns: list[AnyColumn], declared: Schema) -> Source: ...

    @abstractmethod
    def search(self, table: Table, columns: list[AnyColumn], keys: list[tuple[AnyColumn, Type]]) -> Search:
        """`keys` pairs each key column with its declared type."""

    @abstractmethod
    def writer(self) -> DatabaseWriter[Any, AnyColumn]: ...

    @abstractmethod
    def _set_time_limit(self, milliseconds: int) -> None: ...

    def limit_time(self, seconds: float) -> None:
        """Rounds up to two digits, so that calls with like deadlines cost no trip to the server."""
        milliseconds = max(1, math.ceil(min(seconds, 86_400) * 1000))
        unit = 10 ** max(0, len(str(milliseconds)) - 2)
        milliseconds = -(-milliseconds // unit) * unit
        if milliseconds != self._time_limit:
            self._set_time_limit(milliseconds)
            self._time_limit = milliseconds

    def hold(self, table: Table) -> None:
        """Begins a transaction in which nobody can change the table's columns."""
        self.run("BEGIN")
        self.run(f"SELECT 1 FROM {self.path(table)} LIMIT 0")

    def existing(self, dataset: str) -> Table:
        table = self.locate(dataset)
        if not table.exists:
            raise NoDataset(unknown("table", dataset, self.datasets()))
        return table

    def selected(self, table: Table, declared: Schema, *, extra: bool) -> list[AnyColumn]:
        columns = self.columns(table)
        names = [column.name for column in columns]
        places = select_columns(names, declared, extra=extra, dataset=table.dataset)
        if not places:
            raise BadData(f"{quoted(table.dataset)} has no column to read")
        return [columns[place] for place in places]

    def quote(self, name: str) -> str:
        mark = self.quote_mark
        return mark + name.replace(mark, mark * 2) + mark

    def path(self, table: Table, name: str | None = None) -> str:
        """The table in a statement, or its neighbour of another name."""
        return f"{self.quote(table.schema)}.{self.quote(name or table.name)}"
