"""Reads one sheet of a workbook as a table of text."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from typing import BinaryIO

import pyarrow as pa

from tidegate.connections.base import BLANK, FAULT, LONG_ROW_BYTES, Source
from tidegate.connections.columns import select_columns
from tidegate.connections.files.header import (
    SAMPLE,
    Cells,
    column_names,
    find_header,
    matches,
    require_header,
)
from tidegate.connections.files.request import MIB, NoTable, Read
from tidegate.connections.files.text_cells import with_properties
from tidegate.connections.files.xlsx_book import Book, Row, as_workbook
from tidegate.connections.files.xlsx_values import column_letters
from tidegate.schema.columns import Schema
from tidegate.schema.names import quoted


@dataclass(frozen=True)
class Table:
    names: dict[int, str]
    header: Row
    below: Iterator[Row]

    def is_blank(self, row: Row) -> bool:
        return not (row.cells or row.fault or (row.stated_null and len(self.names) == 1))


def find_table(book: Book, sheet: str, declared: Schema) -> Table:
    rows = book.rows(sheet)
    first = list(islice(rows, SAMPLE))
    grid: list[Cells] = []
    owners: dict[int, int] = {}
    for at, row in enumerate(first):
        if at and row.number > first[at - 1].number + 1:
            grid.append([])
        owners[len(grid)] = at
        grid.append([row.cells.get(place) for place in range(max(row.cells, default=-1) + 1)])
    place = find_header(grid, declared)
    if place is None:
        raise NoTable(f"the sheet {quoted(sheet)} of {quoted(book.dataset)} is empty: it has no header")
    names = column_names(grid[place], grid[place + 1 :])
    return Table(names, first[owners[place]], chain(first[owners[place] + 1 :], rows))


def _only_sheet_with_the_columns(book: Book, declared: Schema) -> str | None:
    """None unless it has them all, and no other sheet has any."""
    found = {}
    for sheet in book.shown if declared and len(book.shown) > 1 else ():
        with suppress(NoTable):
            found[sheet] = matches([*find_table(book, sheet, declared).names.values()], declared)
    having = [sheet for sheet, count in found.items() if count]
    return having[0] if len(having) == 1 and found[having[0]] == len(declared) else None


def read(file: BinaryIO, request: Read) -> Source:
    with as_workbook(request.dataset):
        book = Book(file, request.dataset)
        sheet = request.properties.sheet or _only_sheet_with_the_columns(book, request.declared)
        table = find_table(book, book.choose(sheet), request.declared)
    require_header(table.names.values(), request.declared, request.dataset)
    named = list(table.names)
    chosen = select_columns(
        [*table.names.values()], request.declared, extra=request.extra, dataset=request.dataset
    )
    places = [named[each] for each in chosen]
    names = [table.names[place] for place in places]
    schema = pa.schema([(name, pa.string()) for name in (*names, FAULT)])
    skipped = Counter[str]()

    def cells(row: Row) -> list[str | None]:
        # A stored number is spelt like the text around it, so that `decimal` reads both alike.
        for place in row.numbers if request.properties.decimal == "," else ():
            row.cells[place] = row.cells[place].replace(".", ",")
        stray = (place for place in row.cells.keys() - table.names.keys() if row.cells[place].strip())
        fault = row.fault
        if (first := min(stray, default=None)) is not None:
            fault = f"cell {column_letters(first)}{row.number} is in a column that has no name in the header"
        return [*map(row.cells.get, places), fault]

    def batches() -> Iterator[pa.RecordBatch]:
        rows, size = [], 0
        with as_workbook(request.dataset):
            # The last of a sheet's rows only marks their end.
            for row, _ in pairwise(table.below):
                if table.is_blank(row):
                    skipped[BLANK] += 1
                else:
                    rows.append(cells(row))
                    size += sum(map(len, row.cells.values())) + 64 * len(schema)
                if size > 16 * MIB:
                    yield pa.record_batch(list(zip(*rows, strict=True)), schema=schema)
                    rows, size = [], 0
        if rows:
            yield pa.record_batch(list(zip(*rows, strict=True)), schema=schema)

    return with_properties(
        Source(schema, batches(), skipped, lambda: book.longest_text() * len(places) > LONG_ROW_BYTES),
        request,
    )
