from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from tidegate.expressions.tree import Expression
from tidegate.matching.criteria import MOST_COLUMNS, Criteria
from tidegate.schema.errors import Invalid
from tidegate.schema.names import fold, quoted
from tidegate.schema.problems import Problems
from tidegate.schema.types import BOOLEAN, FLOAT, INTEGER, TEXT, Type
from tidegate.spec.model import Model, Name
from tidegate.steps.base import ColumnList, Example, Step, Table
from tidegate.steps.match_options import LIBRARIES, Comparisons, Keys, criteria_of
from tidegate.steps.operations import Compute, Computed, Operation, OtherRows
from tidegate.steps.scope import Scope

if TYPE_CHECKING:
    import pyarrow as pa

_ADDS = {"match_group": INTEGER, "match_score": FLOAT}
_REASON = "match_reason"


class Ids(Model):
    """Where the ids of earlier runs are."""

    source: Name = Field(alias="from")
    """An input or node with the columns of `row_id` and `column`, usually the pipeline's earlier output."""
    column: str = Field(min_length=1)
    """The text column with the lasting id. The step adds it to the rows."""


class Match(Step):
    """Finds the rows that describe one person, business or thing, despite slips and gaps.

    Adds `match_group`, a number that such rows share, and `match_score`, from 0 to 1, for the row's best
    match. A row that matches no other has a group of its own and a null score. Blanks never match, and the
    order of the rows changes no group. Needs `pip install 'tidegate[match]'`. See [Matching](matching.md).
    """

    keyword = "match"
    needs = LIBRARIES

    columns: Annotated[ColumnList, Field(max_length=MOST_COLUMNS)]
    """The columns in which duplicates tend to agree. Leave out row ids."""
    compare: Comparisons = {}
    """For any of `columns`: `fuzzy`, `exact`, or how far apart numbers, or dates in days, may be. The default
    is `fuzzy` for text, integers and dates, and `exact` for the rest."""
    must_agree: ColumnList | None = None
    """Those of `columns` in which two rows must be equal or close to match, whatever the others say."""
    may_differ: ColumnList | None = None
    """Those of `columns` that change, such as a phone number. A difference there only lowers the score."""
    keys: Keys | None = None
    """Compares only rows that are equal in one of these keys, each a column or a list of columns."""
    threshold: float | None = Field(None, gt=0, le=1)
    """The lowest score at which two rows match. By default `match` chooses it from the scores, and `link`
    takes 0.5."""
    row_id: ColumnList | None = None
    """The columns that name a row from run to run. `ids` and `decisions` need it."""
    ids: Ids | None = None
    """Adds an id that a group keeps as its rows come and go: `{from: known, column: customer_id}`."""
    decisions: Name | None = None
    """An input or node of pairs that a person has judged, which always win. It has each column of `row_id`
    after `left_` and after `right_`, and the boolean `same`."""
    explain: bool = False
    """Adds `match_reason`, which says why the row matched."""

    def reads(self) -> Mapping[str, str]:
        named = {"ids": self.ids.source if self.ids else None, "decisions": self.decisions}
        return {option: name for option, name in named.items() if name}

    @classmethod
    def might_set(cls, options: Mapping[str, Any], scope: Scope) -> Iterable[object]:
        ids = options.get("ids")
        return [*_ADDS, _REASON, *([ids.get("column")] if isinstance(ids, dict) else [])]

    def operations(self, scope: Scope) -> Sequence[Operation]:
        problems = Problems()
        with problems.at():
            adds = {scope.new_column(name): kind for name, kind in _ADDS.items()}
            if self.explain:
                adds[scope.new_column(_REASON)] = TEXT
        if self.ids:
            with problems.at("ids", "column"):
                if fold(self.ids.column.strip()) in (*_ADDS, _REASON):
                    raise Invalid(f"the step has a column {quoted(self.ids.column)} of its own")
                lasting = scope.new_column(self.ids.column)
        with problems.at("row_id"):
            row_id = scope.columns(self.row_id or ())
        with problems.at("columns"):
            columns = list(scope.columns(self.columns))
        problems.raise_any()
        if self.ids:
            adds[lasting] = TEXT
        others = self._others(scope, row_id, problems)
        with problems.at():
            criteria = criteria_of(self, scope, columns, "columns")
        problems.raise_any()
        read = dict.fromkeys([*columns, *(name for key in criteria.keys for name in key), *row_id])
        function = partial(self._matched, criteria, list(row_id), list(adds))
        return [Compute(tuple(read), adds, function, tuple(others))]

    def _others(self, scope: Scope, row_id: Mapping[str, Expression], problems: Problems) -> list[OtherRows]:
        """Gives what the step reads of the known ids, and then of the decisions."""
        others = []
        if self.ids:
            with problems.at("ids"):
                others.append(_other_rows(scope, self.ids.source, row_id, [""], self.ids.column, TEXT))
        if self.decisions:
            with problems.at("decisions"):
                others.append(
                    _other_rows(scope, self.decisions, row_id, ["left_", "right_"], "same", BOOLEAN)
                )
        return others

    def _matched(
        self, criteria: Criteria, row_id: list[str], adds: list[str], table: "pa.Table", *others: "pa.Table"
    ) -> Computed:
        import pyarrow as pa

        from tidegate.matching.step_result import matched

        known = others[0] if self.ids else None
        decided = (self.decisions, others[-1]) if self.decisions else None
        columns, counts = matched(table, criteria, row_id, known, decided, explain=self.explain)
        return Computed(pa.table(columns, names=adds), counts)

    examples = [
        Example(
            "A misspelt name",
            {"columns": ["name", "email"]},
            Table(
                {"name": "text", "email": "text"},
                [
                    {"name": "Ada Lovelace", "email": "ada@example.org"},
                    {"name": "Grace Hopper", "email": None},
                    {"name": "ADA LOVELCAE", "email": "ada@example.org"},
                    {"name": "Mary Somerville", "email": None},
                ],
            ),
            gives=[
                {
                    "name": "Ada Lovelace",
                    "email": "ada@example.org",
                    "match_group": 3,
                    "match_score": "0.9948",
                },
                {"name": "Grace Hopper", "email": None, "match_group": 1, "match_score": None},
                {
                    "name": "ADA LOVELCAE",
                    "email": "ada@example.org",
                    "match_group": 3,
                    "match_score": "0.9948",
                },
                {"name": "Mary Somerville", "email": None, "match_group": 2, "match_score": None},
            ],
        ),
        Example(
            "A person's decision, and an id that lasts",
            {
                "columns": ["name"],
                "row_id": ["id"],
                "ids": {"from": "known", "column": "person"},
                "decisions": "reviewed",
                "explain": True,
            },
            Table(
                {"id": "integer", "name": "text"},
                [{"id": 1, "name": "Ada Byron"}, {"id": 2, "name": "Lady Lovelace"}],
            ),
            others={
                "known": Table({"id": "integer", "person": "text"}, [{"id": 1, "person": "P-17"}]),
                "reviewed": Table(
                    {"left_id": "integer", "right_id": "integer", "same": "boolean"},
                    [{"left_id": 1, "right_id": 2, "same": True}],
                ),
            },
            gives=[
                {
                    "id": number,
                    "name": name,
                    "match_group": 1,
                    "match_score": "1.0",
                    "match_reason": "decided to be the same",
                    "person": "P-17",
                }
                for number, name in ((1, "Ada Byron"), (2, "Lady Lovelace"))
            ],
        ),
    ]


def _other_rows(
    scope: Scope, name: str, row_id: Mapping[str, Expression], prefixes: list[str], last: str, type_: Type
) -> OtherRows:
    """The other side has the row id's columns under each prefix, and one more column of this type."""
    if not row_id:
        raise Invalid('this needs "row_id": the columns that name a row from run to run')
    other = scope.others[name]

    def typed(column: str, wanted: Type) -> str:
        if not other.schema.find(column) and fold(column) not in other.doubtful:
            raise Invalid(f"{quoted(name)} needs the {wanted} column {quoted(column)}")
        if (found := other.column(column)).type != wanted:
            raise Invalid(f"{quoted(column)} of {quoted(name)} is {found.type}, but must be {wanted}")
        return str(found.option)

    keys = {typed(prefix + here, value.type): here for prefix in prefixes for here, value in row_id.items()}
    return OtherRows(name, keys, (typed(last, type_),))
