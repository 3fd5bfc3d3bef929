"""Streams the rows of a sheet's XML through the parser of openpyxl's read-only mode.

The parser is used directly because openpyxl's read-only worksheet trusts the size that a sheet states, and
cannot tell a formula with no saved result from an empty cell.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from typing import IO, Any
from xml.etree.ElementTree import Element, iterparse

from openpyxl.worksheet._reader import FORMULA_TAG, INLINE_STRING, ROW_TAG, VALUE_TAG, WorkSheetParser
from openpyxl.xml.constants import SHEET_MAIN_NS

from tidegate.connections.files.formats.base import LONGEST_ROW, MIB, MOST_COLUMNS
from tidegate.connections.files.formats.excel import values
from tidegate.connections.files.formats.excel.sheet import Row
from tidegate.schema.errors import BadData
from tidegate.schema.names import quoted

MOST_ROWS, MOST_TAGS, MOST_LEVELS = 1_048_576, 1_000_000, 64

_STRICT = b'"http://purl.oclc.org/ooxml/spreadsheetml/main"'
_TEXT, _RUN, _SHARED = (f"{{{SHEET_MAIN_NS}}}{tag}" for tag in ("t", "r", "si"))
_LONG_FRACTION = re.compile(r"-?(?=[0-9.]{17,24}\Z)[0-9]+\.[0-9]+")


class _Metered:
    """A part's XML, which is refused once too much of it has been read since the last `release`."""

    def __init__(self, file: IO[bytes], where: str) -> None:
        self._file, self._where, self._bytes, self._tags = file, where, 0, 0
        self._is_first = True

    def read(self, size: int = 65_536, /) -> bytes:
        chunk = self._file.read(size)
        if self._is_first:
            # Excel's "strict" workbooks have the same elements under a name that openpyxl does not know.
            chunk, self._is_first = chunk.replace(_STRICT, f'"{SHEET_MAIN_NS}"'.encode(), 1), False
        self._bytes, self._tags = self._bytes + len(chunk), self._tags + chunk.count(b"<")
        if self._bytes > LONGEST_ROW or self._tags > MOST_TAGS:
            raise BadData(f"{self._where} has over {LONGEST_ROW // MIB} MiB or {MOST_TAGS:,} tags of XML")
        return chunk

    def release(self) -> None:
        self._bytes = self._tags = 0


def _elements(file: IO[bytes], tag: str, where: str) -> Iterator[Element]:
    """Gives the elements with this tag up to the end of their parent, and keeps none in memory."""
    metered, parents, holder = _Metered(file, where), list[Element](), None
    for event, element in iterparse(metered, ("start", "end")):
        if event == "start":
            parents.append(element)
            if len(parents) > MOST_LEVELS:
                raise ValueError
        elif parents.pop().tag == tag:
            yield element
            if holder is None:
                holder = parents[-1]
            holder.clear()
            metered.release()
        elif element is holder:
            return
    if not element.tag.startswith(f"{{{SHEET_MAIN_NS}}}"):
        raise ValueError


def _text(element: Element) -> str:
    """Joins a text's runs. openpyxl's own reading drops every `x005F_`, and leaves `_x000D_` as it is."""
    runs = [
        each.findtext(_TEXT) if each.tag == _RUN else each.text
        for each in element
        if each.tag in (_TEXT, _RUN)
    ]
    return values.unescape("".join(filter(None, runs)))


def shared_texts(file: IO[bytes], dataset: str) -> list[str]:
    return list(map(_text, _elements(file, _SHARED, f"a shared text of {quoted(dataset)}")))


class RowParser(WorkSheetParser):
    """openpyxl finds each cell's position and stored value, and this class formats the value as text."""

    def __init__(
        self, file: IO[bytes], texts: Sequence[str], shapes: Mapping[int, values.Shape], epoch: datetime
    ) -> None:
        super().__init__(file, texts, data_only=True)
        self._file, self._shapes, self._epoch, self._row = file, shapes, epoch, Row(0)

    def rows(self, dataset: str) -> Iterator[Row]:
        for count, element in enumerate(_elements(self._file, ROW_TAG, f"a row of {quoted(dataset)}"), 1):
            self._row = Row(0)
            self._row.number, _ = self.parse_row(element)  # type: ignore[arg-type]
            if count > MOST_ROWS:
                raise BadData(f"a sheet of {quoted(dataset)} has more than {MOST_ROWS:,} rows")
            self.row_dimensions.clear()
            yield self._row

    def parse_cell(self, element: Any) -> Any:
        if not element.tag.endswith("}c"):
            return
        row, kind, inline = self._row, element.get("t"), element.find(INLINE_STRING)
        if kind == "inlineStr":
            element.set("t", "str")
        elif kind == "b" and (word := element.findtext(VALUE_TAG)) in ("true", "false"):
            element.find(VALUE_TAG).text = str(int(word == "true"))
        try:
            cell = super().parse_cell(element)
        except ValueError:
            # Read as text, the cell can fail again only for its place or its style, which is damage.
            element.set("t", "str")
            self.col_counter -= "r" not in element.attrib
            cell = super().parse_cell(element)
            row.faults[cell["column"] - 1] = "is not a possible number, date or time"
        index, value = cell["column"] - 1, cell["value"]
        if index >= MOST_COLUMNS:
            raise ValueError
        shape = self._shapes.get(cell["style_id"] or 0)
        match value:
            case _ if inline is not None and kind == "inlineStr":
                row.cells[index] = _text(inline)
            case None if element.find(FORMULA_TAG) is None:
                row.stated_null |= len(element.attrib) == 1
            case None:
                if kind != "str" or element.find(VALUE_TAG) is None:
                    row.faults[index] = "has a formula with no saved result; open the workbook and save it"
            case str() if kind == "s":
                row.cells[index] = value
            case str() if kind == "e":
                row.add_error(index, value)
            case str() if _is_computed_number(value, element):
                row.add_number(index, float(value), shape, self._epoch)
            case str():
                row.cells[index] = values.unescape(value)
            case bool():
                row.cells[index] = "true" if value else "false"
            case int() | float():
                row.add_number(index, value, shape, self._epoch)
            case datetime() if shape == "date" and value.time() == time():
                row.cells[index] = value.date().isoformat()
            case date() | time():
                row.cells[index] = value.isoformat()
            case timedelta():
                row.cells[index] = values.duration_text(value)


def _is_computed_number(text: str, cell: Element) -> bool:
    """Some programs save a formula's number as text. No spreadsheet makes a text of 16 or 17 such digits."""
    is_long = _LONG_FRACTION.fullmatch(text) and repr(float(text)) == text
    return bool(is_long) and cell.find(FORMULA_TAG) is not None
