"""What can happen to a part of a nested value. Its place depends on the row, since it names an item."""

from collections.abc import Callable, Sequence
from contextvars import copy_context
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

from tidegate.expressions.arguments import call_time
from tidegate.expressions.batched import Batched
from tidegate.schema.shapes import ITEM


@dataclass(slots=True)
class Note:
    """Says what happened at a path such as `orders[1].total`. `drop` is for an undeclared field."""

    kind: Literal["clear", "keep", "warn", "drop", "reject", "fail"]
    path: str
    reason: str = ""

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


class Stopped(Exception):
    """Ends the work on a row. The last of the row's notes says why."""


class Noted(NamedTuple):
    """The result of a row that has notes. Its value is None if the row was stopped."""

    value: Any
    notes: list[Note]


def with_notes(make: Callable[[], Callable[..., Any]], now: datetime | None) -> Batched:
    """Takes the maker of a function of a row's cells and a list of notes, which may raise `Stopped`. Gives a
    function of the cells alone, which returns the same value, or a `Noted`.

    `now` is the call's time, which neither Polars' threads nor other processes know.
    """
    function = make()

    def compute(rows: Sequence[tuple[Any, ...]]) -> list[Any]:
        if now is not None:
            call_time.set(now)
        results, notes = [], list[Note]()
        for row in rows:
            try:
                value = function(*row, notes)
            except Stopped:
                value = None
            if notes:
                value, notes = Noted(value, notes), []
            results.append(value)
        return results

    def many(rows: Sequence[tuple[Any, ...]]) -> list[Any]:
        return copy_context().run(compute, rows)

    return Batched(lambda *row: many([row])[0], many)


def place(notes: list[Note], start: int, column: str, index: int) -> None:
    """Turns the paths of `notes[start:]` from an item's own into those of that item of the list."""
    for note in notes[start:]:
        if note.kind != "drop":
            note.path = f"{column}[{index}]{note.path[len(ITEM) :]}"
