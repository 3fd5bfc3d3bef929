"""Lets the function of a `function` primitive answer for many rows at once, where that is quicker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Batched:
    """A function of one row's values, together with a function that gives the same results for many rows.

    In a `function` primitive both must be a module's own, so that they can be sent to other processes.
    """

    one: Callable[..., Any]
    many: Callable[[Sequence[tuple[Any, ...]]], list[Any]]

    def __call__(self, *values: object) -> Any:
        return self.one(*values)


def call_on_rows(function: Callable[..., Any], rows: Sequence[tuple[Any, ...]]) -> list[Any]:
    """Gives the function's result for each row of arguments."""
    if isinstance(function, Batched):
        return function.many(rows)
    return [function(*row) for row in rows]
