"""A session of Snowflake."""

import logging
import re
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
import snowflake.connector
from snowflake.connector import errors
from snowflake.connector.constants import FIELD_ID_TO_NAME

from tidegate.connections.arrow_types import type_name
from tidegate.connections.base import Stamp, already_written
from tidegate.connections.sql.snowflake import catalog
from tidegate.connections.sql.snowflake.address import arguments
from tidegate.connections.sql.snowflake.dialect import SNOWFLAKE
from tidegate.connections.sql.table import LEDGER
from tidegate.connections.sql.target import Target
from tidegate.connections.sql.types import own_type
from tidegate.connections.sql.warehouse.session import OWN, SessionLost, StagedWrite, WarehouseSession
from tidegate.connections.sql.warehouse.stamps import newest, spelt, stamps_in
from tidegate.connections.sql.warehouse.syntax import readable
from tidegate.logs import private
from tidegate.schema.errors import BadData, Failed, Forbidden, Invalid, NotFound, TidegateError
from tidegate.schema.names import quoted
from tidegate.schema.types import TEXT
from tidegate.spec.dataset import Mode

log = logging.getLogger(__name__)

_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_BATCH_ROWS = 20_000
_MISSING, _NO_PRIVILEGE, _CANCELLED = 2003, 3001, 604
_LOST = (250002, 390111, 390112, 390113, 390114, 390115)
_REFUSED = (250001, 390100, 390144, 390303)
_TYPES = {
    "REAL": pa.float64(),
    "BOOLEAN": pa.bool_(),
    "DATE": pa.date32(),
    "TIME": pa.time64("us"),
    "BINARY": pa.binary(),
    "TIMESTAMP_NTZ": pa.timestamp("us"),
    "TIMESTAMP_LTZ": pa.timestamp("us", "UTC"),
    "TIMESTAMP_TZ": pa.timestamp("us", "UTC"),
    "TEXT": pa.string(),
}
_UNCOLLATED = "DEFAULT_DDL_COLLATION = ''"
"""Else a table of ours would compare text by its schema's collation."""
_IDLE_SECONDS = 60.0
"""Snowflake aborts a transaction that blocks another and has been idle for five minutes."""


@contextmanager
def _explaining() -> Iterator[None]:
    """Snowflake's own words can quote a cell, so only the site's log gets them."""
    try:
        yield
    except errors.Error as error:
        if error.errno == _MISSING:
            raise NotFound("Snowflake has no such object, or the role may not see it") from None
        if error.errno in _LOST:
            raise SessionLost("Snowflake has ended the session") from None
        if error.errno == _CANCELLED:
            raise Failed("the query was stopped") from None
        log.warning("Snowflake failed: %s", error if error.errno in _REFUSED else private(error))
        if error.errno in _REFUSED:
            raise Failed("cannot sign in to Snowflake; the site's log has the details") from None
        kind = Forbidden if error.errno == _NO_PRIVILEGE else Failed
        raise kind(f"Snowflake failed with error {error.errno}; the site's log has the details") from None


def _stored(name: str) -> str:
    """A name that needs no quotes means what it would without them."""
    return name.upper() if _PLAIN.fullmatch(name) else name


def _arrow_type(column: Any) -> pa.DataType:
    kind = FIELD_ID_TO_NAME[column.type_code]
    if kind == "FIXED":
        return pa.decimal128(column.precision, column.scale)
    return _TYPES.get(kind, pa.json_())


def _declaration(field: pa.Field) -> str:
    if field.type in (pa.binary(), pa.large_binary(), pa.binary_view()):
        return "BINARY"
    type_ = own_type(field.type)
    if type_ is None or getattr(field.type, "unit", None) == "ns":
        raise BadData(f"a column of the type {type_name(field.type)} cannot be written to Snowflake")
    return SNOWFLAKE.type(type_)


def _bound(cell: object) -> object:
    """As text, which loses no digit and no zone."""
    return cell if cell is None or isinstance(cell, bytes) else readable(cell)


def _key(*key: str) -> str:
    return "dataset = {} AND configuration = {} AND output = {}".format(*map(SNOWFLAKE.text, key))


def _unlimited(delivery: StagedWrite) -> StagedWrite:
    """A new table's text would be only as wide as this query's can be, too narrow for a later run's."""
    texts = {field.name for field in delivery.schema if own_type(field.type) == TEXT}
    columns = {
        name: SNOWFLAKE.cast(sql, TEXT) if name in texts else sql for name, sql in delivery.columns.items()
    }
    return delivery._replace(columns=columns)


def _keeping_alive(work: Callable[[], object], touch: Callable[[], object]) -> None:
    """Does the work, and meanwhile touches a transaction so that it is never idle for long."""
    with ThreadPoolExecutor(1) as pool:
        doing = pool.submit(work)
        while not wait([doing], _IDLE_SECONDS).done:
            touch()
        doing.result()


class SnowflakeSession(WarehouseSession):
    syntax = SNOWFLAKE

    def __init__(self, url: str) -> None:
        self._url, options = url, arguments(url)
        try:
            with _explaining():
                self._connection: Any = snowflake.connector.connect(**options)
        except (OSError, ValueError, TypeError) as error:
            raise Invalid(f"the connection's private key cannot be read ({type(error).__name__})") from None

    @property
    def handle(self) -> str:
        return str(getattr(self._connection, "session_id", ""))

    def run(self, statement: str) -> list[tuple[Any, ...]]:
        with _explaining(), closing(self._connection.cursor()) as cursor:
            return list(cursor.execute(*SNOWFLAKE.bound(statement)).fetchall())

    def batches(self, query: str, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        with _explaining(), closing(self._connection.cursor()) as cursor:
            cursor.execute(*SNOWFLAKE.bound(query))
            while rows := cursor.fetchmany(_BATCH_ROWS):
                columns = zip(zip(*rows, strict=True), schema.types, strict=False)
                yield pa.record_batch([pa.array(cells, type_) for cells, type_ in columns], schema)

    def tables(self, near: str = "") -> list[str]:
        found = self.run(
            "SELECT table_name FROM information_schema.tables WHERE table_schema = CURRENT_SCHEMA()"
        )
        names = [
            name.lower() if _PLAIN.fullmatch(name) else name for (name,) in found if name == _stored(name)
        ]
        return names + [f'"{name}"' for (name,) in found if name != _stored(name)]

    @staticmethod
    def _name(table: str) -> str:
        return table[1:-1] if re.fullmatch(f'"{_PLAIN.pattern}"', table) else _stored(table)

    def path(self, table: str) -> str:
        return SNOWFLAKE.name(self._name(table))

    def place(self, table: str) -> tuple[str, str]:
        (within,) = self.run("SELECT CURRENT_DATABASE(), CURRENT_SCHEMA()")
        return arguments(self._url)["account"], SNOWFLAKE.name(*within, self._name(table))

    def schema(self, table: str) -> pa.Schema | None:
        try:
            with _explaining(), closing(self._connection.cursor()) as cursor:
                columns = cursor.execute(f"SELECT * FROM {self.path(table)} LIMIT 0").description
        except NotFound:
            return None
        return pa.schema((column.name, _arrow_type(column)) for column in columns)

    def is_yet_to_make(self, table: str) -> bool:
        found = "SELECT 1 FROM information_schema.schemata WHERE schema_name = CURRENT_SCHEMA()"
        return bool(self.run(found)) and self._name(table) not in map(self._name, self.tables())

    def numbering(self, table: str) -> str:
        return "ROW_NUMBER() OVER (ORDER BY 1)"

    def digest(self, table: str) -> str:
        names = self.existing(table).names
        total = f"CAST(SUM(HASH({', '.join(map(SNOWFLAKE.name, names))})) AS VARCHAR)"
        return f"{self.run(f'SELECT COUNT(*), {total} FROM {self.path(table)}')} {names}"

    def view_text(self, table: str) -> str | None:
        found = self.run(
            "SELECT view_definition FROM information_schema.views "
            f"WHERE table_schema = CURRENT_SCHEMA() AND table_name = {SNOWFLAKE.text(self._name(table))}"
        )
        return found[0][0] if found else None

    def describe(self, table: str, mode: Mode) -> Target:
        return catalog.describe(self, self._name(table), mode)

    def require_in_place(self, table: str, mode: Mode) -> None:
        super().require_in_place(table, mode)
        if mode == "drop":
            raise Invalid(
                f"{quoted(table)} is also an input, and Snowflake cannot keep writers out while a table "
                'is made anew; use "mode: truncate", or write the output to another table'
            )

    def create(self, table: str, query: str) -> None:
        self.run(f"CREATE OR REPLACE TRANSIENT TABLE {self.path(table)} {_UNCOLLATED} AS {query}")

    @contextmanager
    def uploaded(self, schema: pa.Schema, batches: Iterator[pa.RecordBatch], run: str = "") -> Iterator[str]:
        """The connector sends a large batch of bound values as a staged file."""
        table = f"{OWN}rows_{uuid.uuid4().hex}"
        columns = ", ".join(f"{field.name} {_declaration(field)}" for field in schema)
        self.run(f"CREATE TEMPORARY TABLE {self.path(table)} ({columns}) {_UNCOLLATED}")
        values = ", ".join(SNOWFLAKE.parameter.format(place + 1) for place in range(len(schema)))
        insert = f"INSERT INTO {self.path(table)} VALUES ({values})"
        try:
            for batch in filter(len, batches):
                cells = (map(_bound, column.to_pylist()) for column in batch.columns)
                with _explaining(), closing(self._connection.cursor()) as cursor:
                    cursor.executemany(insert, list(zip(*cells, strict=True)))
            yield self.path(table)
        finally:
            with suppress(TidegateError):
                self.drop(table)

    def last_write(self, table: str, configuration: str, output: str) -> Stamp | None:
        name = self._name(table)
        comments = self.run(
            "SELECT comment FROM information_schema.tables "
            f"WHERE table_schema = CURRENT_SCHEMA() AND table_name = {SNOWFLAKE.text(name)}"
        )
        stamps = [each for (comment,) in comments for each in stamps_in(comment)]
        if self.schema(LEDGER) is not None:
            rows = self.run(
                f"SELECT run, started FROM {self.path(LEDGER)} WHERE {_key(name, configuration, output)}"
            )
            stamps += (Stamp(configuration, output, run, datetime.fromisoformat(at)) for run, at in rows)
        return newest(stamps, configuration, output)

    def deliver(self, table: str, delivery: StagedWrite) -> None:
        """Writers take turns by a lock on the ledger. Making a table would end the transaction that holds it,
        so then a second session holds it, and the stamp is also the new table's comment."""
        ledger, stamp = self.path(LEDGER), delivery.stamp
        blank = ", ".join(
            f"CAST('' AS VARCHAR) AS {name}"
            for name in ("dataset", "configuration", "output", "run", "started")
        )
        self.run(f"CREATE TABLE IF NOT EXISTS {ledger} {_UNCOLLATED} AS SELECT {blank}")
        lock = f"UPDATE {ledger} SET run = run WHERE dataset = ''"
        if (columns := self.schema(table)) is not None:
            self.require_fit(table, columns, delivery.schema, delivery.mode)
        target = None if delivery.mode == "drop" else columns
        if target is not None:
            catalog.require_no_new_numbers(self, table, self._name(table), delivery)
        else:
            delivery = _unlimited(delivery)
        path = self.path(table)
        with ExitStack() as stack:
            holder = stack.enter_context(closing(SnowflakeSession(self._url))) if target is None else self
            stack.enter_context(holder._transaction())
            holder.run(lock)
            # Only a session that begins after another's commit is sure to see it.
            with closing(SnowflakeSession(self._url)) as fresh:
                last = fresh.last_write(table, stamp.configuration, stamp.output)
            if already_written(last, stamp, table):
                return
            key = (self._name(table), stamp.configuration, stamp.output)
            holder.run(f"DELETE FROM {ledger} WHERE {_key(*key)}")
            started = stamp.started.astimezone(UTC).isoformat(timespec="microseconds")
            values = ", ".join(map(SNOWFLAKE.text, (*key, stamp.run, started)))
            holder.run(f"INSERT INTO {ledger} VALUES ({values})")
            if target is not None:
                if delivery.mode == "truncate":
                    self.run(f"DELETE FROM {path}")
                # Other sessions still see the deleted rows and cannot change them. A later insert stays.
                if delivery.require_unchanged:
                    _keeping_alive(delivery.require_unchanged, lambda: holder.run(lock))
                self.insert(table, delivery, target)
                delivery.before_commit()
                return
            if delivery.require_unchanged:  # Its table has gone.
                delivery.require_unchanged()
            delivery.before_commit()
            query = self.query_for(delivery, None)
            made = f"OR REPLACE TABLE {path} COPY GRANTS" if delivery.mode == "drop" else f"TABLE {path}"
            statement = f"CREATE {made} COMMENT = {SNOWFLAKE.literal(spelt([stamp]))} AS {query}"
            _keeping_alive(lambda: self.run(statement), lambda: holder.run(lock))

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self.run("BEGIN")
        try:
            yield
        except BaseException:
            with suppress(TidegateError):
                self.run("ROLLBACK")
            raise
        self.run("COMMIT")

    def interrupt(self) -> None:
        if self.handle.isdecimal():
            self.run(f"SELECT SYSTEM$CANCEL_ALL_QUERIES({self.handle})")

    def close(self) -> None:
        with suppress(errors.Error):
            self._connection.close()
