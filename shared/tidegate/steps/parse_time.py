from tidegate.expressions import build, texts, times
from tidegate.expressions.arithmetic import small
from tidegate.expressions.tree import Expression
from tidegate.schema.types import INTEGER
from tidegate.steps.base import Example, Table
from tidegate.steps.scope import Scope
from tidegate.steps.shapes import OneColumnStep

_SECONDS = r"(?::[0-5][0-9](?:\.[0-9]{1,9})?)?"
WITH_AM_OR_PM = rf"(?:0?[1-9]|1[0-2])(?::[0-5][0-9]{_SECONDS}|\.[0-5][0-9])? ?[ap]\.? ?m\.?"
ON_24_HOURS = f"(?:[01]?[0-9]|2[0-3])[:h][0-5][0-9]{_SECONDS}"
_NO_TIME = "not a time of day alone"


class ParseTime(OneColumnStep):
    """Reads times of day as people write them, and gives text such as `17:05:00`, which sorts by time.

    It takes `17:05`, `17h05`, `5:05:30.5 PM`, `5.05 p.m.` and `5pm`. A time without `am` or `pm` is on the
    24-hour clock. A lone number, and a time with a date or a zone, is a failure. Blank text becomes null.
    """

    keyword = "parse_time"

    def result(self, text: Expression, scope: Scope) -> Expression:
        clock = texts.extracted(
            texts.lower(texts.single_spaced(text)), f"^(?:{WITH_AM_OR_PM}|{ON_24_HOURS})$"
        )
        hour = build.try_cast(texts.extracted(clock, "^[0-9]+"), INTEGER)
        half = texts.extracted(clock, "[ap]")
        offset = small(build.cast(build.is_one_of(half, "p"), INTEGER), "*", 12)
        hour = build.case([(build.is_null(half), hour)], small(small(hour, "%", 12), "+", offset))
        minutes, seconds = (
            build.coalesce(texts.extracted(clock, pattern, 1), build.text("00"))
            for pattern in ("^[0-9]+[:h.]([0-9]{2})", "^[0-9]+[:h][0-9]{2}:([0-9.]+)")
        )
        time = texts.joined(times.digits(hour, 2), ":", minutes, ":", seconds)
        return build.or_fail(time, _NO_TIME, build.is_blank(text))

    examples = [
        Example(
            "Both clocks",
            {"column": "opens"},
            Table(
                {"opens": "text"},
                [
                    {"opens": "7:10 a.m."},
                    {"opens": "12 AM"},
                    {"opens": "12.30pm"},
                    {"opens": "17:05:30.5"},
                    {"opens": "13:00 pm"},
                ],
            ),
            gives=[
                {"opens": "07:10:00"},
                {"opens": "00:00:00"},
                {"opens": "12:30:00"},
                {"opens": "17:05:30.5"},
            ],
            rejects={4: f"opens: {_NO_TIME}"},
        ),
    ]
