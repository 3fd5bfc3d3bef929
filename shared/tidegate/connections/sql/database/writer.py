"""The course of a write, which is the same in every database."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, Generic, TypeVar

from tidegate.connections.base import Write, already_written
from tidegate.connections.sql import ledger
from tidegate.connections.sql.database.output import Output
from tidegate.connections.sql.database.sequences import Sequence
from tidegate.connections.sql.database.session import AnyColumn, DatabaseSession
from tidegate.connections.sql.table import Table
from tidegate.connections.sql.target import Target, require_independent
from tidegate.schema.errors import BadData
from tidegate.schema.names import quoted
from tidegate.schema.types import Type
from tidegate.spec.dataset import Mode

AnySession = TypeVar("AnySession", bound=DatabaseSession[Any])


class DatabaseWriter(ABC, Generic[AnySession, AnyColumn]):
    """Checks and makes writes. A database's subclass supplies the facts and the statements."""

    def __init__(self, session: AnySession) -> None:
        self.session = session

    # The facts. None of these methods changes anything.

    def missing_grants(self, table: Table, output: Output, write: Write) -> Iterable[str]:
        """The `GRANT` statements without which the write would fail, for the table and for the ledger."""
        return ()

    def require_writable(self, table: Table, write: Write) -> None:
        """Refuses a write for a reason that only this database has."""

    @abstractmethod
    def describe(self, table: Table) -> Target:
        """The facts about a table that exists."""

    @abstractmethod
    def dependants(self, table: Table, mode: Mode) -> Iterable[str]:
        """The objects that `drop` would break, or the tables whose rows `truncate` would change."""

    def sequences(self, table: Table) -> Iterable[Sequence]:
        """The table's sequences, but for those that the database itself moves past inserted values."""
        return ()

    def row_count(self, table: Table) -> int | None:
        """A number that only this transaction moves, by one for each row that it adds to the table or
        deletes. It is None where the database cannot tell, or where no trigger can change the table."""
        return None

    @abstractmethod
    def new_column(self, name: str, type_: Type | None, table: Table) -> AnyColumn:
        """The column that holds every value of the type."""

    def check_on_server(self, table: Table, columns: list[AnyColumn], output: Output) -> None:
        """Refuses values that the columns would change, where their `Limits` cannot tell."""

    # The statements.

    @abstractmethod
    def claim(self, table: Table) -> None:
        """Waits until no other write to the table is under way or in doubt, and makes the ledger."""

    def begin(self, table: Table, write: Write) -> None:
        """Keeps an existing table's columns as they are and, to truncate it, keeps other writers out."""

    def require_unchanged(self, table: Table, write: Write) -> None:
        """Calls the write's own check, if it has one. A subclass first keeps every other writer out."""
        if write.require_unchanged:
            write.require_unchanged()

    def advance(self, sequence: Sequence, value: int) -> None:
        """Makes one of `sequences` continue after the value. It never moves the sequence back."""
        raise NotImplementedError

    @abstractmethod
    def insert(self, table: Table, columns: list[AnyColumn], output: Output) -> int:
        """Adds the rows to an existing table, and returns how many the database says that it took."""

    def run_deferred(self) -> None:
        """Runs the triggers and checks that would otherwise wait for the commit."""

    def finish(self, table: Table, write: Write) -> None:
        """Commits the rows of an existing table."""
        self.commit(table, write)

    @abstractmethod
    def replace(self, table: Table, columns: list[AnyColumn], output: Output, write: Write) -> None:
        """Makes the table anew, and commits."""

    # The course.

    def check(self, dataset: str, write: Write) -> None:
        table, output = self.session.locate(dataset), Output(write.rows, dataset)
        self._require_access(table, output, write)
        if not self._done(table, write):
            columns = self._columns(table, self.allowed_target(table, write), output, write)
            for _ in output.frames(columns):
                pass
            self.check_on_server(table, columns, output)

    def write(self, dataset: str, write: Write) -> None:
        table, output = self.session.locate(dataset), Output(write.rows, dataset)
        self._require_access(table, output, write)
        self.claim(table)
        table = self.session.locate(dataset)  # The write that was waited for may have made it.
        if self._done(table, write):
            return
        if keeps_table(table, write):
            self.begin(table, write)
        target = self.allowed_target(table, write)
        columns = self._columns(table, target, output, write)
        self.require_unchanged(table, write)
        if keeps_table(table, write):
            self._fill(table, target, columns, output, write)
        else:
            self.replace(table, columns, output, write)

    def allowed_target(self, table: Table, write: Write) -> Target:
        """Returns the facts about the table, or refuses a write that would damage it or another."""
        if not table.exists:
            return Target()
        target = self.describe(table)
        target.require(table.dataset, write.mode)
        if write.mode != "append":
            require_independent(table.dataset, write.mode, self.dependants(table, write.mode))
        return target

    def commit(self, table: Table, write: Write) -> None:
        ledger.record(self.session, table, write.stamp)
        write.before_commit()
        self.session.run("COMMIT")

    def definition(self, columns: list[AnyColumn]) -> str:
        return ", ".join(f"{self.session.quote(column.name)} {column.spelling}" for column in columns)

    def names(self, columns: list[AnyColumn]) -> str:
        return ", ".join(self.session.quote(column.name) for column in columns)

    def _require_access(self, table: Table, output: Output, write: Write) -> None:
        if table.is_view:
            raise BadData(f"{quoted(table.dataset)} is not a table, and cannot be written to")
        if grants := "; ".join(dict.fromkeys(self.missing_grants(table, output, write))):
            raise BadData(
                f"the user lacks privileges to write {quoted(table.dataset)}."
                f" An administrator can give them with: {grants};"
            )
        self.require_writable(table, write)

    def _done(self, table: Table, write: Write) -> bool:
        recorded = ledger.read(self.session, table, write.stamp.configuration, write.stamp.output)
        return already_written(recorded, write.stamp, table.dataset)

    def _columns(self, table: Table, target: Target, output: Output, write: Write) -> list[AnyColumn]:
        """Where each of the output's columns goes."""
        if not keeps_table(table, write):
            named = zip(output.schema.names, output.types, strict=True)
            return [self.new_column(name, type_, table) for name, type_ in named]
        columns: list[AnyColumn] = self.session.columns(table)
        places = output.match(columns, target.defaulted)
        for sequence in self.sequences(table):
            sequence.require_room(output, table.dataset)
        return [columns[place] for place in places]

    def _fill(
        self, table: Table, target: Target, columns: list[AnyColumn], output: Output, write: Write
    ) -> None:
        """Appends to or truncates the table, and commits."""
        self.check_on_server(table, columns, output)
        # Sequences move first, so that an application that inserts meanwhile gets none of our numbers.
        for sequence in self.sequences(table):
            if (furthest := sequence.furthest_in(output)) is not None:
                self.advance(sequence, furthest)
        if write.mode == "truncate":
            self._empty(table)
        before = self.row_count(table) if target.has_triggers else None
        require_all_stored(table, self.insert(table, columns, output), output)
        self.run_deferred()
        if before is not None and (after := self.row_count(table)) is not None:
            require_all_stored(table, after - before, output)
        self.finish(table, write)

    def _empty(self, table: Table) -> None:
        # TRUNCATE commits at once in MySQL. In PostgreSQL it blocks readers, or shows them an empty table.
        path = self.session.path(table)
        self.session.run(f"DELETE FROM {path}")
        if self.session.run(f"SELECT 1 FROM {path} LIMIT 1"):
            raise BadData(
                f"{quoted(table.dataset)} cannot be emptied, so it is left as it was:"
                " a trigger or a rule keeps rows"
            )


def keeps_table(table: Table, write: Write) -> bool:
    """Whether the write changes the rows of an existing table, rather than making a new one."""
    return table.exists and write.mode != "drop"


def require_all_stored(table: Table, stored: int, output: Output) -> None:
    if stored < output.count:
        raise BadData(
            f"{quoted(table.dataset)} gained only {max(stored, 0)} of {output.count} rows, so it is left as"
            " it was: a trigger skips or deletes rows"
        )
    if stored > output.count:
        raise BadData(
            f"{quoted(table.dataset)} gained {stored} rows for the output's {output.count}, so it is left as"
            " it was: a trigger adds rows to it"
        )


def require_column_name(name: str, table: Table, *, fits: bool, rule: str) -> None:
    if not name or "\0" in name or not fits:
        raise BadData(f"{quoted(table.dataset)} cannot have a column named {quoted(name)}: {rule}")
