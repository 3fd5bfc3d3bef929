"""The one meaning of each primitive that computes a value, as a Python function.

Each takes values that are not null, and gives None where it has no answer. Engines may take any quicker way
to the same result.
"""

import hashlib
import hmac
import math
import operator
import os
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from decimal import ROUND_DOWN, ROUND_HALF_UP, Context, Decimal
from typing import Any

from tidegate.expressions.tree import Expression
from tidegate.schema.cells import BadCell, Value, reader
from tidegate.schema.errors import Invalid
from tidegate.schema.types import MAX_INTEGER, MIN_INTEGER, Type

Meaning = Callable[..., Value]

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}
DIVISIONS = ("/", "%", "div")

_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)

# Wide enough for any sum or product, and for a float's digits. It cuts a quotient short, so that the
# rounding which follows is the only one.
_WIDE = Context(prec=400, rounding=ROUND_DOWN)
_DECIMAL_OPERATORS = {"+": _WIDE.add, "-": _WIDE.subtract, "*": _WIDE.multiply, "/": _WIDE.divide}


def _remainder(left: int, right: int) -> int:
    return left % abs(right) if left >= 0 else -(-left % abs(right))


def _quotient(left: int, right: int) -> int:
    return (left - _remainder(left, right)) // right


def _fit(type_: Type) -> Callable[[Any], Value]:
    """A computed number as a value of the type, or None if it is too large. Zero has no sign."""
    if type_.kind == "integer":
        return lambda value: value if MIN_INTEGER <= value <= MAX_INTEGER else None
    if type_.kind == "float":
        return lambda value: value + 0.0 if math.isfinite(value) else None
    unit, bound = Decimal(f"1e-{type_.scale}"), Decimal(10 ** (type_.precision - type_.scale))

    def fit(value: Decimal) -> Value:
        value = value.quantize(unit, ROUND_HALF_UP, _WIDE)
        size = value.copy_abs()
        return (value or size) if size < bound else None

    return fit


def _arithmetic(expression: Expression) -> Meaning:
    symbol, fit = expression.option, _fit(expression.type)
    operators = _DECIMAL_OPERATORS if expression.type.kind == "decimal" else OPERATORS
    compute: Callable[[Any, Any], Any] = {**operators, "%": _remainder, "div": _quotient}[symbol]
    if symbol in DIVISIONS:
        return lambda left, right: fit(compute(left, right)) if right else None
    return lambda left, right: fit(compute(left, right))


def _round(expression: Expression) -> Meaning:
    if expression.type.kind == "decimal":
        return _fit(expression.type)
    unit = Decimal(f"1e-{expression.option}")
    return lambda value: float(Decimal(repr(value)).quantize(unit, ROUND_HALF_UP, _WIDE)) + 0.0


def _cast(expression: Expression) -> Meaning:
    read = reader(expression.type)

    def cast(value: Value) -> Value:
        try:
            return read(value)
        except BadCell:
            return None

    return cast


def _trim(expression: Expression) -> Meaning:
    side, characters = expression.option
    strip = {"both": str.strip, "left": str.lstrip, "right": str.rstrip}[side]
    return lambda text: strip(text, characters)


def _slice(text: str, offset: int, length: int | None = None) -> str:
    return text[offset:] if length is None else text[offset : offset + length]


def _split_part(text: str, separator: str, position: int) -> str:
    parts = text.split(separator) if separator else [text]
    return parts[position - 1 if position > 0 else position] if 0 < abs(position) <= len(parts) else ""


def _to_epoch(time: date) -> int:
    plain = (
        time.replace(tzinfo=None) if isinstance(time, datetime) else datetime.fromordinal(time.toordinal())
    )
    return (plain - _EPOCH) // _MICROSECOND


def _from_epoch(expression: Expression) -> Meaning:
    start = {"date": _EPOCH.date(), "timestamp": _EPOCH, "timestamptz": _EPOCH.replace(tzinfo=UTC)}[
        expression.type.kind
    ]

    def from_epoch(count: int) -> Value:
        try:
            return start + count * _MICROSECOND
        except OverflowError:
            return None

    return from_epoch


def _capitalize(expression: Expression) -> Meaning:
    substitute = re.compile(f"(?<![^{re.escape(expression.option)}]).").sub
    return lambda text: substitute(lambda first: first[0].upper(), text)


def _hash(expression: Expression) -> Meaning:
    """The key is read here, by the engine, so that it is in no plan."""
    algorithm, variable = expression.option
    if variable is None:
        return lambda text: hashlib.new(algorithm, text.encode(), usedforsecurity=False).hexdigest()
    key = os.fsencode(os.environ.get(variable, ""))
    if not key.strip():
        raise Invalid(f"a keyed hash needs its key: set {variable} in the site's environment")
    return lambda text: hmac.digest(key, text.encode(), algorithm).hex()


_FIXED: dict[str, Meaning] = {
    "not": operator.not_,
    "sqrt": lambda number: math.sqrt(number) + 0.0 if number >= 0 else None,
    "to_epoch": _to_epoch,
    "concat": lambda *texts: "".join(texts),
    "length": len,
    "upper": str.upper,
    "lower": str.lower,
    "slice": _slice,
    "split_part": _split_part,
    "replace": lambda text, old, new: text.replace(old, new) if old else text,
    "starts_with": str.startswith,
    "ends_with": str.endswith,
}
_BY_OPTION: dict[str, Callable[[Expression], Meaning]] = {
    "compare": lambda each: COMPARISONS[each.option],
    "in": lambda each: each.option.__contains__,
    "arithmetic": _arithmetic,
    "round": _round,
    "cast": _cast,
    "parse_time": lambda each: each.option.parse,
    "time_part": lambda each: (
        operator.methodcaller("date") if each.option == "date" else operator.attrgetter(each.option)
    ),
    "from_epoch": _from_epoch,
    "capitalize": _capitalize,
    "trim": _trim,
    "translate": lambda each: operator.methodcaller("translate", str.maketrans(dict(each.option))),
    "matches": lambda each: each.option.searcher(),
    "extract": lambda each: each.option.extractor(),
    "substitute": lambda each: each.option[0].substituter(each.option[1]),
    "hash": _hash,
    "lookup": lambda each: each.option,
    "function": lambda each: each.option,
}


def meaning(expression: Expression) -> Meaning:
    return _FIXED.get(expression.primitive) or _BY_OPTION[expression.primitive](expression)
