"""What a step asks of an engine. A new kind of work is one more class here, and a method in each engine."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from tidegate.expressions.tree import Expression
from tidegate.schema.columns import Schema
from tidegate.schema.types import Type

if TYPE_CHECKING:
    import pyarrow as pa

OnError = Literal["reject", "clear", "keep", "fail"]


class Operation:
    def schema_after(self, before: Schema) -> Schema:
        return before


@dataclass(frozen=True)
class Assign(Operation):
    """Replaces columns in place, or adds them at the end. Every value is computed from the row as it was.

    `on_error` holds for each cell by itself. A failure's reason is led by the column's name.
    """

    cells: Mapping[str, Expression]
    on_error: OnError

    def schema_after(self, before: Schema) -> Schema:
        return Schema({**before, **{name: value.type for name, value in self.cells.items()}})


@dataclass(frozen=True)
class Keep(Operation):
    """Only rows whose condition is true go on. With `on_error: clear`, a failure counts as null."""

    condition: Expression
    on_error: OnError
    wording: str
    """The condition as the user wrote it, which leads a reason."""
    otherwise: Literal["filter", "reject"]


@dataclass(frozen=True)
class Join(Operation):
    """Rows keep their order, and one row's matches keep theirs. A key with a null matches nothing."""

    other: str
    """An input or a node."""
    keys: Mapping[str, Expression]
    """For each key column of the other side, this side's value: of the same type, and never a failure."""
    columns: Mapping[str, Expression]
    """Each new column, and the other side's `column` that fills it."""
    how: Literal["left", "inner", "anti"]
    many: bool
    """Without it, a row that meets a repeated key is an error. An anti join never minds one."""

    def schema_after(self, before: Schema) -> Schema:
        return Schema([*before.items(), *((name, value.type) for name, value in self.columns.items())])


@dataclass(frozen=True)
class Compute(Operation):
    """Adds columns that a Python function computes from all the rows at once.

    The function gets `columns` of the rows that are still going on, and gives `adds` for the same rows in the
    same order. It is not called for no rows. A `TidegateError` that it raises fails the run or the call.
    """

    columns: tuple[str, ...]
    adds: Mapping[str, Type]
    function: Callable[["pa.Table"], "pa.Table"]

    def schema_after(self, before: Schema) -> Schema:
        return Schema([*before.items(), *self.adds.items()])
