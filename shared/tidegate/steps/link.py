from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from tidegate.expressions import build
from tidegate.expressions.tree import Expression
from tidegate.matching.criteria import MOST_COLUMNS
from tidegate.schema.columns import Schema
from tidegate.schema.errors import Invalid
from tidegate.schema.names import fold, quoted
from tidegate.schema.problems import Problems
from tidegate.schema.types import TEXT, Type
from tidegate.spec.model import Name
from tidegate.steps import join, operations
from tidegate.steps.base import ColumnList, Example, Step, Table
from tidegate.steps.match_options import FUZZY_KINDS, LIBRARIES, Comparisons, Keys, criteria_of
from tidegate.steps.operations import LINK_SCORE
from tidegate.steps.scope import Scope

_CUSTOMERS = Table(
    {"id": "integer", "name": "text", "email": "text"},
    [
        {"id": 1, "name": "Ada Lovelace", "email": "ada@example.org"},
        {"id": 2, "name": "Grace Hopper", "email": "grace@navy.example"},
    ],
)
_LEADS = Table(
    {"name": "text", "email": "text"},
    [{"name": "ADA LOVELCAE", "email": "ada@example.org"}, {"name": "Mary Somerville", "email": None}],
)


class Link(Step):
    """Adds columns from the row of another input or node that describes the same person, business or thing.

    It is a `join` that forgives slips and gaps. It also adds `link_score`, from 0 to 1, which is null for a
    row that is linked to none. Rows that an `inner` or `anti` link removes count as filtered. Needs
    `pip install 'tidegate[match]'`. See [Linking](matching.md#linking).
    """

    keyword = "link"
    needs = LIBRARIES

    other: Name = Field(alias="with")
    """The input or node to look in: the master."""
    on: join.Pairs = Field(min_length=1, max_length=MOST_COLUMNS)
    """Each column to compare here, and its name there. A list, where the names are the same."""
    columns: join.Pairs | None = None
    """Each column to add, and its name there, or a list. The default is all that are not compared."""
    how: Literal["left", "inner", "anti"] = "left"
    """`left` keeps every row, `inner` those that are linked, and `anti` those that are not."""
    one_to_one: bool = False
    """Gives each row of the master to one row at most. The likest pairs choose first."""
    compare: Comparisons = {}
    """For any column of `on`: `fuzzy`, `exact`, or how far apart numbers, or dates in days, may be. The
    default is `fuzzy` for text, integers and dates, and `exact` for the rest."""
    must_agree: ColumnList | None = None
    """The columns of `on` in which two rows must be equal or close to be linked, whatever the others say."""
    may_differ: ColumnList | None = None
    """The columns of `on` that change, such as a phone number. A difference there only lowers the score."""
    keys: Keys | None = None
    """Compares only rows that are equal in one of these keys, each a column or a list of columns. A column
    that is not in `on` must have the same name on both sides."""
    threshold: float | None = Field(None, gt=0, le=1)
    """The lowest score at which two rows are linked. The default is 0.5."""

    def reads(self) -> Mapping[str, str]:
        return {"with": self.other}

    @classmethod
    def might_set(cls, options: Mapping[str, Any], scope: Scope) -> Iterable[object]:
        return [*join.Join.might_set(options, scope), LINK_SCORE]

    def operations(self, scope: Scope) -> Sequence[operations.Operation]:
        other, problems = scope.others[self.other], Problems()
        here: dict[str, Expression] = {}
        there: dict[str, Expression] = {}
        read = set[str]()

        def pair(name: str, its_name: str) -> None:
            ours, theirs = scope.column(name), other.column(its_name)
            type_ = self._compared_as(ours, theirs)
            here[ours.option], there[ours.option] = (build.try_cast(each, type_) for each in (ours, theirs))
            read.add(theirs.option)

        for name, its_name in self.on.items():
            with problems.at("on", name):
                if scope.column(name).option in here:
                    raise Invalid(f"{quoted(name)} is compared twice")
                pair(name, its_name)
        compared = list(here)
        for index, key in enumerate(self.keys or ()):
            for name in key:
                with problems.at("keys", index):
                    if fold(name) not in map(fold, self.on):
                        pair(name, name)
        problems.raise_any()
        with problems.at():
            as_compared = Schema({**scope.schema, **{name: value.type for name, value in here.items()}})
            criteria = criteria_of(self, replace(scope, schema=as_compared), compared, "on")
        with problems.at():
            columns = join.added_columns(scope, other, self.columns, self.how, read)
            if self.how != "anti" and LINK_SCORE in map(fold, [*scope.schema, *columns]):
                raise Invalid(f"there is a column {quoted(LINK_SCORE)} already; rename it")
        problems.raise_any()
        return [operations.Link(self.other, here, there, criteria, columns, self.how, self.one_to_one)]

    def _compared_as(self, here: Expression, there: Expression) -> Type:
        """Chooses the type that both sides are converted to."""
        kinds = {here.type.kind, there.type.kind}
        if here.type == there.type:
            return here.type
        if kinds <= set(build.NUMBERS):
            return build.unify([here, there], "a link")[0].type
        if kinds == {"date", "timestamp"}:
            return Type("date")
        if "text" in kinds:
            typed = there.type if here.type == TEXT else here.type
            how = {fold(name): each for name, each in self.compare.items()}.get(fold(here.option), "fuzzy")
            return TEXT if how == "fuzzy" and typed.kind in FUZZY_KINDS else typed
        raise Invalid(
            f"{quoted(here.option)} is {here.type}, but {quoted(there.option)} of {quoted(self.other)} "
            f"is {there.type}; convert one of them"
        )

    examples = [
        Example(
            "Find each lead's customer",
            {"with": "customers", "on": ["name", "email"], "columns": {"customer_id": "id"}},
            _LEADS,
            others={"customers": _CUSTOMERS},
            gives=[
                {**_LEADS.rows[0], "customer_id": 1, "link_score": "0.9966"},
                {**_LEADS.rows[1], "customer_id": None, "link_score": None},
            ],
        ),
        Example(
            "Keep only the strangers",
            {"with": "customers", "on": ["name", "email"], "how": "anti"},
            _LEADS,
            others={"customers": _CUSTOMERS},
            gives=[_LEADS.rows[1]],
        ),
    ]
