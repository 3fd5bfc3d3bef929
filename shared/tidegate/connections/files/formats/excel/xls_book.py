"""Reads an `.xls` workbook, of Excel 2003 or earlier, through xlrd."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import xlrd

from tidegate.connections.files.formats.base import MIB
from tidegate.connections.files.formats.excel import values
from tidegate.connections.files.formats.excel.sheet import Merge, NotAWorkbook, Row, Workbook
from tidegate.schema.errors import BadData
from tidegate.schema.names import quoted

LARGEST_FILE = 64 * MIB


class OldBook(Workbook):
    """The format cannot be streamed, so the file and one sheet at a time are held in memory."""

    def __init__(self, file: BinaryIO, dataset: str) -> None:
        self.dataset = dataset
        content = file.read(LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            raise BadData(f"{quoted(dataset)} is larger than {LARGEST_FILE // MIB} MiB; save it as .xlsx")
        with self._explained():
            self._book = xlrd.open_workbook(
                file_contents=content,
                logfile=io.StringIO(),
                formatting_info=True,
                on_demand=True,
                ragged_rows=True,
            )
        self.sheets = {name: name for name in self._book.sheet_names()}
        self.shown = [name for name in self.sheets if not self._sheet(name).visibility]
        self._epoch = values.EPOCH_1904 if self._book.datemode else values.EPOCH_1900
        codes = {number: each.format_str for number, each in self._book.format_map.items()}
        self._shapes = {
            index: values.shape_of(style.format_key, codes.get(style.format_key))
            for index, style in enumerate(self._book.xf_list)
        }

    def stored_rows(self, sheet: str) -> Iterator[Row]:
        found = self._sheet(sheet)
        for row_index in range(found.nrows):
            row = Row(row_index + 1)
            for index, cell in enumerate(found.row(row_index)):
                match cell.ctype:
                    case xlrd.XL_CELL_TEXT if cell.value:
                        row.cells[index] = cell.value
                    case xlrd.XL_CELL_NUMBER | xlrd.XL_CELL_DATE:
                        row.add_number(index, cell.value, self._shapes.get(cell.xf_index), self._epoch)
                    case xlrd.XL_CELL_BOOLEAN:
                        row.cells[index] = "true" if cell.value else "false"
                    case xlrd.XL_CELL_ERROR:
                        row.add_error(index, xlrd.error_text_from_code.get(cell.value, "#N/A"))
            yield row

    def merges(self, sheet: str) -> list[Merge]:
        ranges = self._sheet(sheet).merged_cells
        return [Merge(top + 1, bottom, left) for top, bottom, left, _ in ranges]

    def longest_text(self) -> int:
        return max(map(len, self._book._sharedstrings or ()), default=0)

    def _sheet(self, name: str) -> Any:
        with self._explained():
            # xlrd reads the oldest formats whole, and cannot load their sheets a second time.
            for other in self.sheets if self._book.on_demand else ():
                if other != name:
                    self._book.unload_sheet(other)
            return self._book.sheet_by_name(name)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Replaces the many errors that xlrd raises for a damaged file, since their messages may quote its
        bytes."""
        try:
            yield
        except MemoryError:
            raise
        except Exception:
            raise NotAWorkbook(
                f"{quoted(self.dataset)} is damaged, has a password, or is not an xls workbook (some "
                "programs give that name to HTML or text); open it and save it as .xlsx"
            ) from None
