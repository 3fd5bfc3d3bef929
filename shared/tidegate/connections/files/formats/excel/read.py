"""Reads one sheet of a workbook as a table of text."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import BinaryIO

import pyarrow as pa

from tidegate.connections.base import BLANK, FAULT, LONG_ROW_BYTES, Read, Source
from tidegate.connections.columns import select_columns
from tidegate.connections.files.formats.base import MIB, NoTable
from tidegate.connections.files.formats.excel.sheet import Row, Workbook
from tidegate.connections.files.formats.excel.values import ERRORS, column_letters
from tidegate.connections.files.formats.excel.xlsx_book import Book, as_workbook
from tidegate.connections.files.formats.layout.decision import SAMPLE, Table, read_table
from tidegate.connections.files.formats.layout.lines import Line
from tidegate.connections.files.formats.layout.names import matches
from tidegate.connections.files.formats.null_values import with_properties
from tidegate.schema.columns import Schema
from tidegate.schema.errors import BadData
from tidegate.schema.names import quoted


@dataclass(frozen=True)
class SheetLine(Line):
    row: Row = field(kw_only=True)


def find_table(book: Workbook, sheet: str, request: Read) -> Table[SheetLine]:
    def lines() -> Iterator[SheetLine]:
        """Gives the sheet's rows as lines. A run of blank rows is given as one, so that a table far down a
        sheet is found."""
        last = end = 0
        for row in book.rows(sheet):
            end = row.number
            if row.cells or row.faults or row.stated_null:
                if row.number > last + 1:
                    yield SheetLine(last + 1, [], row=Row(last + 1))
                    folded[BLANK] += row.number - last - 2
                last = row.number
                cells = list(map(row.cells.get, range(max(row.cells, default=0) + 1)))
                fault = next((f"{_cell(row, index)} {why}" for index, why in row.faults.items()), None)
                yield SheetLine(row.number, cells, fault, row=row)
        folded[BLANK] += end - last

    def rows(table: Table[SheetLine]) -> Iterator[SheetLine]:
        yield from table.rows
        table.skipped.update(+folded)

    folded = Counter[str]()
    if table := read_table(lines(), request):
        return replace(table, rows=rows(table))
    raise NoTable(f"the sheet {quoted(sheet)} of {quoted(book.dataset)} is empty: it has no header")


def _cell(row: Row, index: int) -> str:
    return f"cell {column_letters(index)}{row.number}"


def most_named(book: Workbook, sheet: str, declared: Schema) -> int:
    """Counts the most declared columns that one of the sheet's first rows names."""
    rows = islice(book.stored_rows(sheet), SAMPLE)
    return max((matches(row.cells.values(), declared) for row in rows), default=0)


def _only_sheet_with_the_columns(book: Workbook, request: Read) -> str | None:
    """Finds the sheet that has all the declared columns, unless another sheet has any of them."""
    found, declared = {}, request.declared
    for sheet in book.shown if declared and len(book.shown) > 1 else ():
        try:
            found[sheet] = matches(find_table(book, sheet, request).layout.names.values(), declared)
        except BadData:
            # A sheet that names the columns is a candidate even if its layout is in doubt.
            found[sheet] = most_named(book, sheet, declared)
    having = [sheet for sheet, count in found.items() if count]
    return having[0] if len(having) == 1 and found[having[0]] == len(declared) else None


def _open(file: BinaryIO, dataset: str) -> Workbook:
    if dataset.lower().endswith(".xls"):
        from tidegate.connections.files.formats.excel.xls_book import OldBook

        return OldBook(file, dataset)
    return Book(file, dataset)


class _Columns:
    """Picks the cells of the columns that are read out of each row, and finds the reason to reject it."""

    def __init__(self, names: dict[int, str], request: Read) -> None:
        declared, named = request.declared, list(names)
        chosen = select_columns([*names.values()], declared, extra=request.extra, dataset=request.dataset)
        self._names, self.indexes = names, [named[each] for each in chosen]
        self.schema = pa.schema([(name, pa.string()) for name in (*map(names.get, self.indexes), FAULT)])
        kinds = {
            index: declared[name].kind for index in self.indexes if (name := declared.find(names[index]))
        }
        # In a column of another type, an error's text is a bad cell, which the input's `on_error` handles.
        self._texts = {index for index in self.indexes if kinds.get(index, "text") == "text"}
        self._clearable = self._texts & kinds.keys() if request.clears else set()
        self.cleared = Counter[str]()
        self._nulls = request.properties.null_values or []
        # A read with no declarations is a profile's or a sample's, which types the columns afterwards.
        has_comma = request.properties.decimal == ","
        self._commas = set(kinds if declared else self.indexes) if has_comma else set()

    def cells(self, line: SheetLine) -> list[str | None]:
        row, fault = line.row, line.fault
        # A stored number is formatted like the text around it, so that `decimal` reads both alike.
        for index in self._commas & row.numbers:
            row.cells[index] = row.cells[index].replace(".", ",")
        for index in sorted(row.errors & self._texts):
            if row.cells[index] not in self._nulls and index not in self._clearable:
                fault = fault or self._error(row, index)
        cells = list(map(row.cells.get, self.indexes))
        if strays := sorted(line.filled.keys() - self._names.keys()):
            fault = fault or f"{_cell(row, strays[0])} is in a column that has no name in the header"
            if cells:  # As in CSV, the rejected row keeps them in its last column.
                cells[-1] = ",".join([cells[-1] or "", *(row.cells[index] for index in strays)])
        for index in () if fault else row.errors & self._clearable:
            cells[self.indexes.index(index)] = None
            self.cleared[self._names[index]] += row.cells[index] not in self._nulls
        return [*cells, fault]

    def _error(self, row: Row, index: int) -> str:
        error = f"the error {row.cells[index]}" if row.cells[index] in ERRORS else "an error"
        return (
            f"{quoted(self._names[index])} has {error} in {_cell(row, index)}; "
            "mend its formula, or list the error in the property `null_values`"
        )


def read(file: BinaryIO, request: Read) -> Source:
    with as_workbook(request.dataset):
        book = _open(file, request.dataset)
        sheet = request.properties.sheet or _only_sheet_with_the_columns(book, request)
        table = find_table(book, book.choose(sheet), request)
    columns = _Columns(table.layout.names, request)
    schema = columns.schema

    def batches() -> Iterator[pa.RecordBatch]:
        rows, size = [], 0
        with as_workbook(request.dataset):
            for line in table.rows:
                rows.append(columns.cells(line))
                size += sum(map(len, line.row.cells.values())) + 64 * len(schema)
                if size > 16 * MIB:
                    yield pa.record_batch(list(zip(*rows, strict=True)), schema=schema)
                    rows, size = [], 0
        if rows:
            yield pa.record_batch(list(zip(*rows, strict=True)), schema=schema)

    def may_swell() -> bool:
        return book.longest_text() * len(columns.indexes) > LONG_ROW_BYTES

    return with_properties(
        Source(schema, batches(), table.skipped, may_swell, table.layout.note(), columns.cleared), request
    )
