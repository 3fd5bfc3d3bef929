from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from tidegate.expressions import build, texts
from tidegate.expressions.arithmetic import small
from tidegate.expressions.tree import Expression
from tidegate.schema.problems import at
from tidegate.steps.base import CellStep, Example, Table
from tidegate.steps.scope import Scope
from tidegate.steps.shapes import targets


class Split(CellStep):
    """Splits text at a separator into columns.

    A column for which the text has no part is null.
    """

    keyword = "split"

    column: str
    """The text column to split."""
    separator: str = Field(min_length=1)
    """Plain text. To split by a pattern, use `extract`."""
    into: list[str] = Field(min_length=1, max_length=100)
    """A new column for each part, in order. One of them may be `column` itself."""
    rest: Literal["keep", "drop", "error"] = "keep"
    """Further parts: `keep` them in the last column, `drop` them, or take them for an `error`."""
    trim: bool = False
    """Removes white space around each part."""

    def cells(self, scope: Scope) -> Mapping[str, Expression]:
        with at("column"):
            text = scope.column(self.column, "text")
        with at("into"):
            names = targets(scope, self.into, text)
        size = len(self.separator)
        in_separators = small(texts.length(text), "-", texts.length(texts.replaced(text, self.separator, "")))

        def has_part(index: int) -> Expression:
            return build.compare(">=", in_separators, build.integer(index * size))

        parts = [texts.part(text, self.separator, position) for position in range(1, len(names) + 1)]
        if self.rest == "keep":
            before = texts.length(texts.joined("", *parts[:-1]))
            parts[-1] = texts.sliced(text, small(before, "+", (len(names) - 1) * size))
        if self.rest == "error":
            too_many = (has_part(len(names)), "more parts than columns")
            parts = [build.refusing(part, too_many) for part in parts]
        parts = [build.trim(part) if self.trim else part for part in parts]
        parts[1:] = (build.case([(has_part(index), part)]) for index, part in enumerate(parts[1:], 1))
        return dict(zip(names, parts, strict=True))

    examples = [
        Example(
            "The last column keeps the rest",
            {"column": "place", "separator": ",", "into": ["city", "region"], "trim": True},
            Table({"place": "text"}, [{"place": "Bend, OR, USA"}, {"place": "Monaco"}]),
            gives=[
                {"place": "Bend, OR, USA", "city": "Bend", "region": "OR, USA"},
                {"place": "Monaco", "city": "Monaco", "region": None},
            ],
        ),
        Example(
            "No more parts than columns",
            {"column": "code", "separator": "::", "into": ["code", "variant"], "rest": "error"},
            Table({"code": "text"}, [{"code": "A::1"}, {"code": "A::1::x"}]),
            gives=[{"code": "A", "variant": "1"}],
            rejects={1: "code: more parts than columns"},
        ),
    ]
