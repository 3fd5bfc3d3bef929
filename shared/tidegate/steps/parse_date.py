from functools import partial
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from tidegate.expressions import build, written_times
from tidegate.expressions.tree import Expression
from tidegate.schema.types import TEXT, Type
from tidegate.steps import libraries
from tidegate.steps.base import Example, Table
from tidegate.steps.date_languages import OTHER_CALENDAR, TWO_MONTHS, in_english, language_of
from tidegate.steps.scope import Scope
from tidegate.steps.shapes import OneColumnStep


def _known(code: str) -> str:
    language_of(code)
    return code


def _translated(code: str, text: Expression) -> Expression:
    answer = Expression("function", TEXT, (text,), partial(in_english, code))
    reasons = (OTHER_CALENDAR, TWO_MONTHS)
    return build.refusing(
        answer, *((build.is_one_of(answer, libraries.refusal(each)), each) for each in reasons)
    )


class ParseDate(OneColumnStep):
    """Reads dates and times as people write them.

    It reads all that a [declared date](pipelines.md#dates-and-times) does, and its options settle what that
    leaves open: the order of day and month, the century, and the language. Blank text becomes null.

    Nothing is guessed or dropped. These are failures: `01/02/2024` without `order`, a year of two digits
    without `first_year`, a missing day or year, a weekday that is not the date's, a zone's name such as
    `EST`, and a time or zone that the type cannot hold. For other layouts, use `convert`.
    """

    keyword = "parse_date"
    kinds = ("text", "integer")

    to: Literal["date", "timestamp", "timestamptz"] = "date"
    """The new type. A `timestamptz` needs a zone in each cell."""
    order: Literal["dmy", "mdy", "ymd"] | None = None
    """Of day, month and year, where all are numbers. `2024-03-01` is read whatever the order."""
    first_year: int | None = Field(None, ge=1, le=9900)
    """The earliest year that two digits can mean: with 1950, `49` is 2049 and `50` is 1950."""
    language: Annotated[str, Field(max_length=20), AfterValidator(_known)] | None = None
    """Of the months' and weekdays' names, beside English, such as `fr` or `pt-BR`. It sets no `order`."""

    def result(self, text: Expression, scope: Scope) -> Expression:
        options = written_times.Options(
            is_step=True,
            order=self.order,
            first_year=self.first_year,
            in_english=partial(_translated, self.language) if self.language else None,
            year_may_lead=bool(self.language and language_of(self.language).year_may_lead),
        )
        return written_times.read(text, Type(self.to), options)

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
                2: "joined: ambiguous: its day, month and year can be read in more than one order; "
                'set "order"',
                3: "joined: not a valid date: it lacks a day, a month or a year",
            },
        ),
        Example(
            "A known order, short years and times",
            {"column": "seen", "to": "timestamp", "order": "mdy", "first_year": 1950},
            Table({"seen": "text"}, [{"seen": "1/2/24 5:30 PM"}, {"seen": "03-Feb-99"}]),
            gives=[{"seen": "2024-01-02T17:30:00"}, {"seen": "1999-02-03T00:00:00"}],
        ),
        Example(
            "Another language",
            {"column": "born", "language": "fr"},
            Table({"born": "text"}, [{"born": "9 juillet 2021"}, {"born": "jeudi 1er févr. 2024"}]),
            gives=[{"born": "2021-07-09"}, {"born": "2024-02-01"}],
        ),
    ]
