from pydantic import Field

from tidegate.expressions import build, texts
from tidegate.expressions.tree import Expression
from tidegate.schema.cells import BOOLEANS, WHITESPACE
from tidegate.schema.errors import Invalid
from tidegate.schema.names import quoted
from tidegate.steps.base import CellList, Example, Table
from tidegate.steps.scope import Scope
from tidegate.steps.shapes import OneColumnStep

_USUAL = {**BOOLEANS, "on": True, "off": False}


class ParseBoolean(OneColumnStep):
    """Reads yes and no as people write them.

    It knows `true`, `t`, `yes`, `y`, `on` and `1`, and `false`, `f`, `no`, `n`, `off` and `0`, in any case.
    Blank text becomes null, and any other is a failure.
    """

    keyword = "parse_boolean"
    kinds = ("text", "integer")

    true_values: CellList = Field([], max_length=1000)
    """More words for true. They win over the usual ones."""
    false_values: CellList = Field([], max_length=1000)
    """More words for false. With `""` among them, blank text is false."""

    def result(self, text: Expression, scope: Scope) -> Expression:
        yes, no = (
            {word.strip(WHITESPACE).lower(): value for word in words}
            for words, value in ((self.true_values, True), (self.false_values, False))
        )
        if both := sorted(yes.keys() & no.keys()):
            raise Invalid(f"{quoted(both[0])} is among the true values too", "false_values")
        meanings, word = _USUAL | yes | no, texts.lower(build.trim(text))
        value = build.case(
            [
                (
                    build.is_one_of(word, *(each for each in meanings if meanings[each] is result.option)),
                    result,
                )
                for result in (build.TRUE, build.FALSE)
            ]
        )
        return build.or_fail(value, "not a word for true or false", build.is_blank(text))

    examples = [
        Example(
            "With German words",
            {"column": "active", "true_values": ["ja"], "false_values": ["nein"]},
            Table(
                {"active": "text"}, [{"active": " Ja"}, {"active": "OFF"}, {"active": ""}, {"active": "?"}]
            ),
            gives=[{"active": True}, {"active": False}, {"active": None}],
            rejects={3: "active: not a word for true or false"},
        ),
    ]
