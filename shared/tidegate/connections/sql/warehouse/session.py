"""One sign-in to a warehouse. Its methods raise only Tidegate's errors, which hold no cell."""

from __future__ import annotations

import hashlib
import re
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from tidegate.connections.base import NoDataset, Stamp
from tidegate.connections.sql.ledger import Ledger
from tidegate.connections.sql.session import Session
from tidegate.connections.sql.table import LEDGER, OWN_PREFIX
from tidegate.connections.sql.writer import Writer
from tidegate.schema.errors import Failed, NotFound
from tidegate.schema.names import fold, quoted
from tidegate.spec.dataset import Mode

if TYPE_CHECKING:
    import pyarrow as pa

    from tidegate.connections.sql.warehouse.syntax import Syntax

Batched = Callable[[Iterator[Any]], Iterator["pa.Array"]]
"""Gets batches of its arguments, each an array or a tuple of several, and gives an array for each."""


class SessionLost(Failed):
    """The warehouse has ended the session, and a new one may work."""


class StagedWrite(NamedTuple):
    """Rows that are in the warehouse already, and how they are to be written."""

    source: str
    """What follows `FROM`."""
    columns: dict[str, str]
    """The SQL for each column's name."""
    schema: pa.Schema
    mode: Mode
    stamp: Stamp
    before_commit: Callable[[], None]
    spare: str | None = None
    """A table of just these rows and columns, which may itself become the target."""
    require_unchanged: Callable[[], None] | None = None
    """As in `Write`."""


class Part(NamedTuple):
    """A table that is to be made of some of a query's rows."""

    table: str
    condition: str
    columns: Mapping[str, str]
    """The SQL for each column's name."""


class SplitResult(NamedTuple):
    rows: int
    """Of the first part."""
    measures: Sequence[Any]
    rest: str
    """What follows `FROM`, for the rows of the second part."""


class WarehouseSession(Session):
    syntax: ClassVar[Syntax]
    functions = 0
    """How many Python functions are in use. Setting it back lets later ones take their names."""

    @property
    @abstractmethod
    def handle(self) -> str:
        """With this, another process can stop what the session is running."""

    @abstractmethod
    def run(self, statement: str) -> list[tuple[Any, ...]]:
        """Here and in the other methods, SQL is sent as `syntax.bound` gives it."""

    @abstractmethod
    def batches(self, query: str, schema: pa.Schema) -> Iterator[pa.RecordBatch]: ...

    @abstractmethod
    def tables(self, near: str = "") -> list[str]:
        """Of the connection's schema, or of the schema of the table `near`."""

    @abstractmethod
    def path(self, table: str) -> str:
        """Its name in SQL, whether it exists or not."""

    @abstractmethod
    def schema(self, table: str) -> pa.Schema | None:
        """None if there is no such table."""

    @abstractmethod
    def numbering(self, table: str) -> str:
        """SQL for each row's place, from 1, in a query of that table alone."""

    @abstractmethod
    def digest(self, table: str) -> str:
        """A text that differs when the table's rows do, in whatever order they are."""

    @abstractmethod
    def view_text(self, table: str) -> str | None:
        """The query of a view. None for anything else, and for a view whose query is hidden."""

    def identities_read(self, table: str) -> set[Hashable]:
        """Every name in a view's query that may be a table's counts, and further views are followed."""
        found, waiting = {table}, [table]
        while waiting:
            if text := self.view_text(waiting.pop()):
                named = self._tables_named(re.sub(r'["`]', "", text).lower())
                waiting += named - found
                found |= named
        return {*map(self.identity, found)}

    def _tables_named(self, query: str) -> set[str]:
        """The query is in lower case, and has no quotes around names."""
        bare = {table: re.escape(table.strip('"').lower()) for table in self.tables()}
        return {table for table, name in bare.items() if re.search(rf"(?<!\w){name}(?!\w)", query)}

    @abstractmethod
    def create(self, table: str, query: str) -> None:
        """Makes or replaces one of Tidegate's own tables."""

    @abstractmethod
    def uploaded(
        self, schema: pa.Schema, batches: Iterator[pa.RecordBatch], run: str = ""
    ) -> AbstractContextManager[str]:
        """The name in SQL of these rows, which are there until the block ends. A table that would outlast
        a killed process is named as one of that run's passing ones."""

    def can_adopt(self, table: str, columns: Sequence[str], mode: Mode) -> bool:
        """Says whether a table that `split_write` makes is likely to become this one without a copy."""
        return False

    def split_write(
        self, query: str, most: Part, rest: Part, carrier: str, measures: Sequence[str]
    ) -> SplitResult | None:
        """Makes both tables in one pass, and computes the aggregates over all the query's rows. The columns
        of `rest` are text, as is `carrier` in `most`. With no aggregates, which is quicker, every row must
        be in a part. None if it cannot. Only for a session that adopts."""
        raise NotImplementedError

    def register(self, function: Batched, returns: pa.DataType) -> str:
        """The name in SQL of a Python function. Only for a dialect that runs Python."""
        raise NotImplementedError

    @abstractmethod
    def writer(self, table: str, write: StagedWrite) -> Writer[Any, StagedWrite]:
        """Returns the object that checks this write or makes it."""

    def datasets(self) -> list[str]:
        return [name for name in self.tables() if not fold(name).startswith(OWN_PREFIX)]

    @property
    def ledger(self) -> Ledger:
        """The ledger in the connection's schema. Only a warehouse that has transactions keeps one."""

        def run(statement: str, *values: str) -> list[tuple[Any, ...]]:
            return self.run(statement.replace("?", "{}").format(*map(self.syntax.text, values)))

        return Ledger(run, self.path(LEDGER))

    def drop(self, table: str) -> None:
        self.run(f"DROP TABLE IF EXISTS {self.path(table)}")

    def existing(self, table: str) -> pa.Schema:
        schema = self.schema(table)
        if schema is None:
            missing = NoDataset if self.is_yet_to_make(table) else NotFound
            raise missing(f"there is no table {quoted(table)}")
        return schema

    @abstractmethod
    def is_yet_to_make(self, table: str) -> bool:
        """Says of a missing table that its schema exists, and that no write has only set it aside."""

    def restore(self, table: str) -> bool:
        """Puts back a target that is missing because a write was cut off, and says whether it was."""
        return False

    def has_rows(self, table: str) -> bool:
        """Of a target."""
        exists = self.schema(table) is not None or self.restore(table)
        return exists and bool(self.run(f"SELECT 1 FROM {self.path(table)} LIMIT 1"))

    def require_atomic(self, table: str) -> None:
        """Raises `Invalid` if the table's format cannot be written all or nothing. It restores it too."""

    def query_for(self, write: StagedWrite, target: pa.Schema | None) -> str:
        """With the columns in the order of the target, if that stays."""
        values = {fold(name): value for name, value in write.columns.items()}
        names = _given(write, target)
        listed = ", ".join(f"{values[fold(name)]} AS {self.syntax.name(name)}" for name in names)
        return f"SELECT {listed} FROM {write.source} AS _d"

    def insert(self, table: str, write: StagedWrite, target: pa.Schema | None) -> None:
        """Adds the rows to a table with the target's columns, which fills those that the rows lack."""
        names = ", ".join(map(self.syntax.name, _given(write, target)))
        self.run(f"INSERT INTO {self.path(table)} ({names}) {self.query_for(write, target)}")


def _given(write: StagedWrite, target: pa.Schema | None) -> list[str]:
    """The write's columns, as the target spells and orders them if there is one."""
    given = {*map(fold, write.columns)}
    return [name for name in (write.columns if target is None else target.names) if fold(name) in given]


def prefix_of(run: str) -> str:
    """Begins the name of every table that is the run's own."""
    return f"{OWN_PREFIX}{hashlib.sha256(run.encode()).hexdigest()[:16]}_"


def temporary_prefix_of(run: str) -> str:
    """Begins the name of each of those that is needed only during one attempt at a write."""
    return f"{prefix_of(run)}w"


def beside(table: str, name: str) -> str:
    """A table of that name, in the other's schema."""
    schema, point, _ = table.rpartition(".")
    return f"{schema}{point}{name}"
