from typing import Literal

from pydantic import Field

from tidegate.expressions import build, texts, times
from tidegate.expressions.arithmetic import small
from tidegate.expressions.time_formats import MONTHS, TimeFormat
from tidegate.expressions.tree import Expression
from tidegate.schema.types import DATE, INTEGER, TIMESTAMP, Type
from tidegate.steps.base import Example, Table
from tidegate.steps.scope import Scope
from tidegate.steps.shapes import OneColumnStep

_WEEKDAYS = "|".join([*times.WEEKDAYS, "tues", "thurs", "thur", *(name[:3] for name in times.WEEKDAYS)])
_WEEKDAY = rf"^(?:{_WEEKDAYS})\.?,? "
_HALF = r" ?[ap]\.?m\.?"
_CLOCK = (
    rf"(?:t|,? (?:at )?)([0-9]{{1,2}}(?::[0-9:.]{{2,15}}(?:{_HALF})?|{_HALF}))"
    "(?: ?(z|utc|gmt|[+-][0-9]{2}(?::?[0-9]{2})?))?$"
)
_SHORT_MONTH = f"(?:{'|'.join(name[:3] for name in MONTHS)})"
_ORDERS = {"dmy": "%d-%m-%Y", "mdy": "%m-%d-%Y", "ymd": "%Y-%m-%d"}
_LONGEST = 100

_NO_CENTURY = 'the year may have only two digits; if so, set "first_year"'
_AMBIGUOUS = 'ambiguous: its day, month and year can be read in more than one order; set "order"'


def _fields(text: Expression) -> Expression:
    """The day, month and year as they come, with a hyphen between them."""
    text = texts.substituted(text, "([0-9])(?:st|nd|rd|th)(?: of)?([ ,/-]|$)", 1, 2)
    text = texts.substituted(text, "[a-z]+", "-", 0, "-")
    return build.trim(
        texts.substituted(texts.replaced(text, "-sept-", "-sep-"), "[ ,./-]+", "-"), "both", "-"
    )


def _time_of_day(clock: Expression) -> Expression:
    """In ISO 8601, or null if the hour does not go with am or pm."""
    hour = build.try_cast(texts.extracted(clock, "^[0-9]+"), INTEGER)
    half = texts.extracted(clock, "[ap]")
    offset = small(build.cast(build.is_one_of(half, "p"), INTEGER), "*", 12)
    is_on_dial = build.is_in(hour, [build.integer(each) for each in range(1, 13)])
    hour = build.case([(build.is_null(half), hour), (is_on_dial, small(small(hour, "%", 12), "+", offset))])
    rest = build.coalesce(texts.extracted(clock, ":[0-9:.]+"), build.text(":00"))
    return texts.joined(times.digits(hour, 2), rest)


class ParseDate(OneColumnStep):
    """Reads dates and times as people write them.

    It takes a day, a month and a year with spaces, commas, points, slashes or hyphens between them, or eight
    digits. Months and weekdays may be named in English, and a day may be `3rd`. A time such as `17:05:30.5`
    or `5 pm` may follow, and then `Z`, `UTC`, `GMT` or an offset. Blank text becomes null.

    Nothing is guessed or dropped. These are failures: `01/02/2024` without `order`, a year of two digits
    without `first_year`, a missing day or year, a weekday that is not the date's, and a time or zone that the
    type cannot hold. For other layouts, use `convert`.
    """

    keyword = "parse_date"
    kinds = ("text", "integer")

    to: Literal["date", "timestamp", "timestamptz"] = "date"
    """The new type. A `timestamptz` needs a zone in each cell."""
    order: Literal["dmy", "mdy", "ymd"] | None = None
    """Of day, month and year, where all are numbers. `2024-03-01` is read whatever the order."""
    first_year: int | None = Field(None, ge=1, le=9900)
    """The earliest year that two digits can mean: with 1950, `49` is 2049 and `50` is 1950."""

    def result(self, text: Expression, scope: Scope) -> Expression:
        short = build.case([(texts.is_longer(build.trim(text), _LONGEST), build.NULL)], text)
        if self.to == "date":  # Most cells need no more than this.
            plain = Expression("parse_time", DATE, (text,), TimeFormat("%Y-%m-%d", DATE))
            value = build.coalesce(plain, self._value(build.case([(build.is_null(plain), short)])))
        else:
            value = self._value(short)
        return build.or_fail(
            value, f"not a valid {self.to} with a day, a month and a year", build.is_blank(text)
        )

    def _formats(self) -> list[TimeFormat]:
        numeric = [_ORDERS[self.order]] if self.order else list(_ORDERS.values())
        compact = [layout.replace("-", "") for layout in numeric] if self.order else []
        layouts = [*numeric, "%Y-%m-%d", "%Y%m%d", *compact]
        named = ["%d-%b-%Y", "%b-%d-%Y", "%Y-%b-%d"]
        if self.first_year:
            short = [*numeric, *compact, *(named[2:] if self.order == "ymd" else named[:2])]
            named += (layout.replace("%Y", "%y") for layout in short)
        layouts += [*named, *(layout.replace("%b", "%B") for layout in named)]
        return [TimeFormat(layout, DATE, self.first_year) for layout in dict.fromkeys(layouts)]

    def _day(self, text: Expression) -> Expression:
        fields = _fields(texts.substituted(text, f"{_WEEKDAY}|{_CLOCK}"))
        day = times.reading(fields, self._formats(), _AMBIGUOUS)
        named = texts.sliced(texts.extracted(text, _WEEKDAY), 0, 3)
        actual = texts.lower(times.formatted(build.case([(build.is_null(named), build.NULL)], day), "%a"))
        refusals = [(build.compare("<>", actual, named), "the weekday is not that of the date")]
        if not self.first_year:
            field = f"(?:[0-9]{{1,2}}|{_SHORT_MONTH}[a-z]*)"
            unread = build.case([(build.is_null(day), fields)])
            refusals.append((texts.matches(unread, f"^{field}-{field}-[0-9]{{2}}$"), _NO_CENTURY))
        return build.refusing(day, *refusals)

    def _value(self, text: Expression) -> Expression:
        text = texts.lower(texts.single_spaced(text))
        day, clock = self._day(text), texts.extracted(text, _CLOCK, 1)
        timed = build.case([(build.is_null(clock), build.NULL)], text)
        zone = texts.substituted(texts.extracted(timed, _CLOCK, 2), "[a-z]+", "Z")
        spelt = texts.joined(build.case([(build.is_null(clock), build.NULL)], day), " ", _time_of_day(clock))
        local, is_read = build.try_cast(spelt, TIMESTAMP), build.not_(build.is_null(day))
        if self.to == "timestamptz":
            value = build.try_cast(texts.joined(spelt, zone), Type(self.to))
            return build.refusing(value, (build.all_of(is_read, build.is_null(zone)), "has no time zone"))
        has_zone = build.all_of(is_read, build.not_(build.is_null(zone)))
        refusals = [(has_zone, 'has a time zone; set "to: timestamptz"')]
        if self.to == "timestamp":
            return build.refusing(build.case([(build.is_null(clock), day)], local), *refusals)
        refusals.append((build.compare("<>", day, local), 'has a time of day; set "to: timestamp"'))
        return build.refusing(
            build.case([(build.is_null(clock), day)], build.try_cast(local, DATE)), *refusals
        )

    examples = [
        Example(
            "Mixed layouts",
            {"column": "joined"},
            Table(
                {"joined": "text"},
                [
                    {"joined": "Sunday, March 3rd, 2024"},
                    {"joined": "31.01.2024"},
                    {"joined": "01/02/2024"},
                    {"joined": "March 2024"},
                ],
            ),
            gives=[{"joined": "2024-03-03"}, {"joined": "2024-01-31"}],
            rejects={
                2: f"joined: {_AMBIGUOUS}",
                3: "joined: not a valid date with a day, a month and a year",
            },
        ),
        Example(
            "A known order, short years and times",
            {"column": "seen", "to": "timestamp", "order": "mdy", "first_year": 1950},
            Table({"seen": "text"}, [{"seen": "1/2/24 5:30 PM"}, {"seen": "03-Feb-99"}]),
            gives=[{"seen": "2024-01-02T17:30:00"}, {"seen": "1999-02-03T00:00:00"}],
        ),
    ]
