"""The usual shapes of a row-wise step: several columns in place, one column to one, and one to its parts."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

from tidegate.expressions import build, texts
from tidegate.expressions.tree import Expression, column
from tidegate.schema.errors import Invalid
from tidegate.schema.names import fold, quoted, unknown
from tidegate.schema.problems import Problems, at
from tidegate.schema.types import TEXT
from tidegate.steps.base import CellStep, ColumnList, Step
from tidegate.steps.libraries import SEPARATOR, refusal, refusals
from tidegate.steps.operations import Assign, OnError, Operation
from tidegate.steps.scope import Scope


def targets(scope: Scope, names: Sequence[str], source: Expression) -> list[str]:
    """Columns for the parts of the source. Each is new, or the source itself."""
    found: dict[str, str] = {}
    for index, name in enumerate(names):
        with at(index):
            if fold(name) in found:
                raise Invalid(f"{quoted(name)} is named twice")
            is_source = scope.schema.find(name) == source.option
            found[fold(name)] = source.option if is_source else scope.new_column(name)
    return list(found.values())


class EachColumnStep(CellStep):
    """Changes each of some columns in the same way."""

    kinds: ClassVar[Sequence[str]] = ("text",)
    """The kinds of column that it takes; none means any. A value that is not text arrives as its spelling."""

    columns: ColumnList
    """The columns to change."""

    @abstractmethod
    def changed(self, text: Expression) -> Expression: ...

    def cells(self, scope: Scope) -> Mapping[str, Expression]:
        with at("columns"):
            columns = scope.columns(self.columns, *self.kinds)
        return {name: self.changed(build.cast(value, TEXT)) for name, value in columns.items()}


class OneColumnStep(CellStep):
    """Computes one column from another."""

    kinds: ClassVar[Sequence[str]] = ("text",)

    column: str
    """The column to read."""
    into: str | None = None
    """The column to set. The default is `column` itself."""

    @abstractmethod
    def result(self, text: Expression, scope: Scope) -> Expression: ...

    @classmethod
    def might_set(cls, options: Mapping[str, Any], scope: Scope) -> Iterable[object]:
        name = options.get("column")
        return [options.get("into") or (name if isinstance(name, str) and scope.schema.find(name) else None)]

    def cells(self, scope: Scope) -> Mapping[str, Expression]:
        problems = Problems()
        with problems.at("column"):
            value = scope.column(self.column, *self.kinds)
        with problems.at("into"):
            into = None if self.into is None else scope.target(self.into)
        problems.raise_any()
        return {into or value.option: self.result(build.cast(value, TEXT), scope)}


class PartsStep(Step):
    """Adds a column for each part that a library finds in a text."""

    all_parts: ClassVar[Sequence[str]]
    reasons: ClassVar[Sequence[str]]
    """Those that `parsed` can refuse with."""

    column: str
    """The text column to read. It is not changed."""
    parts: ColumnList | None = None
    """The parts to add. The default is all. A part that a text lacks is null, as are all of a blank text."""
    prefix: str | None = None
    """Leads the name of each new column. The default is the column's name and `_`."""
    on_error: OnError = "reject"
    """For a text that cannot be read: `reject` the row or `fail`. `clear`, `keep` and `warn` give null
    parts."""

    @abstractmethod
    def parsed(self, text: Expression) -> Expression:
        """A `libraries.answer` that is all the parts, `packed`."""

    @classmethod
    def might_set(cls, options: Mapping[str, Any], scope: Scope) -> Iterable[object]:
        prefix = options.get("prefix", f"{options.get('column')}_")
        return [f"{prefix}{part}" for part in cls.all_parts]

    def operations(self, scope: Scope) -> Sequence[Operation]:
        with at("column"):
            text = scope.column(self.column, "text")
        prefix = f"{text.option}_" if self.prefix is None else self.prefix
        positions = {}
        for part in self.parts or self.all_parts:
            if part not in self.all_parts:
                raise Invalid(unknown("part", part, self.all_parts), "parts")
            with at("prefix"):
                positions[scope.new_column(prefix + part)] = self.all_parts.index(part) + 1
        # The first new column holds the library's answer for a moment, so that no engine asks twice.
        answer = column(next(iter(positions)), TEXT)
        refused = refusals(answer, self.reasons)
        is_refused = build.is_one_of(answer, *(refusal(reason) for _, reason in refused))
        found = build.case([(is_refused, build.NULL)], answer)
        parts = {
            name: build.null_if(texts.part(found, SEPARATOR, position), texts.EMPTY)
            for name, position in positions.items()
        }
        # One cell bears the failure, so that a text which cannot be read is counted once.
        bearer = answer if self.on_error == "clear" else text
        return [
            Assign({answer.option: self.parsed(text)}, "fail"),
            Assign(
                {bearer.option: build.case([(is_refused, build.refusing(bearer, *refused))], bearer)},
                self.on_error,
                keepable=frozenset([text.option]),
            ),
            Assign(parts, "fail"),
        ]
