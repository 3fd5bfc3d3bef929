from collections.abc import Mapping
from typing import Literal

from tidegate.expressions.functions import call
from tidegate.expressions.tree import Expression
from tidegate.steps.base import CellStep, ColumnList, Example, Table
from tidegate.steps.scope import Scope, at


class ChangeCase(CellStep):
    """Puts text in upper or lower case.

    It follows Unicode's rules, whatever the machine's language.
    """

    keyword = "change_case"

    columns: ColumnList
    """The text columns to change."""
    to: Literal["upper", "lower"]
    """The case."""

    def cells(self, scope: Scope) -> Mapping[str, Expression]:
        with at("columns"):
            columns = scope.columns(self.columns, "text")
        return {name: call(self.to, [value]) for name, value in columns.items()}

    examples = [
        Example(
            "Upper case",
            {"columns": ["street"], "to": "upper"},
            Table({"street": "text"}, [{"street": "Große Straße"}, {"street": None}]),
            gives=[{"street": "GROSSE STRASSE"}, {"street": None}],
        ),
        Example(
            "Lower case",
            {"columns": ["email"], "to": "lower"},
            Table({"email": "text"}, [{"email": "Ada@Example.ORG"}]),
            gives=[{"email": "ada@example.org"}],
        ),
    ]
