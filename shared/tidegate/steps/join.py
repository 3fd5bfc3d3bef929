from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from tidegate.expressions import build
from tidegate.expressions.tree import Expression
from tidegate.schema.errors import Invalid
from tidegate.schema.names import fold, quoted
from tidegate.schema.problems import Problems
from tidegate.schema.shapes import shape_of
from tidegate.spec.model import Name
from tidegate.steps import operations
from tidegate.steps.base import Example, Step, Table
from tidegate.steps.scope import Scope


def _paired(value: object) -> object:
    names = [value] if isinstance(value, str) else value
    if isinstance(names, list) and all(isinstance(name, str | int) for name in names):
        return {name: name for name in names}
    return value


Pairs = Annotated[
    dict[str, str], BeforeValidator(_paired, json_schema_input_type=dict[str, str] | list[str] | str)
]


def added_columns(
    scope: Scope, other: Scope, wanted: Mapping[str, str] | None, how: str, keys: Collection[str]
) -> dict[str, Expression]:
    """Checks the option `columns` of a join or a link. Its default is the other side's, less `keys`."""
    if how == "anti":
        if wanted:
            raise Invalid("an anti join adds no columns", "columns")
        return {}
    if wanted is None:
        names = (each.column for each in shape_of(other.schema))
        wanted = {name: name for name in names if fold(name) not in map(fold, keys)}
    problems, columns = Problems(), dict[str, Expression]()
    for here, there in wanted.items():
        with problems.at("columns", here):
            if scope.schema.find(here) or fold(here) in map(fold, columns):
                raise Invalid(
                    f"two columns would be named {quoted(here)}; "
                    'name the ones to add with "columns: {new_name: its_name}"'
                )
            for old, new in other.moved(there, scope.target(here)).items():
                columns[scope.new_column(new)] = other.stored(old)
    problems.raise_any()
    return columns


class Join(Step):
    """Adds columns from the matching row of another input or node.

    Keys match exactly, and a null key matches nothing. If a row meets a key that the other side has twice,
    the run or call fails, unless `many` is set or the join is `anti`. Rows that an `inner` or `anti` join
    removes count as filtered.

    A run [spills to disk](limits.md#steps-over-a-whole-dataset) when the other side does not fit in memory.
    """

    keyword = "join"

    other: Name = Field(alias="with")
    """The input or node to look in."""
    on: Pairs = Field(min_length=1)
    """Each key column here, and its name there. A list, where the names are the same."""
    columns: Pairs | None = None
    """Each column to add, and its name there, or a list. The default is all of them, less the keys."""
    how: Literal["left", "inner", "anti"] = "left"
    """`left` keeps every row, `inner` those with a match, and `anti` those without."""
    many: bool = False
    """Gives a row once for each of its matches."""

    def reads(self) -> Mapping[str, str]:
        return {"with": self.other}

    @classmethod
    def might_set(cls, options: Mapping[str, Any], scope: Scope) -> Iterable[object]:
        names = _paired(options.get("columns"))
        if not isinstance(names, dict):
            names = [name for other in scope.others.values() for name in (*other.schema, *other.doubtful)]
        return [name for name in names if not scope.schema.find(str(name))]

    def operations(self, scope: Scope) -> Sequence[operations.Operation]:
        other, problems = scope.others[self.other], Problems()
        keys: dict[str, Expression] = {}
        for here, there in self.on.items():
            with problems.at("on", here):
                key = other.column(there)
                if key.option in keys:
                    raise Invalid(f"{quoted(there)} is a key twice")
                keys[key.option] = self._key(scope.column(here), key)
        with problems.at():
            columns = added_columns(scope, other, self.columns, self.how, self.on.values())
        problems.raise_any()
        return [operations.Join(self.other, keys, columns, self.how, self.many)]

    def _key(self, here: Expression, there: Expression) -> Expression:
        if here.type != there.type and not {here.type.kind, there.type.kind} <= {"integer", "decimal"}:
            raise Invalid(
                f"{quoted(here.option)} is {here.type}, but {quoted(there.option)} of {quoted(self.other)} "
                f"is {there.type}; convert one of them"
            )
        return build.try_cast(here, there.type)

    examples = [
        Example(
            "Look up a name",
            {"with": "countries", "on": {"country": "code"}, "columns": {"country_name": "name"}},
            Table({"country": "text"}, [{"country": "NA"}, {"country": "XX"}, {"country": None}]),
            others={
                "countries": Table(
                    {"code": "text", "name": "text"},
                    [{"code": "NA", "name": "Namibia"}, {"code": None, "name": "Nowhere"}],
                )
            },
            gives=[
                {"country": "NA", "country_name": "Namibia"},
                {"country": "XX", "country_name": None},
                {"country": None, "country_name": None},
            ],
        ),
        Example(
            "A row for each match",
            {"with": "tags", "on": ["id"], "how": "inner", "many": True},
            Table({"id": "integer"}, [{"id": 1}, {"id": 2}]),
            others={
                "tags": Table(
                    {"id": "integer", "tag": "text"}, [{"id": 1, "tag": "new"}, {"id": 1, "tag": "local"}]
                )
            },
            gives=[{"id": 1, "tag": "new"}, {"id": 1, "tag": "local"}],
        ),
        Example(
            "Leave out blocked addresses",
            {"with": "blocked", "on": ["email"], "how": "anti"},
            Table({"email": "text"}, [{"email": "a@example.org"}, {"email": "b@example.org"}]),
            others={"blocked": Table({"email": "text"}, [{"email": "a@example.org"}])},
            gives=[{"email": "b@example.org"}],
        ),
    ]
