"""PostgreSQL's types. One that Tidegate lacks travels as the text that PostgreSQL prints for it."""

from dataclasses import dataclass, replace

from tidegate.connections.sql.table import Column, Limits
from tidegate.schema import types
from tidegate.schema.types import Type

DESCRIBE = """
WITH RECURSIVE described AS (
    SELECT attnum, attname, format_type(atttypid, atttypmod) AS spelling, attnotnull,
           attgenerated <> '' AS computed, atttypid AS type, atttypmod AS modifier
    FROM pg_attribute WHERE attrelid = ?::regclass AND attnum > 0 AND NOT attisdropped
  UNION ALL
    SELECT attnum, attname, spelling, attnotnull, computed, typbasetype, typtypmod
    FROM described JOIN pg_type ON oid = type AND typtype = 'd'
)
SELECT attname, spelling, format_type(type, -1), modifier, type, typcategory = 'S', attnotnull, computed
FROM described JOIN pg_type ON oid = type AND typtype <> 'd' ORDER BY attnum"""
"""The arguments of `column` for each column of a table. A domain counts as the type beneath it."""

_BITS = {"smallint": 16, "integer": 32, "bigint": 64}
SPELLINGS = {
    "text": "text",
    "integer": "bigint",
    "float": "double precision",
    "decimal": "numeric",
    "boolean": "boolean",
    "date": "date",
    "timestamp": "timestamp without time zone",
    "timestamptz": "timestamp with time zone",
}
_PLAIN = {SPELLINGS[t.kind]: t for t in (types.BOOLEAN, types.DATE, types.TIMESTAMP, types.TIMESTAMPTZ)}


@dataclass(frozen=True)
class PostgresColumn(Column):
    base: str = ""
    """Its type without a domain, a length or a precision."""
    oid: int = 0
    is_string: bool = False
    may_round: bool = False
    """Only the server can tell whether it would keep a value whole."""


def column(
    name: str,
    spelling: str,
    base: str,
    modifier: int = -1,
    oid: int = 0,
    is_string: bool = False,
    required: bool = False,
    computed: bool = False,
) -> PostgresColumn:
    type_, takes, limits = _meaning(base, modifier)
    limits = replace(limits, required=required, no_nul=True)
    foreign = type_ == types.TEXT and limits.length is None
    may_round = foreign and (modifier >= 0 or base in ("money", "name", '"char"'))
    return PostgresColumn(name, spelling, type_, takes, limits, computed, base, oid, is_string, may_round)


def new_column(name: str, type_: Type | None) -> PostgresColumn:
    base = "bytea" if type_ is None else SPELLINGS[type_.kind]
    places = f"({type_.precision},{type_.scale})" if type_ and type_.kind == "decimal" else ""
    return column(name, base + places, base)


def _meaning(base: str, modifier: int) -> tuple[Type | None, tuple[str, ...], Limits]:
    if bits := _BITS.get(base):
        return types.INTEGER, ("integer",), Limits(span=(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1))
    if type_ := _PLAIN.get(base):
        return type_, (type_.kind,), Limits(places=modifier if modifier >= 0 else None)
    match base:
        case "bytea":
            return None, ("binary",), Limits()
        case "real" | "double precision":
            return types.FLOAT, ("float",), Limits(single=base == "real")
        case "character varying" | "bpchar":
            length = modifier - 4 if modifier >= 0 else None
            return types.TEXT, ("text",), Limits(length=length, padded=base == "bpchar")
        case "numeric":
            precision, scale = divmod(modifier - 4, 1 << 16)
            if scale <= precision <= types.MAX_PRECISION:
                limits = Limits(digits=precision - scale, places=scale)
                return types.decimal(precision, scale), ("integer", "decimal"), limits
            return types.TEXT, ("text", "integer", "decimal"), Limits()
    return types.TEXT, ("text",), Limits()
