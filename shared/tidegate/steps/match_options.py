"""The options that `match` and `link` share, which say how two rows are compared."""

from collections.abc import Sequence
from typing import Annotated, Literal, Protocol

from pydantic import BeforeValidator, Field

from tidegate.matching.criteria import Comparison, Criteria
from tidegate.schema.errors import Invalid
from tidegate.schema.names import quoted
from tidegate.schema.problems import Problems
from tidegate.steps.base import ColumnList
from tidegate.steps.scope import Scope

LIBRARIES = dict.fromkeys(("nicknames", "numpy", "rapidfuzz", "scipy"), "tidegate[match]")
FUZZY_KINDS = ("text", "integer", "date")
"""The kinds of column that are compared by their spelling, unless `compare` says otherwise."""


def _comparison(value: object) -> object:
    is_distance = isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < float("inf")
    if not is_distance and value not in ("fuzzy", "exact"):
        raise ValueError("a comparison is fuzzy, exact, or a number that says how far apart values may be")
    return value


Comparisons = dict[str, Annotated[Literal["fuzzy", "exact"] | float, BeforeValidator(_comparison)]]
Keys = Annotated[list[ColumnList], Field(min_length=1)]


class MatchOptions(Protocol):
    @property
    def compare(self) -> Comparisons: ...
    @property
    def must_agree(self) -> list[str] | None: ...
    @property
    def may_differ(self) -> list[str] | None: ...
    @property
    def keys(self) -> Keys | None: ...
    @property
    def threshold(self) -> float | None: ...


def criteria_of(options: MatchOptions, scope: Scope, compared: Sequence[str], listed_in: str) -> Criteria:
    """Checks the options against the compared columns, which the option `listed_in` names."""
    problems = Problems()
    columns: dict[str, Comparison] = {
        name: "fuzzy" if scope.schema[name].kind in FUZZY_KINDS else "exact" for name in compared
    }

    def listed(name: str) -> str:
        found: str = scope.column(name).option
        if found not in columns:
            raise Invalid(f"{quoted(name)} is not one of {quoted(listed_in)}")
        return found

    for name, how in options.compare.items():
        with problems.at("compare", name):
            if not isinstance(how, str):
                scope.column(name, "integer", "decimal", "float", "date")
            columns[listed(name)] = how
    must_agree, may_differ, keys = [], [], []
    for index, name in enumerate(options.must_agree or ()):
        with problems.at("must_agree", index):
            must_agree.append(listed(name))
    for index, name in enumerate(options.may_differ or ()):
        with problems.at("may_differ", index):
            may_differ.append(listed(name))
            if may_differ[-1] in must_agree:
                raise Invalid(f'{quoted(name)} is in "must_agree" too')
    for index, key in enumerate(options.keys or ()):
        with problems.at("keys", index):
            keys.append(list(scope.columns(key)))
    problems.raise_any()
    return Criteria(columns, keys, must_agree, may_differ, options.threshold)
