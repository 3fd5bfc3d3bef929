from typing import Literal

from pydantic import Field

from tidegate.expressions import build, texts
from tidegate.expressions.tree import Expression
from tidegate.steps.base import Example, Table
from tidegate.steps.shapes import EachColumnStep


class Pad(EachColumnStep):
    """Fills text up to a length.

    Longer text is never cut, and blank text stays as it is. An integer column becomes text. Zeros go after a
    leading sign.
    """

    keyword = "pad"
    kinds = ("text", "integer")

    length: int = Field(ge=1, le=texts.MAX_PADDED)
    """The least number of characters."""
    fill: str = Field(" ", alias="with", min_length=1, max_length=1)
    """The character to add."""
    side: Literal["left", "right"] = "left"
    """Where to add it."""

    def changed(self, text: Expression) -> Expression:
        branches = [(build.is_blank(text), text)]
        if (self.fill, self.side) == ("0", "left"):
            digits = texts.padded(texts.sliced(text, 1), self.length - 1, "0", "left")
            branches.append(
                (texts.matches(text, "^[+-][.,]?[0-9]"), texts.joined(texts.sliced(text, 0, 1), digits))
            )
        return build.case(branches, texts.padded(text, self.length, self.fill, self.side))

    examples = [
        Example(
            "Leading zeros",
            {"columns": ["id"], "length": 4, "with": "0"},
            Table({"id": "text"}, [{"id": "42"}, {"id": "-7"}, {"id": "123456"}, {"id": ""}]),
            gives=[{"id": "0042"}, {"id": "-007"}, {"id": "123456"}, {"id": ""}],
        ),
    ]
