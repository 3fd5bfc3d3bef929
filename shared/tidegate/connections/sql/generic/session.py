"""An open connection of SQLAlchemy's. A transaction begins with its first statement."""

import re
import threading
import warnings
from collections.abc import Hashable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine.interfaces import ReflectedColumn
from sqlalchemy.exc import SAWarning, SQLAlchemyError
from sqlalchemy.sql import quoted_name

from tidegate.connections.sql.database.session import DatabaseSession
from tidegate.connections.sql.generic.columns import MARK, GenericColumn, Transfer
from tidegate.connections.sql.generic.dialects.base import Dialect
from tidegate.connections.sql.generic.errors import refusal
from tidegate.connections.sql.ledger import Ledger
from tidegate.connections.sql.session import Cells
from tidegate.connections.sql.table import LEDGER, OWN_PREFIX, Table, matching_name, require_name
from tidegate.schema.errors import Invalid, NotFound
from tidegate.schema.names import quoted

# A column of a type that SQLAlchemy does not know is read as text, so there is nothing to warn of.
warnings.filterwarnings("ignore", "Did not recognize type", SAWarning)


class GenericSession(DatabaseSession[GenericColumn]):
    """Its names are spelt as the database stores them, and are always quoted."""

    def __init__(self, engine: sa.Engine, dialect: type[Dialect]) -> None:
        super().__init__()
        self.engine, self.alchemy = engine, engine.dialect
        self.on_close = ExitStack()
        """It closes the results that are half read, which would keep their locks."""
        try:
            self.connection = _connect(engine, dialect.connect_seconds)
        except Exception as error:  # A driver raises all kinds of errors for an option that it lacks.
            raise refusal(error) from None
        try:
            self.dialect = dialect(self.alchemy, self.run)
            self._driver = self.connection.connection.driver_connection
            for statement in dialect.settings:
                self.run(statement)
            self.connection.commit()
        except BaseException:
            self.close()
            raise
        self._default_schema = self._stored(self.alchemy.default_schema_name or "")

    def run(self, statement: str, *values: object) -> Sequence[Cells]:
        if statement == "COMMIT":
            self.connection.commit()
        elif statement != "BEGIN":
            marked = MARK.join(statement.rsplit("?", len(values)))
            result = self.execute(marked, [Transfer()] * len(values), [values])
            return list(map(tuple, result)) if result.returns_rows else []
        return []

    def execute(
        self,
        statement: str,
        transfers: Sequence[Transfer] = (),
        rows: Sequence[Sequence[object]] = ((),),
        *,
        gives: Sequence[GenericColumn] = (),
        streams: bool = False,
    ) -> sa.CursorResult[Any]:
        """Runs the statement for each row of values. It has one `MARK` for each of the `transfers`."""
        names = [f"p{number}" for number in range(len(transfers))]
        first, *rest = statement.replace(":", "\\:").split(MARK)
        text = sa.text(first + "".join(f":{name}{part}" for name, part in zip(names, rest, strict=True)))
        pairs = list(zip(names, transfers, strict=True))
        text = text.bindparams(*(sa.bindparam(name, type_=each.alchemy_type) for name, each in pairs))
        results = [sa.column(f"c{index}", each.transfer.alchemy_type) for index, each in enumerate(gives)]
        values = [
            {name: each.bound(value) for (name, each), value in zip(pairs, row, strict=True)} for row in rows
        ]
        options = {"stream_results": streams}
        return self.connection.execute(
            text.columns(*results) if gives else text, values, execution_options=options
        )

    def select(self, table: Table, columns: Sequence[GenericColumn]) -> str:
        """Returns the query for the columns. The table's alias is `t`."""
        cells = (each.transfer.select.format(f"t.{self.quote(each.name)}") for each in columns)
        named = ", ".join(f"{cell} AS c{index}" for index, cell in enumerate(cells))
        return f"SELECT {named} FROM {self.path(table)} t"

    def close(self) -> None:
        with suppress(SQLAlchemyError), self.connection:
            self.on_close.close()

    def interrupt(self) -> None:
        with suppress(Exception):
            self.dialect.interrupt(self._driver)

    def _set_time_limit(self, milliseconds: int) -> None:
        self.dialect.limit_time(self._driver, milliseconds)

    def quote(self, name: str) -> str:
        preparer = self.alchemy.identifier_preparer
        end = preparer.final_quote
        return preparer.initial_quote + name.replace(end, end * 2) + end

    def path(self, table: Table, name: str | None = None) -> str:
        return super().path(table, name) if table.schema else self.quote(name or table.name)

    def conventional(self, name: str) -> str:
        """Spells a new name so that a query finds it without quotes, which in Oracle means in upper case."""
        folds = self.alchemy.requires_name_normalize and re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name)
        return name.upper() if folds else name

    def fits(self, name: str) -> bool:
        return len(name.encode()) <= self.alchemy.max_identifier_length

    def _stored(self, name: str) -> str:
        """Undoes SQLAlchemy's habit of giving in lower case a name that is stored in upper case."""
        return str(self.alchemy.denormalize_name(name) if self.alchemy.requires_name_normalize else name)

    def _inspector(self) -> sa.Inspector:
        """Returns a new inspector, since each one remembers what it has found."""
        return sa.inspect(self.connection)

    def tables(self, schema: str) -> dict[str, bool]:
        """Maps each name in the schema to whether it is a view's."""
        inspector, exact = self._inspector(), _exact(schema)
        views = inspector.get_view_names(exact)
        with suppress(NotImplementedError):
            views = [*views, *inspector.get_materialized_view_names(exact)]
        found = dict.fromkeys(inspector.get_table_names(exact), False) | dict.fromkeys(views, True)
        return {self._stored(name): is_view for name, is_view in found.items()}

    def datasets(self) -> list[str]:
        return [name for name in self.tables(self._default_schema) if not name.lower().startswith(OWN_PREFIX)]

    def locate(self, dataset: str) -> Table:
        require_name(dataset, dataset)
        schema, name, tables = self._default_schema, dataset, self.tables(self._default_schema)
        if "." in dataset and matching_name(dataset, tables) not in tables:
            schema, _, name = dataset.partition(".")
            require_name(name, dataset)
            schema = self._schema(schema, dataset)
            tables = self.tables(schema)
        if name not in tables and (name := matching_name(name, tables)) not in tables:
            name = self.conventional(name)
        if not self.fits(name):
            raise Invalid(f"{quoted(dataset)} is too long a name for a table of this database")
        return Table(dataset, schema, name, name in tables, tables.get(name, False))

    def _schema(self, name: str, dataset: str) -> str:
        names = map(self._stored, self._inspector().get_schema_names())
        schemas = {each for each in names if not re.fullmatch(self.dialect.closed_schemas, each.lower())}
        schemas.add(self._default_schema)
        if name not in schemas and (name := matching_name(name, schemas)) not in schemas:
            raise NotFound(f"no table {quoted(dataset)}: the connection has no schema {quoted(name)}")
        return name

    def has_ledger(self, table: Table) -> bool:
        return LEDGER in self.tables(table.schema)

    def ledger(self, table: Table, name: str = LEDGER) -> Ledger:
        return Ledger(self.run, self.path(table, name), self.dialect.rows_in_insert)

    def columns(self, table: Table) -> list[GenericColumn]:
        found = self._inspector().get_columns(quoted_name(table.name, True), _exact(table.schema))
        stored_types = self.dialect.stored_types(table)
        return [self._column(each, stored_types) for each in found]

    def _column(self, facts: ReflectedColumn, stored_types: dict[str, str]) -> GenericColumn:
        name, dialect = self._stored(facts["name"]), self.dialect
        if stored_types and name not in stored_types:
            name = name.replace("``", "`")  # SQLAlchemy leaves a backtick doubled in MySQL's names.
        if name in stored_types:
            column = dialect.column(name, stored_types[name])
        else:
            column = dialect.reflected_column(name, facts["type"])
        is_row_id = bool(facts.get("primary_key")) and column.sql_type.upper() == "INTEGER"
        is_identity = "identity" in facts or facts.get("autoincrement") is True or is_row_id
        # Numbers that leave the counter behind would make the application's next insert fail.
        is_closed = is_identity and not dialect.takes_identity_values
        return replace(
            column,
            limits=replace(column.limits, required=is_identity or not facts["nullable"]),
            computed=column.computed or "computed" in facts or is_closed,
            has_default=is_identity or facts["default"] is not None,
            is_identity=is_identity,
        )

    def facts(self, query: str | None, table: Table) -> list[str]:
        """Runs one of the dialect's queries that give a single column."""
        return [fact for (fact,) in self.dialect.look_up(query, table)] if query else []

    def references(self, table: Table) -> Sequence[Cells]:
        """Lists each table with a foreign key to this one, and whether a delete would change its rows."""
        if self.dialect.references_query:
            return self.dialect.look_up_referrers(self.dialect.references_query, table, self.path(table))
        return [
            (
                name,
                key.get("options", {}).get("ondelete", "RESTRICT").upper() not in ("RESTRICT", "NO ACTION"),
            )
            for (_, name), keys in self._inspector().get_multi_foreign_keys(_exact(table.schema)).items()
            for key in keys
            if key["referred_table"].lower() == table.name.lower()
        ]

    def _tables_referred(self, table: Table) -> Sequence[Cells]:
        keys = self._inspector().get_foreign_keys(quoted_name(table.name, True), _exact(table.schema))
        schemas = (self._stored(key["referred_schema"] or "") or table.schema for key in keys)
        return [(schema, key["referred_table"]) for schema, key in zip(schemas, keys, strict=True)]

    def has_rows(self, dataset: str) -> bool:
        table = self.locate(dataset)
        return table.exists and self.has_any_row(table)

    def has_any_row(self, table: Table) -> bool:
        source = sa.table(quoted_name(table.name, True), schema=_exact(table.schema))
        query: sa.Select[Any] = sa.select(sa.literal_column("1")).select_from(source).limit(1)
        return self.connection.execute(query).first() is not None

    def lock_columns(self, table: Table) -> None:
        self.run(f"SELECT 1 FROM {self.path(table)} WHERE 1 = 0")

    def _location(self) -> Hashable:
        url = self.engine.url
        return url.host, url.port, url.database

    def _tables_behind(self, table: Table) -> set[tuple[str, str]]:
        """Finds the tables of a view's schema whose names occur in its text, or in that of such a view."""
        tables, found, views = self.tables(table.schema), set[str](), [table.name] * table.is_view
        while views:
            text = self._inspector().get_view_definition(quoted_name(views.pop(), True), _exact(table.schema))
            for name in tables.keys() - found:
                if re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", text or ""):
                    found.add(name)
                    views += [name] * tables[name]
        return {(table.schema, name) for name in found}


def _connect(engine: sa.Engine, seconds: float | None) -> sa.Connection:
    """With a deadline, a thread connects. It is left behind if the server stays silent."""
    if seconds is None:
        return engine.connect()
    outcome: Future[sa.Connection] = Future()

    def connect() -> None:
        try:
            outcome.set_result(engine.connect())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=connect, daemon=True).start()
    return outcome.result(seconds)


def _exact(schema: str) -> str | None:
    return quoted_name(schema, True) if schema else None
