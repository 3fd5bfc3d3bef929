"""Builds the reading of dates and times as people and programs write them.

Declared columns and the step `parse_date` both read through this. The time of day is cut out of the
text, the rest is reduced to three fields, and both are respelt in ISO 8601. A text that could mean two things
is a failure, so no cell's value depends on the other cells of its column.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

from tidegate.expressions import build, texts, times
from tidegate.expressions.arithmetic import small
from tidegate.expressions.time_formats import MONTHS, TimeFormat
from tidegate.expressions.tree import ARGUMENT, Expression, applied, fail
from tidegate.schema.types import DATE, INTEGER, TEXT, TIMESTAMP, TIMESTAMPTZ, Type

_LONGEST = 100
_ORDERS = {"dmy": "%d-%m-%Y", "mdy": "%m-%d-%Y", "ymd": "%Y-%m-%d"}
_LONG_MONTH = "|".join(name for name in MONTHS if len(name) > 3)
_SHORT_MONTH = "|".join(name[:3] for name in MONTHS)
_WEEKDAYS = "|".join([*times.WEEKDAYS, "tues", "thurs", "thur", *(name[:3] for name in times.WEEKDAYS)])
_WEEKDAY = f"-({_WEEKDAYS})-"

_HALF = r" ?[ap]\.?m\.?"
_OFFSET = "[+-](?:[0-9]{2}:?[0-9]{2}|[0-9]:[0-9]{2}|[0-9]{1,2})"
_ZONE_NOTE = r" \([a-z ]{1,50}\)|\[[a-z/_]{1,50}\]| [a-z]{2,4}t$| utc"
"""A zone's name after an offset, which says nothing more."""
_BEFORE_CLOCK = "(?:^|[t ,:_])"
_CLOCK = (
    f"[0-9]{{1,2}}(?::[0-9]{{2}}(?::[0-9]{{2}}(?:[.,][0-9]{{1,12}})?)?(?:{_HALF})?|{_HALF})"
    f"(?: ?(?:(?:utc|gmt)?{_OFFSET}|utc|gmt|z))?"
)
_ZONE_NAME = (
    f"[0-9](?:{_HALF})?,? ?[(\\[]?"
    "(?:[a-z]{2,4}t|[ecmp]t|msk|[a-z]{2,12}/[a-z_/]{2,40}|[a-z ]{2,40} time)"
    r"[)\]]?(?: [0-9]{4})?$"
)
_RESPELLINGS: list[tuple[str, tuple[str | int, ...]]] = [
    # 20240203T103000
    ("^([0-9]{8})[t _]?([0-9]{2})([0-9]{2})([0-9]{2})", (1, " ", 2, ":", 3, ":", 4)),
    # 2024年2月3日, and a camera's 2024:02:03
    ("^([0-9]{4}) ?[年년:] ?([0-9]{1,2}) ?[月월:] ?([0-9]{1,2})[日일 ]", (1, "-", 2, "-", 3, " ")),
    # Oracle's 03-FEB-24 10.30.00 and Db2's 2024-02-03-10.30.00
    (r"([0-9]),?[ -]([0-9]{1,2})\.([0-9]{2})\.([0-9]{2})([. ]|$)", (1, " ", 2, ":", 3, ":", 4, 5)),
    (f"(:[0-9.]{{2,15}} ?[a-z]{{0,3}}{_OFFSET})(?:{_ZONE_NOTE})", (1,)),
]


def _only_if(condition: Expression, value: Expression) -> Expression:
    return build.case([(condition, value)])


def _unless(condition: Expression, value: Expression) -> Expression:
    return build.case([(condition, build.NULL)], value)


def _is_set(value: Expression) -> Expression:
    return build.not_(build.is_null(value))


class _Clock:
    """The time of day and the offset in a text. Each attribute is null where the text has none."""

    def __init__(self, text: Expression) -> None:
        self.written = written = texts.extracted(text, f"{_BEFORE_CLOCK}({_CLOCK})", 1)
        hour = build.try_cast(texts.extracted(written, "^[0-9]+"), INTEGER)
        half = texts.extracted(written, "[ap]")
        afternoon = small(build.cast(build.is_one_of(half, "p"), INTEGER), "*", 12)
        is_on_dial = build.is_in(hour, [build.integer(each) for each in range(1, 13)])
        hour = build.case(
            [(build.is_null(half), hour), (is_on_dial, small(small(hour, "%", 12), "+", afternoon))]
        )
        zeros = build.text("00")
        minute = build.coalesce(texts.extracted(written, "^[0-9]+:([0-9]+)", 1), zeros)
        second = build.coalesce(texts.extracted(written, "^[0-9]+:[0-9]+:([0-9.,]+)", 1), zeros)
        self.time = texts.joined(times.digits(hour, 2), ":", minute, ":", texts.replaced(second, ",", "."))
        offset = texts.substituted(texts.extracted(written, "[+-][0-9:]+"), "^([+-])([0-9])(:|$)", 1, "0", 2)
        digits = texts.joined(texts.replaced(offset, ":", ""), "00")
        self.zone = build.coalesce(
            texts.joined(texts.sliced(digits, 0, 3), ":", texts.sliced(digits, 3, 2)),
            _only_if(texts.matches(written, "[tz]"), build.text("Z")),
        )


@dataclass(frozen=True)
class Options:
    """What the step `parse_date` can be told. A declared column has the defaults."""

    is_step: bool = False
    order: str | None = None
    first_year: int | None = None
    in_english: Callable[[Expression], Expression] | None = None
    """Translates a text of another language."""
    year_may_lead: bool = False
    """In that language, `24 Feb 3` can be in 2024."""


class _Reading:
    """The value of the text `ARGUMENT`, and the reason where it has none."""

    def __init__(self, type_: Type, options: Options) -> None:
        self._type, self._options = type_, options
        text = build.trim(ARGUMENT)
        text = _unless(texts.is_longer(text, _LONGEST), text)
        text = texts.lower(texts.single_spaced(options.in_english(text) if options.in_english else text))
        for pattern, template in _RESPELLINGS:
            text = texts.substituted(text, pattern, *template)
        self._text, self._clock = text, _Clock(text)

    @cached_property
    def _words(self) -> Expression:
        """The numbers and words of the date, with a hyphen before and after each."""
        # A second time of day leaves its mark in the text, and a leading minus means a year before Christ.
        text = texts.substituted(self._text, _BEFORE_CLOCK + _CLOCK, "@")
        text = texts.substituted(text, "^([^@]*)@([ ,.]|$)", 1, " ")
        text = _unless(texts.matches(self._text, "^-"), text)
        text = texts.substituted(text, "([0-9])(?:st|nd|rd|th)([ ,/-]|$)", 1, 2)
        text = texts.joined("-", texts.substituted(text, "[a-z]+", "-", 0, "-"), "-")
        text = texts.substituted(texts.replaced(text, "-sept-", "-sep-"), "-(?:at|of|on|the)-", "-")
        return texts.substituted(text, "[ ,./()-]+", "-")

    @cached_property
    def _fields(self) -> Expression:
        return build.trim(texts.substituted(self._words, _WEEKDAY, "-"), "both", "-")

    def _formats(self) -> list[TimeFormat]:
        order, first_year = self._options.order, self._options.first_year
        numeric = [_ORDERS[order]] if order else list(_ORDERS.values())
        compact = [layout.replace("-", "") for layout in numeric] if order else []
        named = ["%d-%b-%Y", "%b-%d-%Y", "%Y-%b-%d"]
        if first_year:
            usual = named if self._options.year_may_lead and not order else named[:2]
            short = [*numeric, *compact, *(named[2:] if order == "ymd" else usual)]
            named += [layout.replace("%Y", "%y") for layout in short]
        named += ["%Y-%d-%b"] if self._options.in_english else []
        layouts = [*numeric, "%Y-%m-%d", "%Y%m%d", *compact, *named]
        return [TimeFormat(layout, DATE, first_year) for layout in dict.fromkeys(layouts)]

    @cached_property
    def _days(self) -> tuple[Expression, Expression]:
        """The date in the first format that reads it, and whether another format reads it differently."""
        named = texts.extracted(self._fields, f"(?:^|-)({_LONG_MONTH})(?:-|$)", 1)
        short = texts.joined(
            texts.extracted(self._fields, "^[^a-z]*"),
            texts.sliced(named, 0, 3),
            texts.extracted(self._fields, "^[^a-z]*[a-z]+([^a-z]*)$", 1),
        )
        return times.readings(build.coalesce(short, self._fields), self._formats())

    @cached_property
    def _has_wrong_weekday(self) -> Expression:
        named = texts.sliced(texts.extracted(self._words, _WEEKDAY, 1), 0, 3)
        actual = texts.lower(times.formatted(_only_if(_is_set(named), self._days[0]), "%a"))
        return build.compare("<>", actual, named)

    @cached_property
    def _day(self) -> Expression:
        day, is_ambiguous = self._days
        return _unless(build.any_of(is_ambiguous, self._has_wrong_weekday), day)

    @cached_property
    def _local(self) -> Expression:
        """The date and time of day in ISO 8601, without the zone."""
        return texts.joined(_only_if(_is_set(self._clock.written), self._day), "T", self._clock.time)

    @cached_property
    def _value(self) -> Expression:
        clock = self._clock
        if self._type == TIMESTAMPTZ:
            return build.try_cast(texts.joined(self._local, clock.zone), TIMESTAMPTZ)
        timed = build.try_cast(_only_if(build.is_null(clock.zone), self._local), self._type)
        return build.case([(build.is_null(clock.written), self._day)], timed)

    def _set(self, option: str) -> str:
        if self._options.is_step:
            return f'set "{option}"'
        return f'read it as text, with the step parse_date and its "{option}"'

    def _use(self, type_: Type) -> str:
        return f'set "to: {type_}"' if self._options.is_step else f"use the type {type_}"

    def _date_faults(self) -> list[tuple[Expression, str]]:
        """Why a text has no date."""
        options, invalid = self._options, f"not a valid {self._type}"
        field = f"(?:[0-9]{{1,2}}|{_LONG_MONTH}|{_SHORT_MONTH})"
        shapes = {}
        if not options.first_year:
            shapes[f"^{field}-{field}-[0-9]{{2}}$"] = (
                f"the year may have only two digits; if so, {self._set('first_year')}"
            )
        shapes[f"^(?:{field}-{field}-[0-9]{{4}}|[0-9]{{4}}-{field}-{field})$"] = (
            f"{invalid}: there is no such day" + (f" in the order {options.order}" if options.order else "")
        )
        shapes[f"^(?:{field}-[0-9]{{1,4}}|[0-9]{{1,4}}-{field}|[0-9]{{4}})$"] = (
            f"{invalid}: it lacks a day, a month or a year"
        )
        word = "[^0-9:+@-]{3,30}"
        day, year = "[0-9]{1,2}", "[0-9]{4}"
        shapes[f"^(?:{day}-{word}-{year}|{word}-{day}-{year}|{year}-{word}-{day})$"] = (
            f"{invalid}: the month's name is not one of the language"
            if options.in_english
            else f"{invalid}: the month's name is not English; {self._set('language')}"
        )
        has_time = _is_set(self._clock.written)
        return [
            (
                build.all_of(has_time, texts.matches(self._text, _ZONE_NAME)),
                "has a time zone's name, which can mean several offsets; replace it with one such as -05:00",
            ),
            (build.all_of(has_time, build.is_one_of(self._fields, "")), "has a time of day, but no date"),
            *((texts.matches(self._fields, shape), reason) for shape, reason in shapes.items()),
        ]

    def _time_faults(self) -> list[tuple[Expression, str]]:
        """Why a text that has a date has no value."""
        clock, has_zone = self._clock, _is_set(self._clock.zone)
        faults = [
            (
                texts.matches(clock.time, r"\.[0-9]{6}0{0,5}[1-9]"),
                "has more than the six places of a second that a timestamp holds",
            ),
            (
                build.all_of(_is_set(clock.written), build.is_null(build.try_cast(self._local, TIMESTAMP))),
                f"not a valid {self._type}: there is no such time of day",
            ),
        ]
        if self._type == TIMESTAMPTZ:
            return [*faults, (build.not_(has_zone), f"has no time zone; {self._use(TIMESTAMP)}")]
        faults.append((has_zone, f"has a time zone; {self._use(TIMESTAMPTZ)}"))
        if self._type == DATE:
            faults.append((_is_set(clock.written), f"has a time of day; {self._use(TIMESTAMP)}"))
        return faults

    @cached_property
    def value_or_failure(self) -> Expression:
        day, is_ambiguous = self._days
        invalid = fail(f"not a valid {self._type}", self._type)
        ambiguous = "ambiguous: its day, month and year can be read in more than one order"
        failure = build.case(
            [
                (build.is_blank(ARGUMENT), build.NULL),
                (is_ambiguous, fail(f"{ambiguous}; {self._set('order')}", TEXT)),
                (self._has_wrong_weekday, fail("the weekday is not that of the date", TEXT)),
                (build.is_null(day), build.refusing(invalid, *self._date_faults())),
            ],
            build.refusing(invalid, *self._time_faults()),
        )
        return build.coalesce(self._value, failure)


_reading = cache(_Reading)


def read(text: Expression, type_: Type, options: Options | None = None) -> Expression:
    """Reads text as a date, a timestamp or a timestamptz. Blank text gives null.

    Only the cells that are not in ISO 8601 take the longer way.
    """
    reading = _Reading(type_, options) if options else _reading(type_, Options())
    iso = build.try_cast(text, type_)
    return build.coalesce(iso, applied(reading.value_or_failure, _only_if(build.is_null(iso), text)))
