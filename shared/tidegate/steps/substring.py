from pydantic import Field

from tidegate.expressions import texts
from tidegate.expressions.tree import Expression
from tidegate.schema.errors import Invalid
from tidegate.steps.base import Example, Table
from tidegate.steps.scope import Scope
from tidegate.steps.shapes import OneColumnStep


class Substring(OneColumnStep):
    """Takes a part of a text by position.

    A text that is too short gives as much as it has.
    """

    keyword = "substring"

    start: int = Field(1, ge=-(10**9), le=10**9)
    """The place of the first character from 1, or from the end if negative."""
    length: int | None = Field(None, ge=1, le=10**9)
    """How many characters. The default is all the rest."""

    def result(self, text: Expression, scope: Scope) -> Expression:
        if self.start == 0:
            raise Invalid("places count from 1", "start")
        size = [] if self.length is None else [self.length]
        if self.start > 0:
            return texts.sliced(text, self.start - 1, *size)
        return texts.sliced(texts.last(text, -self.start), 0, *size)

    examples = [
        Example(
            "From the start",
            {"column": "zip", "length": 5},
            Table({"zip": "text"}, [{"zip": "02134-1001"}, {"zip": "021"}]),
            gives=[{"zip": "02134"}, {"zip": "021"}],
        ),
        Example(
            "From the end",
            {"column": "code", "start": -2, "into": "year"},
            Table({"code": "text"}, [{"code": "INV-0042-24"}]),
            gives=[{"code": "INV-0042-24", "year": "24"}],
        ),
    ]
