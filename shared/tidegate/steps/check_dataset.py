from collections.abc import Sequence
from typing import Self

from pydantic import Field, model_validator

from tidegate.expressions import build
from tidegate.expressions.tree import Expression
from tidegate.schema.errors import Invalid
from tidegate.schema.problems import Problems, at
from tidegate.spec.model import Model, Name
from tidegate.spec.shares import Share, fraction
from tidegate.steps.base import ColumnList, Example, Sql, Step, Table
from tidegate.steps.operations import Demand, Measure, Operation, Rule
from tidegate.steps.scope import Scope


class RowCount(Model):
    min: int = Field(0, ge=0)
    max: int | None = Field(None, ge=0)

    @model_validator(mode="after")
    def _can_pass_and_fail(self) -> Self:
        if not self.min if self.max is None else self.min > self.max:
            raise Invalid('a row count needs a "min" above 0, a "max", or a "min" no greater than its "max"')
        return self


class DatasetRule(Model):
    name: Name | None = None
    rows: RowCount | None = None
    unique: ColumnList | None = None
    nulls: str | None = None
    rule: Sql | None = None
    at_least: Share | None = None
    at_most: Share | None = None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if [self.rows, self.unique, self.nulls, self.rule].count(None) != 3:
            raise Invalid('a rule has exactly one of "rows", "unique", "nulls" and "rule"')
        if self.at_most and self.nulls is None:
            raise Invalid('"at_most" goes with "nulls"', "at_most")
        if self.at_least and self.unique is None and self.rule is None:
            raise Invalid('"at_least" goes with "unique" or "rule"', "at_least")
        return self

    def planned(self, scope: Scope, allow_empty: bool) -> Rule:
        if self.rows:
            least, most = self.rows.min, self.rows.max
            bounds = [f"at least {least:,}"] * bool(least) + ([] if most is None else [f"at most {most:,}"])
            demand = Demand(f"a count of {' and '.join(bounds)}", min_rows=least, max_rows=most)
            return Rule(self.name or "rows", build.TRUE, demand=demand)
        if self.nulls is not None:
            with at("nulls"):
                value = scope.column(self.nulls)
            limit = self.at_most or "0%"
            demand = Demand(f"at most {limit} null", 1 - fraction(limit), allow_empty)
            return Rule(self.name or f"nulls in {value.option}", _is_filled([value]), demand=demand)
        limit = self.at_least or "100%"
        demand = Demand(f"at least {limit} passing", fraction(limit), allow_empty)
        if self.rule is not None:
            with at("rule"):
                return Rule(self.name or self.rule.strip(), scope.condition(self.rule), demand=demand)
        with at("unique"):
            keys = scope.columns(self.unique or [])
        return Rule(
            self.name or f"unique {', '.join(keys)}", _is_filled([*keys.values()]), tuple(keys), demand
        )


def _is_filled(values: Sequence[Expression]) -> Expression:
    """True, or null if any value is."""
    return build.case([(build.not_(build.any_of(*map(build.is_null, values))), build.TRUE)])


class CheckDataset(Step):
    """Fails the run or call unless the rows, taken together, meet some rules.

    No output is written then. The step sees the rows that reach it, and changes none. A rule may have a `name`.

    | rule | holds if |
    | --- | --- |
    | `{rows: {min: 1, max: 5000}}` | The number of rows is within these bounds. Either can be left out. |
    | `{unique: [a, b], at_least: 99%}` | This share of rows, by default all, repeat no earlier row's values. Rows with a null there are left out of the share. |
    | `{nulls: a, at_most: 5%}` | No more than this share of the cells, by default none, are null. |
    | `{rule: "a > 0", at_least: 99%}` | The condition is true for this share of rows, by default all. One that cannot be computed counts as null. |

    A run's record has, for every rule, the rows evaluated, passed, failed and null. Shares are compared
    exactly. No rows have no share, so a rule with nothing to judge never passes.
    """  # noqa: E501

    keyword = "check_dataset"

    rules: list[DatasetRule] = Field(min_length=1)
    """All are evaluated, and each that fails is reported."""
    allow_empty: bool = False
    """A rule with no rows to judge is reported as `empty`, and does not fail. `rows` holds regardless."""

    def operations(self, scope: Scope) -> Sequence[Operation]:
        problems, rules = Problems(), []
        for index, rule in enumerate(self.rules):
            with problems.at("rules", index):
                rules.append(rule.planned(scope, self.allow_empty))
        problems.raise_any()
        return [Measure(tuple(rules))]

    examples = [
        Example(
            "Rules that hold",
            {"rules": [{"rows": {"min": 2}}, {"unique": ["id"]}, {"nulls": "email", "at_most": "50%"}]},
            Table(
                {"id": "integer", "email": "text"},
                [{"id": 1, "email": "a@example.org"}, {"id": 2, "email": None}],
            ),
            gives=[{"id": 1, "email": "a@example.org"}, {"id": 2, "email": None}],
        )
    ]
