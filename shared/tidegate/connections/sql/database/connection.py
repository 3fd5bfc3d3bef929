"""A connection to a database, in terms of its sessions."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, Any

from tidegate.connections.base import Connection, Lookup, Read, Source, Stamp, Write
from tidegate.connections.caller import Caller
from tidegate.connections.sql import ledger
from tidegate.connections.sql.database.lookup import KeyedLookup
from tidegate.connections.sql.database.session import DatabaseSession
from tidegate.connections.sql.pool import Pool
from tidegate.connections.sql.table import Table
from tidegate.schema.columns import Schema
from tidegate.schema.errors import TidegateError
from tidegate.spec.dataset import Properties

if TYPE_CHECKING:
    import pyarrow as pa

_DESCRIBE_SECONDS = 30


class Database(Connection):
    """Lookups share a pool. Everything else has a session of its own, which ends with it."""

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self._pool = Pool(self._connect)

    @abstractmethod
    def _connect(self) -> DatabaseSession[Any]: ...

    @abstractmethod
    def _explain(self, error: Exception, dataset: str) -> TidegateError | None:
        """Says what the driver's error means, without its values. None if it is not the driver's."""

    def _connect_for_batch(self) -> DatabaseSession[Any]:
        """A session for long statements, which stop on the server if this process is killed."""
        return self._connect()

    def check(self) -> None:
        self.datasets()

    def datasets(self) -> list[str]:
        with self._explained(""), closing(self._connect()) as session:
            return sorted(session.datasets())

    @contextmanager
    def read(self, request: Read) -> Iterator[Source]:
        dataset = request.dataset

        def batches() -> Iterator[pa.RecordBatch]:
            with self._explained(dataset):
                yield from source.batches

        with ExitStack() as stack:
            with self._explained(dataset):
                session = stack.enter_context(closing(self._connect_for_batch()))
                table = session.existing(dataset)
                session.hold(table)
                columns = session.selected(table, request.declared, extra=request.extra)
                source = session.stream(table, columns, request.declared)
                if request.properties.decimal == ",":
                    from tidegate.connections.sql.database.batches import with_decimal_comma

                    source = with_decimal_comma(source, columns, request.declared)
            yield Source(source.schema, batches())

    def lookup(self, dataset: str, declared: Schema, keys: tuple[str, ...]) -> Lookup | None:
        lookup = KeyedLookup(self._pool, self._explain, dataset, declared, keys)
        lookup([], Caller(_DESCRIBE_SECONDS))
        return lookup if lookup.keyed else None

    def identity(self, dataset: str) -> Hashable:
        with self._explained(dataset), closing(self._connect()) as session:
            table = session.locate(dataset)
            return self._location(session), table.schema, table.name.lower()

    def identities_read(self, dataset: str) -> set[Hashable]:
        with self._explained(dataset), closing(self._connect()) as session:
            table, location = session.existing(dataset), self._location(session)
            tables = {(table.schema, table.name), *self._tables_behind(session, table)}
            return {(location, schema, name.lower()) for schema, name in tables}

    @staticmethod
    @abstractmethod
    def _tables_behind(session: DatabaseSession[Any], table: Table) -> set[tuple[str, str]]:
        """The schema and name of each table that shares rows with this one."""

    @abstractmethod
    def _location(self, session: Any) -> Hashable:
        """Where the session's schemas are, whoever signs in and however the URL is spelt."""

    def has_rows(self, dataset: str, properties: Properties) -> bool:
        with self._explained(dataset), closing(self._connect()) as session:
            table = session.locate(dataset)
            return table.exists and bool(session.run(f"SELECT 1 FROM {session.path(table)} LIMIT 1"))

    def last_write(self, dataset: str, configuration: str, output: str) -> Stamp | None:
        with self._explained(dataset), closing(self._connect()) as session:
            return ledger.read(session, session.locate(dataset), configuration, output)

    def check_write(self, dataset: str, write: Write) -> None:
        with self._explained(dataset), closing(self._connect()) as session:
            session.writer().check(dataset, write)

    def write(self, dataset: str, write: Write) -> None:
        with self._explained(dataset), closing(self._connect_for_batch()) as session:
            session.writer().write(dataset, write)

    def close(self) -> None:
        self._pool.clear()

    @contextmanager
    def _explained(self, dataset: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if explained := self._explain(error, dataset):
                raise explained from None
            raise
