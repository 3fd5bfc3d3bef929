from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import Field

from tidegate.expressions import build, times
from tidegate.expressions.time_formats import TimeFormat
from tidegate.expressions.tree import Expression
from tidegate.schema.errors import Invalid
from tidegate.schema.problems import Problems, at
from tidegate.schema.types import TEXT, Type, parse_type
from tidegate.spec.pipeline import TypeName
from tidegate.steps.base import CellStep, Example, Table
from tidegate.steps.scope import Scope


class Convert(CellStep):
    """Changes a column's type, without rounding, cutting or guessing.

    Text is read as a declared column's is, but dates and times only in ISO 8601 or by `formats`. For any
    spelling, use `parse_date`. Blank text becomes null. If two formats read one cell as different dates, that
    is a failure: their order never decides.

    A format is made of `%Y` (four digits), `%y` (two), `%m`, `%d`, `%b` (Jan) and `%B` (January) in English
    and any case, `%H`, `%I` with `%p` (AM, PM), `%M`, `%S`, `%f` (up to six places), `%z` (Z, +02:00, +0200)
    and `%%`. Other characters stand for themselves. A month, day or hour may lack its leading zero unless it
    touches other digits.
    """

    keyword = "convert"

    column: str
    """The column to convert."""
    to: TypeName
    """The new type."""
    formats: list[Annotated[str, Field(max_length=100)]] | None = Field(None, min_length=1, max_length=32)
    """The layouts that dates or timestamps are written in. The default is ISO 8601."""
    first_year: int | None = Field(None, ge=1, le=9900)
    """The earliest year that `%y` can mean: with 1950, `49` is 2049 and `50` is 1950."""

    @classmethod
    def might_set(cls, options: Mapping[str, Any], scope: Scope) -> Iterable[object]:
        name = options.get("column")
        return [name] if isinstance(name, str) and scope.schema.find(name) else []

    def cells(self, scope: Scope) -> Mapping[str, Expression]:
        type_ = parse_type(self.to)
        with at("column"):
            value = scope.column(self.column)
        if self.formats is None:
            with at("to"):
                return {value.option: build.cast(value, type_)}
        if value.type != TEXT or type_.kind not in build.TIMES:
            raise Invalid("formats are for turning text into a date, timestamp or timestamptz", "formats")
        return {value.option: self._by_formats(build.trim(value), type_)}

    def _by_formats(self, text: Expression, type_: Type) -> Expression:
        problems, formats = Problems(), []
        for index, layout in enumerate(self.formats or ()):
            with problems.at("formats", index):
                formats.append(TimeFormat(layout, type_, self.first_year))
        problems.raise_any()
        reading, differs = times.readings(text, formats)
        reading = build.refusing(reading, (differs, "ambiguous: the formats read it in different ways"))
        blank = build.coalesce(build.compare("=", text, build.text("")), build.TRUE)
        return build.or_fail(reading, f"not a valid {type_} in any of the formats", blank)

    examples = [
        Example(
            "Numbers are never rounded",
            {"column": "count", "to": "integer"},
            Table({"count": "text"}, [{"count": " 12 "}, {"count": "1.9"}, {"count": ""}]),
            gives=[{"count": 12}, {"count": None}],
            rejects={1: "count: not a valid integer"},
        ),
        Example(
            "Dates in several layouts",
            {"column": "joined", "to": "date", "formats": ["%d %b %Y", "%d/%m/%Y", "%m/%d/%Y"]},
            Table(
                {"joined": "text"},
                [{"joined": "3 FEB 2024"}, {"joined": "31/01/2024"}, {"joined": "02/03/2024"}],
            ),
            gives=[{"joined": "2024-02-03"}, {"joined": "2024-01-31"}],
            rejects={2: "joined: ambiguous: the formats read it in different ways"},
        ),
    ]
