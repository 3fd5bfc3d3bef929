"""What old and new workbooks have in common: named sheets, rows of text, and merged cells."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from tidegate.connections.files.formats.base import LONGEST_ROW, MIB, NoTable
from tidegate.connections.files.formats.excel import values
from tidegate.schema.errors import BadData
from tidegate.schema.names import fold, quoted, unknown


class NotAWorkbook(BadData):
    pass


@dataclass
class Row:
    """One row of a sheet. Its cells are keyed by their column's index, which counts from 0."""

    number: int
    cells: dict[int, str] = field(default_factory=dict)
    numbers: set[int] = field(default_factory=set)
    """The indexes of the cells that are stored as numbers."""
    errors: set[int] = field(default_factory=set)
    """The indexes of the cells that hold a spreadsheet's error, such as `#DIV/0!`."""
    faults: dict[int, str] = field(default_factory=dict)
    """For each cell that has no value to give, the reason."""
    stated_null: bool = False
    """It has a cell with neither value nor style, which is how a null is written in a one-column sheet."""

    def add_number(self, index: int, number: float, shape: values.Shape, epoch: datetime) -> None:
        """Adds a stored number as what its format makes of it, which may be a date or a time."""
        try:
            self.cells[index] = values.number_text(number, shape, epoch)
        except (ValueError, OverflowError):
            self.cells[index] = str(number)
            self.faults[index] = "is not a possible number, date or time"
        else:
            if shape == "exact" or not isinstance(shape, str):
                self.numbers.add(index)

    def add_error(self, index: int, text: str) -> None:
        self.cells[index] = text
        self.errors.add(index)


class Merge(NamedTuple):
    """A merged cell, by the numbers of its first and last rows and the index of its first column."""

    top: int
    bottom: int
    left: int


class Workbook(ABC):
    dataset: str
    sheets: dict[str, str]
    """For each sheet of cells, by name, where the file keeps it."""
    shown: list[str]
    """The sheets that are not hidden."""

    @abstractmethod
    def stored_rows(self, sheet: str) -> Iterator[Row]:
        """Gives the rows as the file stores them, where only the first row of a merged cell has its value."""

    @abstractmethod
    def merges(self, sheet: str) -> Iterable[Merge]: ...

    @abstractmethod
    def longest_text(self) -> int:
        """Returns the length of the longest text that several cells may share."""

    def rows(self, sheet: str) -> Iterator[Row]:
        """Gives the rows with each cell that is merged downwards in all of its rows.

        A row with no cell of its own stays blank: it is only the lower part of a tall row.
        """
        waiting = sorted((each for each in self.merges(sheet) if each.bottom > each.top), reverse=True)
        above: dict[int, tuple[int, Row]] = {}  # By index: the merge's last row, and its cell.
        for row in self.stored_rows(sheet):
            if above and (row.cells or row.faults):
                above = {index: each for index, each in above.items() if each[0] >= row.number}
                # Some programs store a value beneath a merge. The row keeps such a value of its own.
                for index in above.keys() - row.cells.keys():
                    _copy(above[index][1], row, index)
            while waiting and waiting[-1].top <= row.number:
                top, bottom, index = waiting.pop()
                if top == row.number:
                    above[index] = bottom, _copy(row, Row(top), index)
            if sum(map(len, row.cells.values())) > LONGEST_ROW:
                raise BadData(f"a row of {quoted(self.dataset)} has over {LONGEST_ROW // MIB} MiB of text")
            yield row

    def choose(self, sheet: str | None) -> str:
        """Finds the sheet of that name or, with no name, the one visible sheet that has cells."""
        if sheet is not None:
            for name in self.sheets:
                if fold(name) == fold(sheet):
                    return name
            raise NoTable(f"{quoted(self.dataset)} has {unknown('sheet', sheet, self.sheets)}")
        names = self.shown
        if len(names) > 1:
            names = [
                name for name in names if any(row.cells or row.faults for row in self.stored_rows(name))
            ] or names[:1]
        if not self.sheets:
            raise BadData(f"{quoted(self.dataset)} has no sheet of cells")
        if len(names) != 1:
            raise BadData(
                f"{quoted(self.dataset)} has {len(self.sheets)} sheets: set the property `sheet` to one of "
                + ", ".join(map(quoted, list(self.sheets)[:20]))
            )
        return names[0]


def _copy(source: Row, target: Row, index: int) -> Row:
    if index in source.cells:
        target.cells[index] = source.cells[index]
    if index in source.faults:
        target.faults[index] = source.faults[index]
    if index in source.numbers:
        target.numbers.add(index)
    if index in source.errors:
        target.errors.add(index)
    return target
