from tidegate.expressions import build, times
from tidegate.expressions.functions.function import Function
from tidegate.expressions.time_formats import TimeFormat
from tidegate.expressions.tree import Expression
from tidegate.schema.types import DATE, TIMESTAMP, TIMESTAMPTZ, Type


def _read(text: Expression, layout: str, type_: Type) -> Expression:
    reading = Expression("parse_time", type_, (build.trim(text),), TimeFormat(layout, type_))
    return build.or_fail(reading, f"not a valid {type_} in that format", build.is_blank(text))


ALL = [
    Function("year(time)", "The year.", lambda time: times.part(time, "year")),
    Function("quarter(time)", "The quarter, from 1 to 4.", times.quarter),
    Function("month(time)", "The month, from 1 to 12.", lambda time: times.part(time, "month")),
    Function("week(time)", "The week of ISO 8601, from 1 to 53.", times.week, ["weekofyear"]),
    Function("day(time)", "The day of the month.", lambda time: times.part(time, "day")),
    Function("dayofyear(time)", "The day of the year, from 1.", times.day_of_year),
    Function(
        "isodow(time)", "The day of the week: 1 is Monday and 7 Sunday.", times.weekday, ["dayofweekiso"]
    ),
    Function("hour(time)", "The hour, from 0 to 23.", lambda time: times.clock(time, "hour")),
    Function("minute(time)", "The minute.", lambda time: times.clock(time, "minute")),
    Function("second(time)", "The second, without its fraction.", lambda time: times.clock(time, "second")),
    Function("date(time)", "The date without the time of day.", lambda time: times.part(time, "date")),
    Function("last_day(time)", "The last date of the month.", times.last_day),
    Function("make_date(year, month, day)", "That date. One that does not exist is a failure.", times.made),
    Function(
        "date_trunc('unit', time)",
        "The start of the unit that holds the time. A week starts on Monday.",
        lambda unit, time: times.truncated(times.unit_named(unit), time),
    ),
    Function(
        "dateadd('unit', count, time)",
        "That many units later. A day that the new month lacks becomes its last. Hours, minutes or seconds "
        "make a date a timestamp.",
        lambda unit, count, time: times.added(times.unit_named(unit), count, time),
    ),
    Function(
        "datediff('unit', since, until)",
        "How many starts of the unit are crossed: from 31 December to 1 January is 1 year.",
        lambda unit, since, until: times.difference(times.unit_named(unit), since, until),
        ["date_diff"],
    ),
    Function(
        "years_between(since, until)", "Whole years between the dates, as an age counts.", times.years_between
    ),
    Function(
        "to_date(text, 'format')",
        "Reads a date in a format of the step `convert`. Blank text gives null, and other text is a failure.",
        lambda text, layout: _read(text, layout, DATE),
    ),
    Function(
        "to_timestamp(text, 'format')",
        "The same for a timestamp, or with `%z` a timestamptz.",
        lambda text, layout: _read(text, layout, TIMESTAMPTZ if "%z" in layout else TIMESTAMP),
    ),
    Function(
        "strftime(time, 'format')",
        "Writes the time in such a format, which may also have `%a` (Mon) and `%A` (Monday), but no `%z`.",
        times.formatted,
        ["to_char"],
    ),
]
