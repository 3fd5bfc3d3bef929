"""How names, values and types are written in a warehouse's SQL. All users' text goes through here."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlglot import exp

from tidegate.schema.cells import Value, to_text
from tidegate.schema.errors import Invalid
from tidegate.schema.names import quoted
from tidegate.schema.types import Type

# Spark puts the server's settings and environment in place of `${...}`, even between quotes.
_ESCAPED = re.compile("[\x00-\x1f$\x7f-\xa0\u2000-\u200f\u2028-\u202f]")
_UNWRITABLE = re.compile(r"[\x00-\x1f]|\$\{")


@dataclass(frozen=True)
class Syntax:
    dialect: str
    """sqlglot's name for it."""
    types: Mapping[str, str]

    def name(self, *parts: str) -> str:
        for part in parts:
            if not part or _UNWRITABLE.search(part):
                raise Invalid(f"in a warehouse, {quoted(part)} cannot be the name of a table or a column")
        return ".".join(exp.to_identifier(part, quoted=True).sql(self.dialect) for part in parts)

    def text(self, value: str) -> str:
        def spelt(piece: str) -> str:
            return exp.Literal.string(piece).sql(self.dialect)[1:-1]

        pieces = re.split(f"({_ESCAPED.pattern})", value)
        return "'{}'".format(
            "".join(f"\\u{ord(each):04x}" if place % 2 else spelt(each) for place, each in enumerate(pieces))
        )

    def type(self, type_: Type) -> str:
        return self.types[type_.kind].format(type_.precision, type_.scale)

    def cast(self, sql: str, type_: Type) -> str:
        return f"CAST({sql} AS {self.type(type_)})"

    def constant(self, value: Value, type_: Type) -> str:
        if value is None:
            return self.cast("NULL", type_)
        if type_.kind == "text":
            return self.text(str(value))
        if type_.kind == "boolean":
            return to_text(value).upper()
        if type_.kind == "integer":
            return self.cast(to_text(value), type_)
        return self.cast(self.text(readable(value)), type_)


def readable(value: object) -> str:
    """A spelling that every warehouse reads as the value."""
    if isinstance(value, datetime):
        return (value.astimezone(UTC) if value.tzinfo else value).isoformat(" ")
    return to_text(value)


_STANDARD = {"integer": "BIGINT", "float": "DOUBLE", "boolean": "BOOLEAN", "date": "DATE"}
SPARK = Syntax(
    "spark",
    {
        **_STANDARD,
        "text": "STRING",
        "decimal": "DECIMAL({}, {})",
        "timestamp": "TIMESTAMP_NTZ",
        "timestamptz": "TIMESTAMP",
    },
)
SNOWFLAKE = Syntax(
    "snowflake",
    {
        **_STANDARD,
        "text": "VARCHAR",
        "decimal": "NUMBER({}, {})",
        "timestamp": "TIMESTAMP_NTZ(6)",
        "timestamptz": "TIMESTAMP_TZ(6)",
    },
)
