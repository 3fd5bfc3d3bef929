import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any, cast

from tidegate.expressions import arithmetic, build
from tidegate.expressions.tree import Expression, column
from tidegate.schema.errors import Invalid
from tidegate.schema.names import fold, quoted, unknown
from tidegate.schema.problems import Problems
from tidegate.schema.types import FLOAT, INTEGER, MAX_PRECISION, Type, decimal
from tidegate.steps import operations
from tidegate.steps.base import ColumnList, ConditionOnError, Example, Step, Table
from tidegate.steps.operations import Aggregate, AggregateFunction, Choice
from tidegate.steps.scope import Scope

_PICKS = ("min", "max", "first", "last", "first_not_null", "last_not_null", "most_common")
_FUNCTIONS = ("count", "count_distinct", "sum", "avg", *_PICKS)
_CALL = re.compile(r"(\w+)\s*\((\s*distinct\b)?(.*)\)", re.IGNORECASE | re.DOTALL)


class Aggregates:
    """Gathers what a `Group` operation computes. Each is handed back as a column to build on."""

    def __init__(self) -> None:
        self.found: dict[str, Aggregate] = {}

    def add(
        self,
        subject: str,
        function: AggregateFunction,
        value: Expression,
        type_: Type | None = None,
        order: Expression | None = None,
        among: Choice | None = None,
    ) -> Expression:
        name = str(len(self.found))
        self.found[name] = Aggregate(function, value, type_ or value.type, subject, order, among)
        return column(name, type_ or value.type)

    def total(self, subject: str, value: Expression, *, average: bool = False) -> Expression:
        value = build.expect(value, "avg" if average else "sum", *build.NUMBERS)
        wide = FLOAT if value.type == FLOAT else decimal(MAX_PRECISION, value.type.scale)
        added = build.cast(value, wide)
        total, count = self.add(subject, "sum", added), self.add(subject, "count", added, INTEGER)
        none = build.compare("=", count, build.integer(0))
        if value.type == INTEGER and not average:
            total = build.try_cast(total, INTEGER)
        total = build.or_fail(total, "overflow", none)
        return arithmetic.calculate("/", total, count) if average else total


class Group(Step):
    """Makes one row of totals for each value of some columns.

    The result has the `by` columns and then the aggregates, and no undeclared column. Groups come in the
    order of their first rows, and rows with a null key form a group too. A group's rows after the first count
    as filtered.

    An aggregate is one of these, of a column or an expression. All but `first` and `last` skip nulls.

    | aggregate | gives |
    | --- | --- |
    | `count(*)`, `count(x)`, `count(distinct x)` | How many rows, values, or different values. |
    | `sum(x)` | An integer, a float, or a decimal of 38 digits. Null if there is no value. |
    | `avg(x)` | The sum divided by the count, as `/` divides: a decimal with at least 6 places, or a float. |
    | `min(x)`, `max(x)` | The least or greatest, as `sort` orders them. |
    | `first(x)`, `last(x)` | The value in the first or last row. |
    | `first_not_null(x)`, `last_not_null(x)` | The first or last value. |
    | `most_common(x)` | The most frequent value; of several, the first. |

    Sums of integers and decimals are exact. A result too large for its type fails the run or call.
    A run [spills to disk](limits.md#steps-over-a-whole-dataset) when the groups do not fit in memory.
    """

    keyword = "group"

    by: ColumnList | None = None
    """The columns to group by. Without them there is exactly one row, even from none."""
    aggregates: dict[str, str] = {}
    """Each new column, and its aggregate."""
    on_error: ConditionOnError = "reject"
    """For a row in which an expression cannot be computed: `reject` it, `clear` the value, or `fail`."""

    @classmethod
    def might_set(cls, options: Mapping[str, Any], scope: Scope) -> Iterable[object]:
        return names if isinstance(names := options.get("aggregates"), dict) else []

    def operations(self, scope: Scope) -> Sequence[operations.Operation]:
        if not (self.by or self.aggregates):
            raise Invalid('a group needs "by", "aggregates" or both')
        problems, aggregates, keys = Problems(), Aggregates(), {}
        with problems.at("by"):
            keys = scope.columns(self.by or [])
        cells = {name: aggregates.add(name, "first", key) for name, key in keys.items()}
        for name, text in self.aggregates.items():
            with problems.at("aggregates", name):
                if fold(name) in map(fold, cells):
                    raise Invalid(f"two columns would be named {quoted(name)}")
                cells[scope.target(name)] = _aggregate(aggregates, name, text, scope)
        problems.raise_any()
        return [operations.Group(tuple(keys), aggregates.found, cells, self.on_error)]

    examples = [
        Example(
            "Totals by country",
            {
                "by": ["country"],
                "aggregates": {"orders": "count(*)", "sales": "sum(total)", "usual": "avg(total)"},
            },
            Table(
                {"country": "text", "total": "decimal(18,2)"},
                [
                    {"country": "NO", "total": "0.10"},
                    {"country": None, "total": None},
                    {"country": "NO", "total": "0.20"},
                ],
            ),
            gives=[
                {"country": "NO", "orders": 2, "sales": "0.30", "usual": "0.150000"},
                {"country": None, "orders": 1, "sales": None, "usual": None},
            ],
        ),
        Example(
            "One row for all",
            {"aggregates": {"cities": "count(distinct lower(city))", "latest": "max(day)"}},
            Table(
                {"city": "text", "day": "date"},
                [
                    {"city": "Oslo", "day": "2024-03-01"},
                    {"city": "OSLO", "day": None},
                    {"city": None, "day": None},
                ],
            ),
            gives=[{"cities": 1, "latest": "2024-03-01"}],
        ),
    ]


def _closes_early(argument: str) -> bool:
    bare = re.sub(r"""'[^']*'|"[^"]*\"""", "", argument)
    return any(depth < 0 for depth in accumulate((each == "(") - (each == ")") for each in bare))


def _aggregate(aggregates: Aggregates, name: str, text: str, scope: Scope) -> Expression:
    call = _CALL.fullmatch(text.strip())
    if not call or _closes_early(call[3]):
        raise Invalid("an aggregate is one call, such as sum(total); compute more from it with derive")
    function, argument = call[1].lower(), call[3].strip()
    if function not in _FUNCTIONS:
        raise Invalid(unknown("aggregate", function, _FUNCTIONS))
    if call[2] and function != "count":
        raise Invalid("only count takes distinct")
    if (function, call[2], argument) == ("count", None, "*"):
        return aggregates.add(name, "count", build.TRUE, INTEGER)
    value = scope.expression(argument)
    if function in ("sum", "avg"):
        return aggregates.total(name, value, average=function == "avg")
    if function in _PICKS:
        return aggregates.add(name, cast(AggregateFunction, function), value)
    return aggregates.add(
        name, "count" if function == "count" and not call[2] else "count_distinct", value, INTEGER
    )
