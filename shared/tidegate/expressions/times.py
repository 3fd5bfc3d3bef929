"""Builds operations on dates and times, mostly as arithmetic on microseconds in UTC."""

import re
from collections.abc import Callable, Sequence
from datetime import date

from tidegate.expressions import build, texts
from tidegate.expressions.arithmetic import calculate, small
from tidegate.expressions.time_formats import MONTHS, TimeFormat
from tidegate.expressions.tree import Expression
from tidegate.schema.errors import Invalid
from tidegate.schema.names import quoted, unknown
from tidegate.schema.types import DATE, INTEGER, TEXT, TIMESTAMP, Type

_DAY = 86_400 * 10**6
_MICROSECONDS = {"week": 7 * _DAY, "day": _DAY, "hour": 3600 * 10**6, "minute": 60 * 10**6, "second": 10**6}
_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_EPOCH = (date(1970, 1, 1).toordinal() - 1) * _DAY
_OUT_OF_RANGE = "outside the years 1 to 9999"
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]


def unit_named(name: str) -> str:
    units = [*_MONTHS, *_MICROSECONDS]
    if name.lower() not in units:
        raise Invalid(unknown("unit", name, units))
    return name.lower()


def _ticks(time: Expression) -> Expression:
    """Microseconds since the year 1 began, on a Monday. So they are never negative."""
    return small(Expression("to_epoch", INTEGER, (time,)), "+", _EPOCH)


def _at(ticks: Expression, type_: Type) -> Expression:
    return Expression("from_epoch", type_, (calculate("-", ticks, build.integer(_EPOCH)),))


def part(time: Expression, name: str) -> Expression:
    """`name` is year, month, day or date."""
    if name == "date" and time.type == DATE:
        return time
    return Expression("time_part", DATE if name == "date" else INTEGER, (time,), name)


def _whole(time: Expression, unit: str) -> Expression:
    """The number of whole units before the time, from a fixed start."""
    if unit in _MICROSECONDS:
        return small(_ticks(time), "div", _MICROSECONDS[unit])
    months = small(small(part(time, "year"), "*", 12), "+", small(part(time, "month"), "-", 1))
    return small(months, "div", _MONTHS[unit])


def clock(time: Expression, unit: str) -> Expression:
    return small(_whole(time, unit), "%", 24 if unit == "hour" else 60)


def quarter(time: Expression) -> Expression:
    return small(small(part(time, "month"), "+", 2), "div", 3)


def weekday(time: Expression) -> Expression:
    return small(small(_whole(time, "day"), "%", 7), "+", 1)


def day_of_year(time: Expression) -> Expression:
    return small(difference("day", truncated("year", time), time), "+", 1)


def week(time: Expression) -> Expression:
    thursday = _at(small(small(_whole(time, "week"), "*", 7 * _DAY), "+", 3 * _DAY), DATE)
    return small(small(day_of_year(thursday), "+", 6), "div", 7)


def digits(number: Expression, size: int) -> Expression:
    return texts.padded(build.cast(number, TEXT), size, "0", "left")


def _date(year: Expression, month: Expression, day: Expression) -> Expression:
    return build.try_cast(texts.joined(digits(year, 4), "-", digits(month, 2), "-", digits(day, 2)), DATE)


def made(year: Expression, month: Expression, day: Expression) -> Expression:
    return build.or_fail(_date(year, month, day), "not a valid date")


def _month_start(months: Expression) -> Expression:
    return _date(small(months, "div", 12), small(small(months, "%", 12), "+", 1), build.integer(1))


def _days_in(start: Expression) -> Expression:
    """Of the month that starts so. 31 days on, the day of the month tells by how much it fell short."""
    later = _at(small(_ticks(start), "+", 31 * _DAY), DATE)
    is_december = build.compare("=", part(start, "month"), build.integer(12))
    return build.case([(is_december, build.integer(31))], small(32, "-", part(later, "day")))


def _days_on(start: Expression, day: Expression) -> Expression:
    return small(_ticks(start), "+", small(small(day, "-", 1), "*", _DAY))


def last_day(time: Expression) -> Expression:
    start = _month_start(_whole(time, "month"))
    return _at(_days_on(start, _days_in(start)), DATE)


def truncated(unit: str, time: Expression) -> Expression:
    if unit in _MICROSECONDS:
        return _at(small(_whole(time, unit), "*", _MICROSECONDS[unit]), time.type)
    return _at(_ticks(_month_start(small(_whole(time, unit), "*", _MONTHS[unit]))), time.type)


def added(unit: str, count: Expression, time: Expression) -> Expression:
    step = calculate("*", count, build.integer(_MONTHS.get(unit) or _MICROSECONDS[unit]))
    if unit in _MICROSECONDS:
        type_ = TIMESTAMP if time.type == DATE and _MICROSECONDS[unit] < _DAY else time.type
        return build.or_fail(_at(calculate("+", step, _ticks(time)), type_), _OUT_OF_RANGE)
    start = build.or_fail(_month_start(calculate("+", step, _whole(time, "month"))), _OUT_OF_RANGE)
    day = build.extreme("<", [_days_in(start), part(time, "day")], "dateadd")
    return _at(small(_days_on(start, day), "+", small(_ticks(time), "%", _DAY)), time.type)


def difference(unit: str, start: Expression, end: Expression) -> Expression:
    return small(0, "-", small(_whole(start, unit), "-", _whole(end, unit)))


def years_between(start: Expression, end: Expression) -> Expression:
    def number(time: Expression) -> Expression:
        return small(small(_whole(time, "month"), "*", 100), "+", part(time, "day"))

    return small(small(number(start), "-", number(end)), "div", -1200)


def _name(number: Expression, names: Sequence[str], size: int | None = None) -> Expression:
    return texts.part(build.text(" ".join(name[:size].title() for name in names)), " ", number)


_WRITERS: dict[str, Callable[[Expression], Expression]] = {
    "%Y": lambda time: digits(part(time, "year"), 4),
    "%y": lambda time: digits(small(part(time, "year"), "%", 100), 2),
    "%m": lambda time: digits(part(time, "month"), 2),
    "%b": lambda time: _name(part(time, "month"), MONTHS, 3),
    "%B": lambda time: _name(part(time, "month"), MONTHS),
    "%d": lambda time: digits(part(time, "day"), 2),
    "%a": lambda time: _name(weekday(time), WEEKDAYS, 3),
    "%A": lambda time: _name(weekday(time), WEEKDAYS),
    "%H": lambda time: digits(clock(time, "hour"), 2),
    "%I": lambda time: digits(small(small(small(clock(time, "hour"), "+", 11), "%", 12), "+", 1), 2),
    "%p": lambda time: texts.sliced(
        build.text("AMPM"), small(small(clock(time, "hour"), "div", 12), "*", 2), 2
    ),
    "%M": lambda time: digits(clock(time, "minute"), 2),
    "%S": lambda time: digits(clock(time, "second"), 2),
    "%f": lambda time: digits(small(_ticks(time), "%", 10**6), 6),
    "%%": lambda time: build.text("%"),
}


def formatted(time: Expression, layout: str) -> Expression:
    pieces = re.findall(r"%.?|[^%]+", layout, re.DOTALL)
    directives = {piece for piece in pieces if piece[0] == "%"}
    if not directives or not directives <= set(_WRITERS):
        raise Invalid(f"the format {quoted(layout)} must be made with {' '.join(_WRITERS)}")
    written = {each: _WRITERS[each](time) for each in directives}
    whole = texts.joined(*(written.get(piece, piece) for piece in pieces))
    return build.case([(build.is_null(time), build.NULL)], whole)


def readings(text: Expression, formats: Sequence[TimeFormat]) -> tuple[Expression, Expression]:
    """The value in the first format that reads the text, and whether another reads it differently."""
    values = [Expression("parse_time", each.type, (text,), each) for each in formats]
    if len(values) == 1:
        return values[0], build.FALSE
    first = build.coalesce(*values)
    return first, build.any_of(*(build.compare("<>", each, first) for each in values[1:]))
