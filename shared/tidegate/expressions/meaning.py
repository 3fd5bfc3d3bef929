"""The one meaning of each primitive that computes a value, as a Python function.

Each takes values that are not null, and gives None where it has no answer. Engines may take any quicker way
to the same result.
"""

import math
import operator
from collections.abc import Callable
from decimal import ROUND_DOWN, ROUND_HALF_UP, Context, Decimal
from typing import Any

from tidegate.expressions.tree import Expression
from tidegate.schema.cells import BadCell, Value, reader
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

# Wide enough for any sum or product, and for a float's digits. It cuts a quotient short, so that the
# rounding which follows is the only one.
_WIDE = Context(prec=400, rounding=ROUND_DOWN)
_DECIMAL_OPERATORS = {"+": _WIDE.add, "-": _WIDE.subtract, "*": _WIDE.multiply, "/": _WIDE.divide}


def _remainder(left: int, right: int) -> int:
    return left % abs(right) if left >= 0 else -(-left % abs(right))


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
    compute: Callable[[Any, Any], Any] = _remainder if symbol == "%" else operators[symbol]
    if symbol in "/%":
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


def _split_part(text: str, separator: str, place: int) -> str:
    parts = text.split(separator) if separator else [text]
    return parts[place - 1 if place > 0 else place] if 0 < abs(place) <= len(parts) else ""


_FIXED: dict[str, Meaning] = {
    "not": operator.not_,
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
    "trim": _trim,
    "matches": lambda each: each.option.searcher(),
    "function": lambda each: each.option,
}


def meaning(expression: Expression) -> Meaning:
    return _FIXED.get(expression.primitive) or _BY_OPTION[expression.primitive](expression)
