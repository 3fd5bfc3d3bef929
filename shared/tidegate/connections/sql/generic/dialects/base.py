"""The cautious dialect, which assumes only standard SQL and what SQLAlchemy can tell."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import sqlalchemy as sa
from sqlalchemy.types import TypeEngine

from tidegate.connections.sql.generic.columns import GenericColumn
from tidegate.connections.sql.generic.reflection import alchemy_type, reflected
from tidegate.connections.sql.session import Cells
from tidegate.connections.sql.table import Table
from tidegate.schema.types import Type

Run = Callable[..., Sequence[Cells]]


class Dialect:
    """The facts and statements of one database, for one session. A subclass overrides what it knows better.

    Each `*_query` takes a table's schema and name as its two bound values.
    """

    driver: ClassVar[str | None] = None
    """The driver that is used if the URL names none."""
    connect_arguments: ClassVar[Mapping[str, object]] = {}
    engine_options: ClassVar[Mapping[str, object]] = {}
    """Further arguments of SQLAlchemy's `create_engine`."""
    connect_seconds: ClassVar[float | None] = None
    """The deadline for signing in, where the driver has none."""
    settings: ClassVar[Sequence[str]] = ()
    """The statements with which a session begins."""
    has_transactional_ddl: ClassVar[bool] = False
    lock_table: ClassVar[str | None] = None
    """The statement that keeps other writers, but no reader, out of the table `{}` until the commit."""
    closed_schemas: ClassVar[str] = "information_schema|sys.*"
    """A pattern for the schemas that hold no datasets."""
    time_places: ClassVar[int] = 0
    """The places of a second that a timestamp is known to keep, if its type does not say."""
    ledger_text: ClassVar[str] = "VARCHAR(250)"
    table_options: ClassVar[str] = ""
    rows_in_insert: ClassVar[int] = 1
    """The most rows that one `VALUES` takes. With 1, the driver sends many rows for one statement."""
    takes_identity_values: ClassVar[bool] = False
    """Whether an identity column continues after the numbers that an insert gives it."""
    identity_insert: ClassVar[str | None] = None
    """The statement that lets the session give such numbers to the table `{}`."""

    types_query: ClassVar[str | None] = None
    """It gives each column's name and type, where SQLAlchemy's reflection would lose a detail."""
    references_query: ClassVar[str | None] = None
    """It gives each table with a foreign key to this one, and 1 if a delete would change its rows."""
    triggers_query: ClassVar[str | None] = None
    """It names the triggers that could change which rows the table has."""
    attachments_query: ClassVar[str | None] = None
    """It gives a phrase for each thing besides triggers that a new table would lack."""
    unsafe_query: ClassVar[str | None] = None
    """It gives a clause for each reason why the table's rows cannot be written safely."""

    temporary_prefix: ClassVar[str] = ""
    row_count_query: ClassVar[str | None] = None
    """It follows a statement, and counts the rows that it wrote, where the driver's count is not reliable."""

    def __init__(self, alchemy: sa.Dialect, run: Run) -> None:
        self.alchemy, self.run = alchemy, run

    @classmethod
    def checked_url(cls, url: sa.URL) -> sa.URL:
        """Returns the URL with which to connect."""
        return url

    def limit_time(self, driver: Any, milliseconds: int) -> None:
        """Makes the session's later statements fail once they have taken that long, if it can."""

    def interrupt(self, driver: Any) -> None:
        """Stops the statement that another thread is running, if it can."""

    def read_hint(self) -> str:
        """Returns what must follow a table's name for a query to give the rows of one moment."""
        return ""

    def look_up(self, query: str, table: Table) -> Sequence[Cells]:
        """Runs a `*_query` that reads only the definition of this table."""
        return self.run(query, table.schema, table.name)

    def look_up_referrers(self, query: str, table: Table, path: str) -> Sequence[Cells]:
        """Runs `references_query`, which searches all tables. `path` is this table's name in SQL."""
        return self.run(query, table.schema, table.name)

    def stored_types(self, table: Table) -> dict[str, str]:
        return dict(self.look_up(self.types_query, table)) if self.types_query else {}

    def column(self, name: str, sql_type: str) -> GenericColumn:
        """Describes a column from one of the `stored_types`."""
        raise NotImplementedError

    def reflected_column(self, name: str, stored: TypeEngine[Any]) -> GenericColumn:
        return reflected(name, stored, self.alchemy, self.time_places)

    def new_column(self, name: str, type_: Type | None, key_texts: int) -> GenericColumn:
        """Returns a new table's column. A text column of its key is one of `key_texts`, which is else 0."""
        return self.reflected_column(name, alchemy_type(type_))

    # The pieces of an upsert. Only a dialect that has `lock_table` is asked for them.

    def temporary(self, name: str, columns: str, rest: str, indexes: Sequence[str]) -> list[str]:
        """Returns the statements that make a temporary table from `SELECT columns FROM rest`. They must
        not commit. Each of `indexes` lists the columns of a later join."""
        made = (f"CREATE INDEX {name}_{number} ON {name} ({each})" for number, each in enumerate(indexes))
        return [f"CREATE TEMPORARY TABLE {name} AS SELECT {columns} FROM {rest}", *made]

    def indexed(self, column: GenericColumn, name: str) -> str:
        """Returns a column's part in an index of a temporary table."""
        return name

    def can_stage(self, column: GenericColumn) -> bool:
        return True

    def ordered(self, column: GenericColumn, cell: str) -> str:
        """Returns the cell in a form that is equal only for the same value, and sorts text by code points."""
        return cell

    def update(self, path: str, values: dict[str, str], sources: str, condition: str) -> str | None:
        """Returns the statement that updates `path`, as `t`, from a join. None asks for the usual one."""
        return None

    def can_order(self, column: GenericColumn) -> bool:
        """Says whether `ordered` sorts the column's cells by their values."""
        return True
