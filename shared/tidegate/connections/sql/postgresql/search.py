"""Finds rows by key in PostgreSQL. Keys are cast to the column's type, so that its index is used."""

import sys
from collections.abc import Hashable, Sequence
from contextlib import suppress

from psycopg.types.string import TextLoader

from tidegate.connections.sql.database import keys
from tidegate.connections.sql.database.session import Candidates, Search
from tidegate.connections.sql.postgresql.columns import PostgresColumn
from tidegate.connections.sql.postgresql.session import PostgresSession
from tidegate.connections.sql.session import Cells
from tidegate.connections.sql.table import CLOCK_PATTERN, Table
from tidegate.schema.cells import to_text
from tidegate.schema.types import FLOAT, INTEGER, TEXT, TIMESTAMPTZ, Type

_FEW_KEYS = 100
_NUMERIC = r"-?[0-9]{1,131072}(\.[0-9]{1,16383})?|NaN|-?Infinity"
_DAY = "-(?!02-29|02-30|(02|04|06|09|11)-31)(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])"
_FAR = f"{_DAY}({CLOCK_PATTERN}([+]00)?)?"
_OUT_OF_RANGE = f"-?infinity|[1-9][0-9]{{4}}{_FAR}|(?!0000)[0-3][0-9]{{3}}{_FAR} BC"
"""Only what the server is sure to accept, since a key that it refuses would fail the statement."""


class PostgresSearch(Search):
    most_keys = sys.maxsize

    def __init__(
        self,
        session: PostgresSession,
        table: Table,
        columns: list[PostgresColumn],
        keys: list[tuple[PostgresColumn, Type]],
    ) -> None:
        found = [_candidates(column, declared, session.encoding) for column, declared in keys]
        self.parts = [(index, candidates) for index, candidates in enumerate(found) if candidates]
        used = [keys[index][0] for index, _ in self.parts]
        names = [session.quote(column.name) for column in used]
        values = [f"${n}::{'bigint' if c.type == INTEGER else c.base}" for n, c in enumerate(used, 1)]
        select = f"SELECT {', '.join(map(session.cell, columns))} FROM {session.path(table)} WHERE "
        self._none = select + "false"
        self._one = select + (" AND ".join(map("{} = {}".format, names, values)) or "true")
        arrays = ", ".join(f"{value}[]" for value in values)
        among = f"({', '.join(names)}) IN (SELECT * FROM unnest({arrays}))"
        self._many = select + among
        # Unlike a join, `= ANY` reaches inside a view that groups, just as `=` does.
        each = list(map("{} = ANY({}[])".format, names, values))
        self._few = select + " AND ".join(each if len(used) == 1 else [*each, among])
        self._cursor = session.driver.cursor()
        self._parsers = [
            (index, parse)
            for index, column in enumerate(columns)
            if (parse := column.parser) and column.base != "numeric"
        ]
        for column in columns:
            if column.type == TEXT and not column.is_string and column.base != "numeric":
                self._cursor.adapters.register_loader(column.oid, TextLoader)
            elif column.parser and column.base != "numeric":
                loaded = "timestamp" if column.type == TIMESTAMPTZ else column.oid
                self._cursor.adapters.register_loader(loaded, TextLoader)

    def fetch(self, wanted: Sequence[Cells], limit: int) -> tuple[Sequence[Cells], Hashable]:
        cursor, end = self._cursor, f" LIMIT {limit}"
        if len(wanted) == 1:
            cursor.execute(self._one + end, [to_text(cell) for cell in wanted[0]], prepare=True)
        elif wanted:
            arrays = [list(map(to_text, cells)) for cells in zip(*wanted, strict=True)]
            # For many keys the best plan depends on their number, so none is kept.
            are_few = len(wanted) <= _FEW_KEYS
            cursor.execute((self._few if are_few else self._many) + end, arrays, prepare=are_few)
        else:
            cursor.execute(self._none, prepare=False)
        result = cursor.pgresult
        assert result is not None
        shape = tuple([(result.ftype(n), result.fmod(n)) for n in range(result.nfields)])
        rows = cursor.fetchall()
        return list(map(self._parsed, rows)) if self._parsers else rows, shape

    def _parsed(self, row: Cells) -> Cells:
        """The driver would fail at a date that Python cannot hold, so dates are parsed as in a batch."""
        cells = list(row)
        for index, parse in self._parsers:
            # A cell that is no text is null, or of a column that has changed since it was described.
            if isinstance(cells[index], str):
                with suppress(ValueError, IndexError):
                    cells[index] = parse(cells[index])
        return tuple(cells)


def _candidates(column: PostgresColumn, declared: Type, encoding: str) -> Candidates | None:
    if column.is_string and column.base != "name":
        return keys.text(declared, encoding=encoding, nul=False)
    if column.base == "uuid":
        return keys.uuid(declared)
    if column.base == "numeric":
        return keys.number(declared, _NUMERIC)
    if column.type is None or column.type == TEXT or column.base == "money":
        return None
    if column.parser and declared == TEXT and column.type != FLOAT:
        return keys.moment(column.type, _OUT_OF_RANGE)
    return None if column.limits.single else keys.typed(declared, column.type)
