from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from tidegate.schema.problems import Problems
from tidegate.spec.model import Model
from tidegate.steps import operations
from tidegate.steps.base import Example, Step, Table
from tidegate.steps.scope import Scope


class SortColumn(Model):
    column: str
    descending: bool | None = None
    nulls: Literal["first", "last"] | None = None


def _spelt_out(value: object) -> object:
    keys = value if isinstance(value, list) else [value]
    return [key if isinstance(key, dict) else {"column": key} for key in keys]


SortColumns = Annotated[
    list[SortColumn], BeforeValidator(_spelt_out, json_schema_input_type=list[SortColumn | str] | str)
]


class Sort(Step):
    """Orders the rows.

    Rows that tie keep their order. Text is ordered by Unicode code point, whatever the language: `Z` comes
    before `a`, `a` before `Ä`, and `10` before `9`. False comes before true.

    A run [spills to disk](limits.md#steps-over-a-whole-dataset) when the rows do not fit in memory.
    """

    keyword = "sort"

    by: SortColumns = Field(min_length=1)
    """The columns that decide, in turn. One can be `{column: total, descending: true, nulls: first}`."""
    descending: bool = False
    """Puts the greatest first, in each column that does not say."""
    nulls: Literal["first", "last"] = "last"
    """Where nulls go in either direction, in each column that does not say."""

    def operations(self, scope: Scope) -> Sequence[operations.Operation]:
        problems, keys = Problems(), []
        for index, key in enumerate(self.by):
            with problems.at("by", index):
                descending = self.descending if key.descending is None else key.descending
                nulls_last = (key.nulls or self.nulls) == "last"
                keys.append(operations.SortKey(scope.column(key.column).option, descending, nulls_last))
        problems.raise_any()
        return [operations.Sort(tuple(keys))]

    examples = [
        Example(
            "By city, and the greatest total first",
            {"by": ["city", {"column": "total", "descending": True}]},
            Table(
                {"city": "text", "total": "integer"},
                [
                    {"city": None, "total": 9},
                    {"city": "Oslo", "total": None},
                    {"city": "Oslo", "total": 2},
                    {"city": "Oslo", "total": 7},
                    {"city": "Lima", "total": 1},
                ],
            ),
            gives=[
                {"city": "Lima", "total": 1},
                {"city": "Oslo", "total": 7},
                {"city": "Oslo", "total": 2},
                {"city": "Oslo", "total": None},
                {"city": None, "total": 9},
            ],
        )
    ]
