from collections.abc import Sequence

from tidegate.schema.problems import at
from tidegate.steps import operations
from tidegate.steps.base import ColumnList, Example, Step, Table
from tidegate.steps.scope import Scope


class Distinct(Step):
    """Keeps the first of the rows that are alike.

    The others count as filtered. Values are compared exactly, and two nulls are alike. To choose which row
    stays, `sort` first. To merge rows, and leave those without a key apart, use `consolidate`.

    A run [spills to disk](limits.md#steps-over-a-whole-dataset) when the rows do not fit in memory.
    """

    keyword = "distinct"

    columns: ColumnList | None = None
    """The columns to compare. The default is the whole row, with its undeclared columns."""

    def operations(self, scope: Scope) -> Sequence[operations.Operation]:
        with at("columns"):
            return [operations.Distinct(tuple(scope.whole(self.columns)) if self.columns else None)]

    examples = [
        Example(
            "One row for each address",
            {"columns": ["email"]},
            Table(
                {"id": "integer", "email": "text"},
                [
                    {"id": 1, "email": "a@example.org"},
                    {"id": 2, "email": "b@example.org"},
                    {"id": 3, "email": "a@example.org"},
                ],
            ),
            gives=[{"id": 1, "email": "a@example.org"}, {"id": 2, "email": "b@example.org"}],
        )
    ]
