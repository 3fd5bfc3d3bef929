from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from tidegate.matching.criteria import MOST_COLUMNS, Comparison, Criteria
from tidegate.schema.errors import Invalid
from tidegate.schema.names import quoted
from tidegate.schema.problems import Problems
from tidegate.schema.types import FLOAT, INTEGER
from tidegate.steps.base import ColumnList, Example, Step, Table
from tidegate.steps.operations import Compute, Computed, Operation
from tidegate.steps.scope import Scope

if TYPE_CHECKING:
    import pyarrow as pa

_ADDS = {"match_group": INTEGER, "match_score": FLOAT}
_SPELT = ("text", "integer", "date")


def _comparison(value: object) -> object:
    is_distance = isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < float("inf")
    if not is_distance and value not in ("fuzzy", "exact"):
        raise ValueError("a comparison is fuzzy, exact, or a number that says how far apart values may be")
    return value


def _matched(criteria: Criteria, table: "pa.Table") -> Computed:
    import pyarrow as pa

    from tidegate.matching.groups import find_groups

    cells = table.select(table.column_names[:-1])
    found = find_groups(cells, criteria)
    return Computed(pa.table([found.group, found.score], names=list(_ADDS)), {})


class Match(Step):
    """Finds the rows that describe one person, business or thing, despite slips and gaps.

    Adds `match_group`, a number that such rows share, and `match_score`, from 0 to 1, for the row's best
    match. A row that matches no other has a group of its own and a null score. Blanks never match, and the
    order of the rows changes no group. Needs `pip install 'tidegate[match]'`. See [Matching](matching.md).
    """

    keyword = "match"
    needs = dict.fromkeys(("nicknames", "numpy", "rapidfuzz", "scipy"), "tidegate[match]")

    columns: Annotated[ColumnList, Field(max_length=MOST_COLUMNS)]
    """The columns in which duplicates tend to agree. Leave out row ids."""
    compare: dict[str, Annotated[Literal["fuzzy", "exact"] | float, BeforeValidator(_comparison)]] = {}
    """For any of `columns`: `fuzzy`, `exact`, or how far apart numbers, or dates in days, may be. The default
    is `fuzzy` for text, integers and dates, and `exact` for the rest."""
    must_agree: ColumnList | None = None
    """Those of `columns` in which two rows must be equal or close to match, whatever the others say."""
    may_differ: ColumnList | None = None
    """Those of `columns` that change, such as a phone number. A difference there only lowers the score."""
    keys: Annotated[list[ColumnList], Field(min_length=1)] | None = None
    """Compares only rows that are equal in one of these keys, each a column or a list of columns."""
    threshold: float | None = Field(None, gt=0, le=1)
    """The lowest score at which two rows match. By default it is chosen from the scores, from 0.5 to 0.75."""

    @classmethod
    def might_set(cls, options: Mapping[str, Any], scope: Scope) -> Iterable[object]:
        return _ADDS

    def operations(self, scope: Scope) -> Sequence[Operation]:
        problems = Problems()
        with problems.at():
            adds = {scope.new_column(name): kind for name, kind in _ADDS.items()}
        with problems.at("columns"):
            columns: dict[str, Comparison] = {
                name: "fuzzy" if value.type.kind in _SPELT else "exact"
                for name, value in scope.columns(self.columns).items()
            }
        problems.raise_any()

        def listed(name: str) -> str:
            found: str = scope.column(name).option
            if found not in columns:
                raise Invalid(f'{quoted(name)} is not one of "columns"')
            return found

        for name, how in self.compare.items():
            with problems.at("compare", name):
                if not isinstance(how, str):
                    scope.column(name, "integer", "decimal", "float", "date")
                columns[listed(name)] = how
        must_agree, may_differ, keys = [], [], []
        for index, name in enumerate(self.must_agree or ()):
            with problems.at("must_agree", index):
                must_agree.append(listed(name))
        for index, name in enumerate(self.may_differ or ()):
            with problems.at("may_differ", index):
                may_differ.append(listed(name))
                if may_differ[-1] in must_agree:
                    raise Invalid(f'{quoted(name)} is in "must_agree" too')
        for index, key in enumerate(self.keys or ()):
            with problems.at("keys", index):
                keys.append(list(scope.columns(key)))
        problems.raise_any()
        read = dict.fromkeys([*columns, *(name for key in keys for name in key)])
        criteria = Criteria(columns, keys, must_agree, may_differ, self.threshold)
        return [Compute(tuple(read), adds, partial(_matched, criteria))]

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
                    "match_score": "0.9614",
                },
                {"name": "Grace Hopper", "email": None, "match_group": 1, "match_score": None},
                {
                    "name": "ADA LOVELCAE",
                    "email": "ada@example.org",
                    "match_group": 3,
                    "match_score": "0.9614",
                },
                {"name": "Mary Somerville", "email": None, "match_group": 2, "match_score": None},
            ],
        ),
    ]
