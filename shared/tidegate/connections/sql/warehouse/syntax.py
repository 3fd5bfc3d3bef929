"""How names, values and types are written in a warehouse's SQL. All users' text goes through here.

A value stands in a statement as a mark, which a session turns into a bound parameter. A mark holds its own
value, so statements can be joined and stored as plain text.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache

from sqlglot import exp, parse_one

from tidegate.schema.cells import Value, to_text
from tidegate.schema.errors import Invalid
from tidegate.schema.names import quoted
from tidegate.schema.types import Type

MOST_PARAMETERS = 1000
"""Spark's time grows far faster than their number, so a large lookup table's further values are escaped."""
_MARK = re.compile("\x03([0-9a-f]*)\x04")
# Spark puts the server's settings and environment in place of `${...}`, even between quotes.
_ESCAPED = re.compile("([\x00-\x1f$\x7f-\xa0\u2000-\u200f\u2028-\u202f])")
_UNWRITABLE = re.compile(r"[\x00-\x1f]|\$\{")
_TYPES = {
    "text": "TEXT",
    "integer": "BIGINT",
    "float": "DOUBLE",
    "decimal": "DECIMAL({}, {})",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "timestamp": "TIMESTAMPNTZ(6)",
    "timestamptz": "TIMESTAMPTZ(6)",
}


@dataclass(frozen=True)
class Syntax:
    dialect: str
    """sqlglot's name for it."""
    parameter: str
    """How a statement refers to the bound value with the number `{}`, from 1."""

    def name(self, *parts: str) -> str:
        for part in parts:
            if not part or _UNWRITABLE.search(part):
                raise Invalid(f"in a warehouse, {quoted(part)} cannot be the name of a table or a column")
        return ".".join(exp.to_identifier(part, quoted=True).sql(self.dialect) for part in parts)

    def text(self, value: str) -> str:
        """Returns the mark that stands for a text value."""
        return f"\x03{value.encode().hex()}\x04"

    def literal(self, value: str) -> str:
        """Quotes a text, for the parts of a statement that take no parameter."""

        def escaped(piece: str) -> str:
            return exp.Literal.string(piece).sql(self.dialect)[1:-1]

        pieces = enumerate(_ESCAPED.split(value))
        return "'{}'".format(
            "".join(f"\\u{ord(each):04x}" if at % 2 else escaped(each) for at, each in pieces)
        )

    def bound(self, statement: str) -> tuple[str, list[str]]:
        """Returns the statement as it is sent, and the values of its parameters."""
        numbers: dict[str, int] = {}

        def parameter(mark: re.Match[str]) -> str:
            if mark[1] not in numbers and len(numbers) == MOST_PARAMETERS:
                return self.shown(mark[0])
            return self.parameter.format(numbers.setdefault(mark[1], len(numbers) + 1))

        sent = _MARK.sub(parameter, statement)
        return sent, [bytes.fromhex(each).decode() for each in numbers]

    def shown(self, statement: str) -> str:
        """Returns the statement with its values written out, for a person to read or run."""
        return _MARK.sub(lambda mark: self.literal(bytes.fromhex(mark[1]).decode()), statement)

    def type(self, type_: Type) -> str:
        return _type(_TYPES[type_.kind].format(type_.precision, type_.scale), self.dialect)

    def translated(self, template: str) -> str:
        """Translates a template from sqlglot's own dialect. In both, `{0}` is the first argument."""
        return _translated(template, self.dialect)

    def cast(self, sql: str, type_: Type) -> str:
        return f"CAST({sql} AS {self.type(type_)})"

    def constant(self, value: Value, type_: Type) -> str:
        if value is None:
            return self.cast("NULL", type_)
        if type_.kind == "text":
            return self.text(str(value))
        if type_.kind == "boolean":
            return to_text(value).upper()
        return self.cast(self.text(readable(value)), type_)


@cache
def _type(sql_type: str, dialect: str) -> str:
    return exp.DataType.build(sql_type).sql(dialect)


@cache
def _translated(template: str, dialect: str) -> str:
    tree = parse_one(re.sub(r"\{([0-9])\}", r"_argument\1", template))
    return re.sub("_argument([0-9])", r"{\1}", tree.sql(dialect))


def readable(value: object) -> str:
    """Formats a value so that every warehouse reads it correctly."""
    if isinstance(value, datetime):
        return (value.astimezone(UTC) if value.tzinfo else value).isoformat(" ")
    return to_text(value)
