"""The functions that users can call. Each is built from primitives, and states its meaning for the docs."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tidegate.expressions import arithmetic, build
from tidegate.expressions.patterns import regular
from tidegate.expressions.tree import Expression, Primitive, fail
from tidegate.schema.errors import Invalid
from tidegate.schema.names import unknown
from tidegate.schema.types import BOOLEAN, DATE, INTEGER, TEXT, Type

_ZERO, _ONE = build.integer(0), build.integer(1)


@dataclass(frozen=True)
class Function:
    usage: str
    summary: str
    make: Callable[..., Expression]


def written(value: Expression, what: str, type_: Type = TEXT) -> Any:
    """The value of an argument that must be known before any row is."""
    if not value.is_constant or value.is_untyped or value.type != type_:
        raise Invalid(f"{what} must be written out as {'quoted text' if type_ == TEXT else 'a whole number'}")
    return value.option


def _of_text(primitive: Primitive, type_: Type, *values: Expression) -> Expression:
    return Expression(primitive, type_, tuple(build.expect(value, primitive, "text") for value in values))


def _bounded(value: Expression, what: str, symbol: str, bound: int) -> Expression:
    """The integer, or a failure where it stands in that relation to the bound."""
    value = build.expect(value, what, "integer")
    reason = f"{what} must not be {'less than ' if symbol == '<' else ''}{bound}"
    if not value.is_constant:
        return build.case(
            [(build.compare(symbol, value, build.integer(bound)), fail(reason, INTEGER))], value
        )
    if value.option is not None and (value.option < bound if symbol == "<" else value.option == bound):
        raise Invalid(reason)
    return value


def _minus(left: Expression, right: Expression) -> Expression:
    """Of two integers that are not negative, so it cannot overflow."""
    if left.is_constant and right.is_constant and not (left.is_untyped or right.is_untyped):
        return build.integer(left.option - right.option)
    return Expression("arithmetic", INTEGER, (left, right), "-")


def _substring(text: Expression, start: Expression, length: Expression | None = None) -> Expression:
    offset = _minus(_bounded(start, "the start of substring", "<", 1), _ONE)
    rest = [_bounded(length, "the length of substring", "<", 0)] if length else []
    return Expression("slice", TEXT, (build.expect(text, "substring", "text"), offset, *rest))


def _left(text: Expression, length: Expression) -> Expression:
    length = _bounded(length, "the length of left", "<", 0)
    return Expression("slice", TEXT, (build.expect(text, "left", "text"), _ZERO, length))


def _right(text: Expression, length: Expression) -> Expression:
    text = build.expect(text, "right", "text")
    offset = _minus(_of_text("length", INTEGER, text), _bounded(length, "the length of right", "<", 0))
    return Expression("slice", TEXT, (text, build.case([(build.compare("<", offset, _ZERO), _ZERO)], offset)))


def _split_part(text: Expression, separator: Expression, place: Expression) -> Expression:
    texts = (build.expect(each, "split_part", "text") for each in (text, separator))
    return Expression("split_part", TEXT, (*texts, _bounded(place, "the place of split_part", "=", 0)))


def _regexp_like(text: Expression, pattern: Expression) -> Expression:
    parsed = regular(written(pattern, "the pattern"))
    return Expression("matches", BOOLEAN, (build.expect(text, "regexp_like", "text"),), parsed)


def _trim(name: str, side: str, where: str) -> Function:
    def make(text: Expression, characters: Expression | None = None) -> Expression:
        if characters is None:
            return build.trim(text, side)
        return build.trim(text, side, written(characters, "the characters to trim"))

    return Function(
        f"{name}(text[, 'characters'])", f"Removes white space, or those characters, {where}.", make
    )


def _time_part(part: str, summary: str) -> Function:
    def make(time: Expression) -> Expression:
        time = build.expect(time, part, *build.TIMES)
        if part == "date" and time.type == DATE:
            return time
        return Expression("time_part", DATE if part == "date" else INTEGER, (time,), part)

    return Function(f"{part}(time)", summary, make)


_ALL = [
    Function(
        "coalesce(a, b, ...)",
        "The first argument that is not null.",
        lambda first, second, *rest: build.coalesce(first, second, *rest),
    ),
    Function(
        "nullif(a, b)",
        "Null if `a = b`, else `a`.",
        lambda a, b: build.case([(build.compare("=", a, b), build.NULL)], a),
    ),
    Function("length(text)", "The number of code points.", lambda text: _of_text("length", INTEGER, text)),
    Function("upper(text)", "Upper case: `ß` gives `SS`.", lambda text: _of_text("upper", TEXT, text)),
    Function("lower(text)", "Lower case.", lambda text: _of_text("lower", TEXT, text)),
    _trim("trim", "both", "at both ends"),
    _trim("ltrim", "left", "at the start"),
    _trim("rtrim", "right", "at the end"),
    Function(
        "substring(text, start[, length])",
        "Counts from 1. A start below 1 or a negative length is a failure.",
        _substring,
    ),
    Function("left(text, length)", "The first characters. A negative length is a failure.", _left),
    Function("right(text, length)", "The last characters. A negative length is a failure.", _right),
    Function(
        "split_part(text, separator, place)",
        "The part at that place from 1, or from the end if negative; `''` if there is none. 0 is a failure.",
        _split_part,
    ),
    Function(
        "replace(text, old, new)",
        "Replaces every `old`, which is plain text. An empty `old` changes nothing.",
        lambda text, old, new: _of_text("replace", TEXT, text, old, new),
    ),
    Function(
        "starts_with(text, start)",
        "Whether the text begins so.",
        lambda text, start: _of_text("starts_with", BOOLEAN, text, start),
    ),
    Function(
        "ends_with(text, end)",
        "Whether the text ends so.",
        lambda text, end: _of_text("ends_with", BOOLEAN, text, end),
    ),
    Function(
        "regexp_like(text, 'pattern')", "Whether the pattern occurs anywhere in the text.", _regexp_like
    ),
    Function("abs(number)", "The number without its sign.", arithmetic.absolute),
    Function(
        "round(number[, places])",
        "Halves go away from zero. A float is rounded as it is spelt, so 2.675 gives 2.68.",
        lambda number, places=_ZERO: arithmetic.rounded(number, written(places, "the places", INTEGER)),
    ),
    _time_part("year", "The year of a date or timestamp. A `timestamptz` is taken in UTC, here and below."),
    _time_part("month", "The month, from 1 to 12."),
    _time_part("day", "The day of the month."),
    _time_part("date", "The date without the time of day."),
]
FUNCTIONS = {function.usage.partition("(")[0]: function for function in _ALL}


def function_named(name: str) -> Function:
    if name.lower() not in FUNCTIONS:
        raise Invalid(unknown("function", name, FUNCTIONS))
    return FUNCTIONS[name.lower()]


def call(name: str, arguments: Sequence[Expression]) -> Expression:
    function = function_named(name)
    try:
        inspect.signature(function.make).bind(*arguments)
    except TypeError:
        raise Invalid(f"wrong number of arguments; write {function.usage}") from None
    return function.make(*arguments)
