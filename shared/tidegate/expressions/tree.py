"""The primitives: all that an engine must translate to run any expression.

An expression gives a value, null or a failure. Only `fail` makes a failure. Any other primitive that has no
answer gives null, and `build.or_fail` turns that null into a failure with a reason.

`case`, `coalesce`, `and` and `or` look at their arguments from left to right, and stop once the answer is
known: a failure in an argument that they did not reach does not count. Every other primitive takes the first
failure among its arguments, and, except for `is_null`, is null if an argument is. `meaning.py` defines these.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from tidegate.schema.cells import Value
from tidegate.schema.types import TEXT, Type

Primitive = Literal[
    "column",  # option: its name
    "constant",  # option: its value
    "given",  # option: a function that returns a parameter's value or the time, which is one for all rows
    "fail",  # option: the reason
    "case",  # condition, value, condition, value, ..., otherwise
    "coalesce",
    "and",
    "or",
    "is_null",
    "not",
    "compare",  # option: "=", "<>", "<", "<=", ">" or ">="
    "in",  # option: a frozenset of values of the argument's type
    "arithmetic",  # option: "+", "-", "*", "/", "%" or "div", which is a quotient cut towards zero
    "round",  # option: the number of places
    "sqrt",
    "cast",
    "parse_time",  # option: a TimeFormat
    "time_part",  # option: "year", "month", "day" or "date"
    "to_epoch",  # a date or time as microseconds since 1970
    "from_epoch",  # the reverse; for a date, the count is of whole days
    "concat",
    "length",
    "upper",
    "lower",
    "capitalize",  # option: the separators. Puts the first character, and each after those, in upper case
    "trim",  # option: "both", "left" or "right", and the characters
    "slice",  # text, offset from 0, and optionally a length; neither number is negative
    "split_part",
    "replace",
    "translate",  # option: pairs of a character and what it becomes: one character, or none
    "starts_with",
    "ends_with",
    "matches",  # option: a Pattern
    "extract",  # option: a Pattern with one capture, whose text in the first match is the result
    "substitute",  # option: a Pattern that never matches empty text, and a tuple of texts and capture numbers
    "hash",  # option: "md5" or "sha256", and None or the environment variable that holds the key of an HMAC
    "lookup",  # option: a TableSearch
    "function",  # option: a pure Python function of values that are not null, such as a QuickPath
    "apply",  # option: an expression of `ARGUMENT`, whose value or failure is the result. See `applied`
]


@dataclass(frozen=True, eq=False, repr=False)
class Expression:
    """Compared by identity. One object may be an argument of several, and is then computed once."""

    primitive: Primitive
    type: Type
    arguments: tuple["Expression", ...] = ()
    option: Any = None

    @property
    def is_constant(self) -> bool:
        return self.primitive == "constant"

    @property
    def is_untyped(self) -> bool:
        """A null or a failure can stand for a value of any type."""
        return self.primitive == "fail" or (self.is_constant and self.option is None)


def column(name: str, type_: Type) -> Expression:
    return Expression("column", type_, option=name)


def constant(value: Value, type_: Type) -> Expression:
    return Expression("constant", type_, option=value)


def fail(reason: str, type_: Type) -> Expression:
    """The reason is fixed before any row is seen, so it cannot hold a cell."""
    return Expression("fail", type_, option=reason)


ARGUMENT = column("", TEXT)


def applied(body: Expression, text: Expression) -> Expression:
    """Computes `body` with the text as its `ARGUMENT`, or gives null for a null text.

    It is for long expressions that few cells need. An engine that computes whole columns can then run `body`
    on just the distinct texts that are not null.
    """
    return Expression("apply", body.type, (text,), body)


def parts_of(expressions: Iterable[Expression]) -> Iterator[Expression]:
    """Yields the expressions and all that they are made of, each once."""
    waiting = list(dict.fromkeys(expressions))
    seen = set(waiting)
    while waiting:
        yield (expression := waiting.pop())
        body = [expression.option] if expression.primitive == "apply" else []
        new = [each for each in dict.fromkeys([*expression.arguments, *body]) if each not in seen]
        seen.update(new)
        waiting += new
