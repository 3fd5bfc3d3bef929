"""What a SQLite column's declared type promises. Any cell may break the promise."""

import re
from dataclasses import dataclass, replace
from typing import Literal, get_args

from tidegate.connections.sql.table import Column, Limits
from tidegate.schema import types
from tidegate.schema.types import Kind, Type

Affinity = Literal["integer", "text", "none", "real", "numeric"]

_DECIMAL = re.compile(r"(?:DECIMAL|NUMERIC|DECIMAL_TEXT) ?\( *([0-9]+) *(?:, *([0-9]+) *)?\)")
_NAMED = {
    **dict.fromkeys(("BOOL", "BOOLEAN"), types.BOOLEAN),
    **dict.fromkeys(("DATETIME", "TIMESTAMP"), types.TIMESTAMP),
    **dict.fromkeys(("TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE"), types.TIMESTAMPTZ),
    "DATE": types.DATE,
}
_INTEGERS = Limits(span=(types.MIN_INTEGER, types.MAX_INTEGER))


@dataclass(frozen=True)
class SqliteColumn(Column):
    affinity: Affinity = "none"


def sql_type_of(type_: Type | None) -> str:
    """Names a new column's type. A decimal's has TEXT in its name, or SQLite would round it to a float."""
    if type_ is None:
        return "BLOB"
    if type_.kind == "decimal":
        return f"DECIMAL_TEXT({type_.precision},{type_.scale})"
    return "REAL" if type_.kind == "float" else type_.kind.upper()


def column(name: str, declared: str, *, required: bool = False, computed: bool = False) -> SqliteColumn:
    affinity = _affinity(declared.upper())
    type_, accepts, limits = _interpret(declared.upper(), affinity)
    limits = replace(limits, required=required, no_nan=True, numeric_affinity=affinity == "numeric")
    return SqliteColumn(name, declared or "untyped", type_, accepts, limits, computed, affinity)


def _interpret(declared: str, affinity: Affinity) -> tuple[Type | None, tuple[str, ...], Limits]:
    if match := _DECIMAL.fullmatch(declared):
        precision, scale = int(match[1]), int(match[2] or 0)
        if scale <= precision and 1 <= precision <= types.MAX_PRECISION:
            limits = Limits(digits=precision - scale, places=scale)
            return types.decimal(precision, scale), ("integer", "decimal"), limits
    if type_ := _NAMED.get(declared):
        return type_, (type_.kind,), Limits()
    match affinity:
        case "integer":
            return types.INTEGER, ("integer", "boolean"), _INTEGERS
        case "text":
            return types.TEXT, ("text", "decimal", "date", "timestamp", "timestamptz"), Limits()
        case "real":
            return types.FLOAT, ("float",), Limits()
        case "none" if declared == "BLOB":
            return None, ("binary",), Limits()
    return types.TEXT, (*get_args(Kind), "binary"), Limits()


def _affinity(declared: str) -> Affinity:
    """Applies SQLite's rules, which look for these words in this order."""
    if "INT" in declared:
        return "integer"
    if re.search("CHAR|CLOB|TEXT", declared):
        return "text"
    if "BLOB" in declared or not declared:
        return "none"
    return "real" if re.search("REAL|FLOA|DOUB", declared) else "numeric"
