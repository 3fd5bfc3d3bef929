"""The lines of a file as cells, and how alike a line is to a table's rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from typing import Literal, NamedTuple

Cells = Sequence[str | None]
Kind = Literal["number", "date", "address", "code", "word", "nothing"]
"""An address is an email address or a URL. A code is any other text with a digit, such as `A-17`.
Nothing is a word for no value, such as `N/A`."""

VALUES = ("number", "date", "address")
"""The kinds that are seldom the name of a column."""

_LONGEST_VALUE = 100
_KINDS: dict[Kind, re.Pattern[str]] = {
    "nothing": re.compile(r"#?n/?a|n\.a\.|null|none|nan|\\N|[-?.]+", re.IGNORECASE),
    "date": re.compile(
        r"(\d{4}-\d\d(-\d\d)?|\d{4}[/.]\d\d?[/.]\d\d?|\d\d?[-/.](\d\d?|\w{3})[-/.](\d\d){1,2}|\d\d?:\d\d)"
        r"([T :].*)?"
    ),
    "number": re.compile(r"[-+−(]?[$€£¥]? ?-?[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?[%$€£¥]?[-)]?"),
    "address": re.compile(r"[^@\s]+@[^@\s]+\.\w+|https?://\S+"),
    "code": re.compile(r"\D*\d.*", re.DOTALL),
}
_YEAR = re.compile(r"(19|20)\d\d")


@lru_cache(4096)
def _kind(text: str) -> Kind:
    return next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(text)), "word")


def kind_of(text: str) -> Kind:
    return _kind(text[:_LONGEST_VALUE])


def filled(cells: Cells) -> dict[int, str]:
    """Returns the cells that hold more than white space, trimmed and by index."""
    return {index: text for index, cell in enumerate(cells) if cell and (text := cell.strip())}


@dataclass(frozen=True)
class Line:
    """A record of a text file, or a row of a sheet."""

    number: int
    """The line or row on which it starts, from 1."""
    cells: Cells
    fault: str | None = None
    """Why the row is rejected."""

    @cached_property
    def filled(self) -> dict[int, str]:
        return filled(self.cells)

    @property
    def reach(self) -> int:
        """Counts the columns that the line spans, up to its last filled cell."""
        return next(reversed(self.filled), -1) + 1

    @property
    def years(self) -> set[int]:
        return {index for index, text in self.filled.items() if _YEAR.fullmatch(text)}

    @cached_property
    def has_values(self) -> bool:
        """Says whether the line holds values. Two or more years are taken for the names of columns."""
        values = {index for index, text in self.filled.items() if kind_of(text) in VALUES}
        return bool(values) and not (len(values) > 1 and values == self.years)


class Likeness(NamedTuple):
    like: int
    """How many cells are values of the kind that their column holds."""
    unlike: int
    """How many cells are of another kind than their column holds, such as a word above numbers."""


class Pattern:
    """The kind of cell that each column of some rows mostly holds."""

    _ROWS, _CELLS = 30, 100
    """Only this many are looked at."""

    def __init__(self, rows: Sequence[Line]) -> None:
        self._rows = rows[: self._ROWS]
        self._kinds: dict[int, Kind | None] = {}

    def kind(self, index: int) -> Kind | None:
        if index not in self._kinds:
            kinds = Counter(kind_of(row.filled[index]) for row in self._rows if index in row.filled)
            del kinds["nothing"]
            usual = (kind for kind, count in kinds.items() if 2 * count > kinds.total())
            self._kinds[index] = next(usual, None)
        return self._kinds[index]

    def compare(self, line: Line) -> Likeness:
        like = unlike = 0
        for index, text in islice(line.filled.items(), self._CELLS):
            own, usual = kind_of(text), self.kind(index)
            like += own == usual and own in VALUES
            unlike += own not in (usual, "nothing") and (usual in VALUES or (own, usual) == ("word", "code"))
        return Likeness(like, unlike)
