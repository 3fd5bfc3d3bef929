"""Which cells of a strictly typed column read as a given key.

A key has the declared type, which need not be the column's. Each function here finds every cell that reads
as the key, or answers None where there is no end to them: " 7", "07" and "7.0" all read as the integer 7.
"""

import re
from decimal import Decimal

from tidegate.connections.sql.database.session import Candidates
from tidegate.schema.cells import BadCell, reader, to_text
from tidegate.schema.types import TEXT, Type

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_FAMILIES = ({"integer", "decimal"}, {"date", "timestamp"})


def typed(declared: Type, stored: Type) -> Candidates | None:
    """Finds the cells in a column of one of Tidegate's own types, other than text."""
    kinds = {declared.kind, stored.kind}
    if declared == stored:
        return lambda key: (key,)
    if (declared.kind, stored.kind) == ("boolean", "integer"):
        return lambda key: (int(key),)
    if "float" in kinds or not (declared.kind == "text" or any(kinds <= family for family in _FAMILIES)):
        return None
    read = reader(stored)

    def candidates(key: object) -> tuple[object, ...]:
        try:
            cell = read(key)
        except BadCell:
            return ()
        return () if cell is None else (cell,)

    return candidates


def moment(stored: Type, pattern: str) -> Candidates:
    """Finds dates or timestamps that are declared as text. `pattern` matches the cells that only the database
    can hold, such as `infinity`."""
    ordinary, matches = typed(TEXT, stored), re.compile(pattern).fullmatch
    assert ordinary is not None
    return lambda key: ordinary(key) or ((key,) if matches(key) else ())


def text(declared: Type, *, encoding: str = "utf-8", nul: bool = True) -> Candidates | None:
    """Finds text. A key that the column could not hold is left out, since it would fail the statement."""
    if declared.kind != "text":
        return None

    def candidates(key: str) -> tuple[str, ...]:
        try:
            key.encode(encoding)
        except UnicodeEncodeError:
            return ()
        return (key,) if nul or "\0" not in key else ()

    return candidates


def uuid(declared: Type) -> Candidates | None:
    return (lambda key: (key,) if _UUID.fullmatch(key) else ()) if declared.kind == "text" else None


def number(declared: Type, pattern: str) -> Candidates | None:
    """Finds exact numbers that are too wide for a decimal. `pattern` matches every way to write one."""
    if declared.kind not in ("text", "integer", "decimal"):
        return None
    matches = re.compile(pattern).fullmatch
    return lambda key: (Decimal(key),) if matches(to_text(key)) else ()
