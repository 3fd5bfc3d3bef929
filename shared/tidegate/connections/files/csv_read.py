"""Streams a CSV file. Arrow parses it a block at a time, and Python sees only the irregular records."""

from collections.abc import Iterator
from functools import reduce
from itertools import chain
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tidegate.connections.base import FAULT, Source
from tidegate.connections.files import text
from tidegate.connections.files.csv_grammar import Record, Unclosed, quote
from tidegate.connections.files.csv_layout import Layout, find_layout, unclosed
from tidegate.connections.files.header import SAMPLE
from tidegate.connections.files.request import LONGEST_ROW, MIB, MOST_COLUMNS, NoTable, Read
from tidegate.connections.files.text_cells import with_properties
from tidegate.connections.matching import select_columns
from tidegate.schema.errors import BadData
from tidegate.schema.names import quoted


def _ended(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Ends the last line."""
    last = b"\n"
    for last in chunks:
        yield last
    if not last.endswith(b"\n"):
        yield b"\n"


def _whole_lines(data: bytes) -> int:
    """A CR at the very end may be half of a CRLF."""
    feed = data.rfind(b"\n")
    return max(feed, data.rfind(b"\r", feed + 1, -1)) + 1


def _too_long(dataset: str, line: int) -> BadData:
    return BadData(
        f"{quoted(dataset)}, line {line}: a row is longer than {LONGEST_ROW // MIB} MiB, "
        "or a quote in it is not closed"
    )


def begin(file: BinaryIO, request: Read) -> tuple[Layout | None, bytes, Iterator[bytes]]:
    """The file's layout (None if it is blank), the bytes read to find it, and the rest."""
    chunks = _ended(text.chunks(file, request.dataset, request.properties.encoding))
    head = b""
    for chunk in chunks:
        head += chunk
        if len(head) > LONGEST_ROW or (head.count(b"\n", 0, MIB) > SAMPLE and len(head) > MIB):
            break
    lines = head[: _whole_lines(head)]
    if head and not lines:
        raise _too_long(request.dataset, 1)
    layout = find_layout(lines, request)
    if layout is None:
        if len(lines) < len(head) or lines.translate(None, text.BOM + b'\r\n\t ,;|"'):
            raise BadData(f"{quoted(request.dataset)} has no header in its first {SAMPLE} lines")
    elif len(layout.header) > MOST_COLUMNS:
        raise BadData(f"{quoted(request.dataset)} has more than {MOST_COLUMNS:,} columns")
    elif "\0" in text.decode(head[: layout.header_end], request.dataset, request.properties.encoding):
        raise text.wrong_encoding(request.dataset, request.properties.encoding)
    return layout, head, chunks


class Rows:
    """The rows below a header: the columns at `places`, then the fault."""

    def __init__(self, layout: Layout, places: list[int], request: Read) -> None:
        self._request, self._grammar, self._places = request, layout.grammar, places
        self._start, self._width, self._header_width = layout.header_end, layout.width, len(layout.header)
        names = layout.names
        self._named_width = max(names) + 1
        self._unnamed = [place for place in range(max(self._width, self._header_width)) if place not in names]
        self._regular = layout.grammar.regular_record(self._width)
        self._columns = [str(place) for place in range(self._width)]
        self._line = 1
        self.schema = pa.schema([(name, pa.string()) for name in (*(names[at] for at in places), FAULT)])

    def batches(self, head: bytes, chunks: Iterator[bytes]) -> Iterator[pa.RecordBatch]:
        self._line += text.count_lines(head, 0, self._start)
        data = b""
        first = (head[at : at + text.CHUNK] for at in range(self._start, len(head), text.CHUNK))
        for chunk in chain(first, chunks):
            data += chunk
            end = _whole_lines(data)
            done = self._grammar.regular_until(data, end)
            table = self._regular_rows(data, done) if done else None
            if table is None:
                done = 0
            else:
                yield from self._selected(table, pa.nulls(table.num_rows, pa.string()))
            if done < end:
                mended, faults, done = self._mend(data, done, end)
                if faults:
                    yield from self._selected(self._parse(mended), pa.array(faults, pa.string()))
            data = data[done:]
            if len(data) > LONGEST_ROW:
                raise _too_long(self._request.dataset, self._line)
        try:
            if data:
                self._grammar.record(data, 0, len(data))
        except Unclosed as error:
            raise unclosed(
                self._request.dataset, self._line + text.count_lines(data, 0, error.place)
            ) from None

    def _parse(self, block: bytes | memoryview) -> pa.Table:
        # Arrow drops a byte-order mark that starts a block, though here it is part of a cell.
        marked = block[: len(text.BOM)] == text.BOM
        return pyarrow.csv.read_csv(
            pa.BufferReader(text.BOM + block if marked else block),
            pyarrow.csv.ReadOptions(column_names=self._columns, block_size=len(block) + 8, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=self._grammar.separator.decode(), newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(self._columns, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )

    def _regular_rows(self, data: bytes, end: int) -> pa.Table | None:
        """None if a record needs mending."""
        separator = self._grammar.separator
        block = (
            data[:end].replace(separator + b" ", separator)
            if self._grammar.spaced
            else memoryview(data)[:end]
        )
        try:
            table = self._parse(block)
        except pa.ArrowInvalid:
            return None
        if any(table[at].null_count < table.num_rows for at in self._unnamed if at < self._width):
            return None
        self._line += text.count_lines(data, 0, end) if b'"' in data else table.num_rows
        return table

    def _selected(self, table: pa.Table, faults: pa.Array) -> list[pa.RecordBatch]:
        selected = pa.table([*(table[place] for place in self._places), faults], schema=self.schema)
        if self._width > 1 and all(column.null_count for column in table.columns):
            selected = selected.filter(reduce(pc.or_, map(pc.is_valid, [*table.columns, faults])))
        return [batch for batch in selected.to_batches() if batch.num_rows]

    def _mend(self, data: bytes, start: int, end: int) -> tuple[bytes, list[str | None], int]:
        """The whole records from `start`, made regular; the fault of each; and where they end."""
        dataset, grammar = self._request.dataset, self._grammar
        text.decode(data[start:end], dataset, self._request.properties.encoding, self._line)
        records: list[bytes] = []
        faults: list[str | None] = []
        place = counted = start
        quick = not grammar.spaced and not self._unnamed
        while place < end:
            if quick and (match := self._regular.match(data, place, end)):
                records.append(match[0].rstrip(b"\r\n"))
                faults.append(None)
                place = match.end()
                continue
            self._line += text.count_lines(data, counted, place)
            counted = place
            try:
                record = grammar.record(data, place, end)
            except Unclosed as error:
                if error.so_far:
                    break
                raise unclosed(dataset, self._line + text.count_lines(data, place, error.place)) from None
            if self._width == 1 or any(cell and cell.strip() for cell in record.cells) or b"" in record.cells:
                fault = self._fault(record)
                records.append(grammar.separator.join(map(quote, self._fitted(record.cells, fault))))
                faults.append(fault and f"line {self._line} {fault}")
            place = record.end
        self._line += text.count_lines(data, counted, place)
        return b"\n".join([*records, b""]), faults, place

    def _fault(self, record: Record) -> str | None:
        count = len(record.cells)
        if record.bad_quote:
            return "has a quote inside a quoted cell that is not doubled"
        if count not in (self._width, self._header_width, self._named_width):
            return f"has {count} cell{'s' * (count != 1)}, but the header has {self._header_width}"
        for place in self._unnamed:
            if place < count and (record.cells[place] or b"").strip():
                return f"has a cell in column {place + 1}, which has no name in the header"
        return None

    def _fitted(self, cells: list[bytes | None], fault: str | None) -> list[bytes | None]:
        """A faulty row's surplus cells stay with its last named one."""
        last = self._named_width - 1
        if fault and len(cells) > self._named_width:
            cells = [*cells[:last], self._grammar.separator.join(cell or b"" for cell in cells[last:])]
        return (cells + [None] * self._width)[: self._width]


def read(file: BinaryIO, request: Read) -> Source:
    layout, head, chunks = begin(file, request)
    if layout is None:
        raise NoTable(f"{quoted(request.dataset)} is empty: it has no header")
    names = layout.names
    try:
        chosen = select_columns(
            [*names.values()], request.declared, extra=request.extra, dataset=request.dataset
        )
    except BadData as error:
        if len(names) > 1:
            raise
        raise BadData(
            f"{error}; if the file has more than one column, set the property `separator`"
        ) from None
    places = list(names)
    rows = Rows(layout, [places[each] for each in chosen], request)
    return with_properties(Source(rows.schema, rows.batches(head, chunks)), request)
