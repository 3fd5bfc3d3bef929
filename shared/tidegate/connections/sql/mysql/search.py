"""Finds rows by key in MySQL. A key is given its column's type, or the two would be compared as floats."""

from collections.abc import Hashable, Sequence
from itertools import chain

from tidegate.connections.sql.database import keys
from tidegate.connections.sql.database.session import Candidates, Search
from tidegate.connections.sql.mysql.columns import MysqlColumn
from tidegate.connections.sql.mysql.session import MysqlSession
from tidegate.connections.sql.session import Cells
from tidegate.connections.sql.table import Table
from tidegate.schema.types import TEXT, Type

_DECIMAL = r"-?(?=.{1,66}\Z)[0-9]+(\.[0-9]{1,38})?"
_NO_SUCH_DATE = (
    r"[0-9]{4}-(0[0-9]|1[0-2])-([0-2][0-9]|3[01])( ([01][0-9]|2[0-3])(:[0-5][0-9]){2}(\.[0-9]{1,6})?)?"
)


class MysqlSearch(Search):
    most_keys = 10_000

    def __init__(
        self,
        session: MysqlSession,
        table: Table,
        columns: list[MysqlColumn],
        keys: list[tuple[MysqlColumn, Type]],
    ) -> None:
        found = [_candidates(*key) for key in keys]
        self.parts = [(index, candidates) for index, candidates in enumerate(found) if candidates]
        used = [keys[index][0] for index, _ in self.parts]
        names = ", ".join(session.quote(column.name) for column in used)
        self._select = session.select(table, columns).replace("%", "%%")
        self._where = f" WHERE ({names}) IN ".replace("%", "%%")
        self._row = f"({', '.join(map(_mark, used))})"
        self._correctors = [(index, fix) for index, column in enumerate(columns) if (fix := column.corrector)]
        self._cursor = session.driver.cursor()

    def fetch(self, wanted: Sequence[Cells], limit: int) -> tuple[Sequence[Cells], Hashable]:
        if not wanted:
            condition, limit = "", 0
        else:
            condition = f"{self._where}({', '.join([self._row] * len(wanted))})" if self.parts else ""
        self._cursor.execute(f"{self._select}{condition} LIMIT {limit}", tuple(chain.from_iterable(wanted)))
        rows: Sequence[Cells] = self._cursor.fetchall()
        return list(map(self._corrected, rows)) if self._correctors else rows, self._cursor.description

    def _corrected(self, row: Cells) -> Cells:
        cells = list(row)
        for index, correct in self._correctors:
            if cells[index] is not None:
                cells[index] = correct(cells[index])
        return tuple(cells)


def _mark(column: MysqlColumn) -> str:
    """Returns a key's placeholder. It converts the key, or a character that the column lacks would fail."""
    if column.collation is None or column.collation.startswith("utf8mb4_"):
        return "%s"
    return f"CONVERT(%s USING {column.collation.partition('_')[0]}) COLLATE {column.collation}"


def _candidates(column: MysqlColumn, declared: Type) -> Candidates | None:
    if column.base.endswith(("char", "text")):
        return keys.text(declared)
    if column.base == "uuid":
        return keys.uuid(declared)
    if column.base == "decimal" and column.type == TEXT:
        return keys.number(declared, _DECIMAL)
    if column.type is None or column.type == TEXT or column.base in ("float", "bit", "year"):
        return None
    if column.base in ("date", "datetime", "timestamp") and declared == TEXT:
        return keys.moment(column.type, _NO_SUCH_DATE)
    return keys.typed(declared, column.type)
