"""Finds rows by key in columns whose cells may each have another type."""

import sqlite3
from collections.abc import Hashable, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import chain, takewhile

from tidegate.connections.sql.database import keys
from tidegate.connections.sql.database.lookup import too_slow
from tidegate.connections.sql.database.session import Candidates, Search
from tidegate.connections.sql.session import Cells
from tidegate.connections.sql.sqlite.columns import SqliteColumn
from tidegate.connections.sql.sqlite.session import SqliteSession
from tidegate.connections.sql.table import Table
from tidegate.schema.types import MAX_INTEGER, MIN_INTEGER, Type


class SqliteSearch(Search):
    def __init__(
        self,
        session: SqliteSession,
        table: Table,
        columns: list[SqliteColumn],
        keys: list[tuple[SqliteColumn, Type]],
    ) -> None:
        self._session, self._dataset = session, table.dataset
        found = {index: _candidates(*key) for index, key in enumerate(keys)}
        indexed = _longest_index(session, table, [keys[index][0].name for index in found if found[index]])
        order = sorted(found, key=lambda index: [*indexed, keys[index][0].name].index(keys[index][0].name))
        self.parts = [(index, candidates) for index in order if (candidates := found[index])]
        width = max(1, len(self.parts))
        self.most_keys = max(1, 30_000 // (width * 2**width))
        self._row = f"({', '.join('?' * width)})"
        self._select = f"SELECT {', '.join(map(session.cell, columns))} FROM {session.path(table)} t"

        cells = [session.cell(keys[index][0]) for index, _ in self.parts]
        conditions = [_among(cells)]
        # A column of numbers may hold text that reads as one, such as 7 and a no-break space. Text sorts
        # after every number, so an index finds all such cells at once, and no row meets two conditions.
        for count, (index, _) in enumerate(self.parts):
            if keys[index][1].kind != "text":
                conditions.append(f"{_among(cells[:count])} AND {cells[count]} >= ''")
        self._query = " UNION ALL ".join(f"{self._select} WHERE {each}" for each in conditions)

    def fetch(self, wanted: Sequence[Cells], limit: int) -> tuple[Sequence[Cells], Hashable]:
        session = self._session
        try:
            if not wanted:
                rows: Sequence[Cells] = []
            elif not self.parts:
                rows = session.run(f"{self._select} LIMIT {limit}")
            else:
                statement = f"WITH wanted AS (VALUES {', '.join([self._row] * len(wanted))}) {self._query}"
                rows = session.run(f"{statement} LIMIT {limit}", *chain.from_iterable(wanted))
            return rows, (session.run("PRAGMA schema_version")[0], session.is_replaced())
        except sqlite3.OperationalError as error:
            if getattr(error, "sqlite_errorname", None) == "SQLITE_BUSY":
                raise too_slow(self._dataset) from None
            raise


def _among(cells: list[str]) -> str:
    wanted = ", ".join(f"column{index + 1}" for index in range(len(cells)))
    return f"({', '.join(cells)}) IN (SELECT {wanted} FROM wanted)" if cells else "1"


def _longest_index(session: SqliteSession, table: Table, names: list[str]) -> list[str]:
    """Returns the longest run of these columns with which an index begins."""
    indexes = [session.run("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", table.name)] + [
        session.run("SELECT name FROM pragma_index_info(?) ORDER BY seqno", index)
        for (index,) in session.run("SELECT name FROM pragma_index_list(?) WHERE NOT partial", table.name)
    ]
    return max((list(takewhile(names.__contains__, (n for (n,) in index))) for index in indexes), key=len)


def _candidates(column: SqliteColumn, declared: Type) -> Candidates | None:
    if text := keys.text(declared):
        return text if column.affinity == "text" else lambda key: (*text(key), *_numbers_written_as(key))
    if column.affinity in ("text", "none"):
        return None
    if declared.kind in ("integer", "boolean") or (declared.kind, column.affinity) == ("float", "real"):
        return lambda key: (key,)
    return _stored if declared.kind == "decimal" else None


def _numbers_written_as(key: str) -> tuple[object, ...]:
    """Returns the number whose text is exactly the key, if there is one."""
    with suppress(ValueError):
        if repr(number := float(key)) == key:
            return (number,)
        if repr(whole := int(key)) == key and MIN_INTEGER <= whole <= MAX_INTEGER:
            return (whole,)
    return ()


def _stored(key: Decimal) -> tuple[object, ...]:
    whole = key == int(key) and MIN_INTEGER <= key <= MAX_INTEGER
    return (int(key), float(key)) if whole else (float(key),)
