"""A service's further inputs: the site's own datasets, read live by key or kept as a copy."""

import threading
import time
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field

from tidegate.connections.base import FAULT, Connection, Lookup
from tidegate.connections.caller import Caller
from tidegate.connections.catalog import Catalog
from tidegate.engines.program import Found, indexed
from tidegate.expressions.conversion import declared_reader
from tidegate.schema.cells import BadCell, Row, Value
from tidegate.schema.columns import Schema
from tidegate.schema.errors import BadData, Failed, Invalid, TimedOut
from tidegate.schema.names import fold, quoted
from tidegate.spec.durations import seconds
from tidegate.spec.service import ServiceInput

caller: ContextVar[Caller] = ContextVar("caller")
"""Of the call that this thread is answering."""


@dataclass
class _Copy:
    connection: Connection
    fingerprint: Hashable
    expires: float
    rows: list[Row]
    indexes: dict[tuple[str, ...], Found] = field(default_factory=dict)


class BoundDataset:
    """Threads may share it. Nothing is read before the first use."""

    def __init__(self, catalog: Catalog, bound: ServiceInput, schema: Schema, on_error: str) -> None:
        self._catalog = catalog
        self._bound = bound
        self._schema = schema
        self._has_decimal_comma = bound.properties.decimal == ","
        self._readers = [declared_reader(type_, self._has_decimal_comma) for type_ in schema.values()]
        self._clears = on_error == "clear"
        self._keep = seconds(bound.cache) if bound.cache else 0
        self._lookups: dict[tuple[str, ...], tuple[Connection, Lookup | None]] = {}
        self._copy: _Copy | None = None
        self._loading = threading.Lock()

    def at_hand(self) -> bool:
        """Whether a call that starts now will be answered from memory."""
        copy = self._copy
        return copy is not None and time.monotonic() + 0.1 < copy.expires and copy.connection is self._open()

    def rows(self) -> Sequence[Row]:
        return self._current(self._open()).rows

    def find(self, columns: tuple[str, ...], keys: Collection[Row]) -> Found:
        connection = self._open()
        if not self._keep and (lookup := self._lookup(connection, columns)):
            found = lookup(keys, caller.get()) if keys else []
            return indexed((self._typed(cells, None) for cells in found), self._schema, columns)
        copy = self._current(connection)
        if columns not in copy.indexes:
            copy.indexes[columns] = indexed(copy.rows, self._schema, columns)
        return copy.indexes[columns]

    def _open(self) -> Connection:
        try:
            return self._catalog.open(self._bound.connection, "serve")
        except Invalid as error:
            raise Failed(str(error)) from None

    def _lookup(self, connection: Connection, columns: tuple[str, ...]) -> Lookup | None:
        if self._has_decimal_comma and any(self._schema[key].kind in ("decimal", "float") for key in columns):
            return None  # A database would not find the key 1.5 in the text `1,5`.
        made_by, lookup = self._lookups.get(columns, (None, None))
        if made_by is not connection:
            lookup = connection.lookup(self._bound.dataset, self._schema, columns)
            self._lookups[columns] = connection, lookup
        return lookup

    def _current(self, connection: Connection) -> _Copy:
        copy = self._copy
        if copy and copy.connection is connection and time.monotonic() < copy.expires:
            return copy
        while not self._loading.acquire(timeout=0.1):
            if caller.get().seconds_left() <= 0:
                raise TimedOut("the call ran out of time")
        try:
            copy, now = self._copy, time.monotonic()
            fingerprint = connection.fingerprint(self._bound.dataset)
            same = copy and copy.connection is connection
            if copy and same and fingerprint is not None and fingerprint == copy.fingerprint:
                copy.expires = now + self._keep
            elif not (copy and same and now < copy.expires):
                copy = _Copy(connection, fingerprint, 0, list(self._read(connection)))
                for columns in self._copy.indexes if self._copy else ():
                    copy.indexes[columns] = indexed(copy.rows, self._schema, columns)
                copy.expires = time.monotonic() + self._keep if self._keep else 0
                self._copy = copy
            return copy
        finally:
            self._loading.release()

    def _read(self, connection: Connection) -> Iterator[Row]:
        bound, number = self._bound, 0
        with connection.read(bound.dataset, bound.properties, self._schema, extra=False) as source:
            spellings = {fold(name): name for name in source.schema.names}
            for batch in source.batches:
                if FAULT in spellings and len(faults := batch.column(FAULT).drop_null()):
                    raise BadData(f"{quoted(bound.dataset)}: {faults[0].as_py()}")
                columns = [batch.column(spellings[fold(name)]).to_pylist() for name in self._schema]
                for cells in zip(*columns, strict=True):
                    number += 1
                    yield self._typed(cells, number)

    def _typed(self, cells: Sequence[object], number: int | None) -> Row:
        """A row that cannot be read fails the call: left out, it would look like a key with no match."""
        row: list[Value] = []
        for name, read, cell in zip(self._schema, self._readers, cells, strict=True):
            try:
                row.append(read(cell))
            except BadCell as error:
                if not self._clears:
                    place = quoted(self._bound.dataset) + (f", row {number}" if number else "")
                    raise BadData(f"{place}, column {quoted(name)}: {error}") from None
                row.append(None)
        return tuple(row)
