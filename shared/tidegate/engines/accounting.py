"""The parts of counting rows and cells that the engines which work on whole columns share."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

from tidegate.steps.operations import OnError

Column = TypeVar("Column")


class Recovery(NamedTuple):
    """Names a step that clears or keeps the cells that it cannot handle."""

    node: str
    step: str
    on_error: OnError


def cells_by_step(counts: Iterable[tuple[Recovery, int]], on_error: OnError) -> dict[str, int]:
    """Adds up the cells that were cleared, or those that were kept. A step with none is left out."""
    found = Counter[str]()
    for recovery, cells in counts:
        if recovery.on_error == on_error:
            found[recovery.step] += cells
    return dict(+found)


class FirstCode(Generic[Column]):
    """Gives the first code that is not null in each row, of all the columns of codes that were added.

    The columns are combined as a balanced tree. A chain would have a level for each of them, and an engine
    carries every column of a wide table through every level.
    """

    def __init__(self, coalesce: Callable[[Sequence[Column]], Column]) -> None:
        self._coalesce = coalesce
        self._trees: list[tuple[int, Column]] = []
        """Each with the number of columns that it combines."""
        self._value: Column | None = None

    def add(self, codes: Column) -> None:
        size = 1
        while self._trees and self._trees[-1][0] == size:
            size, codes = 2 * size, self._coalesce([self._trees.pop()[1], codes])
        self._trees.append((size, codes))
        self._value = None

    def restart(self, codes: Column | None) -> None:
        """Forgets all columns but this one."""
        self._trees, self._value = [] if codes is None else [(0, codes)], codes

    @property
    def value(self) -> Column | None:
        if self._value is None and self._trees:
            self._value = self._coalesce([codes for _, codes in self._trees])
        return self._value
