"""The rows of a CSV file. They are parsed a block at a time, and Python sees only irregular records."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from itertools import chain, islice

import pyarrow as pa

from tidegate.connections.base import BLANK, FAULT, Read
from tidegate.connections.files.formats import text
from tidegate.connections.files.formats.base import LONGEST_ROW, MIB
from tidegate.connections.files.formats.csv.blocks import parse_regular
from tidegate.connections.files.formats.csv.ending import Block, without_footer
from tidegate.connections.files.formats.csv.grammar import FixedWidths, Grammar, Record, Unclosed, quote
from tidegate.connections.files.formats.csv.layout import TextLayout
from tidegate.connections.files.formats.csv.quotes import SWALLOWS, SwallowedRows, unclosed
from tidegate.connections.files.formats.layout.decision import REPEATED_HEADER, REPEATS_ONLY_NAME
from tidegate.schema.errors import BadData
from tidegate.schema.names import quoted
from tidegate.threads import mapped_ahead

WORTH_POLARS = 2 * MIB
"""A smaller block does not repay loading Polars."""
_PARSERS = 2
"""So many blocks are parsed at once. With one, the cores would wait while a block is read and checked."""
_RETURN, _FEED = b"\r\n"
_BLOCK_MEMORY = max(64 // max(os.cpu_count() or 1, 2), 24) * MIB
"""Each batch costs the engine some milliseconds, so a block has as many chunks as fit in this much memory
once they are parsed. The engine holds a few batches for each core."""
_MOST_CHUNKS = 3
_CELL_BYTES = 16
"""A parsed cell takes so many bytes besides its text."""
_WIDE = 512
"""With so many columns a block stays one chunk, since the engine holds many times its size."""


def whole_lines(data: bytes) -> int:
    """Finds where the whole lines end. A CR at the very end may be half of a CRLF."""
    feed = data.rfind(b"\n")
    return max(feed, data.rfind(b"\r", feed + 1, -1)) + 1


def too_long(dataset: str, line: int) -> BadData:
    return BadData(
        f"{quoted(dataset)}, line {line}: a row is longer than {LONGEST_ROW // MIB} MiB, "
        "or a quote in it is not closed"
    )


def _header_pattern(layout: TextLayout) -> re.Pattern[bytes]:
    """Finds at least every line that repeats the header, however its cells are quoted."""
    grammar = layout.grammar
    signs = re.escape(grammar.separator + grammar.quote + grammar.escape)
    gap = rb"[ \t%s]*+" % signs
    patterns = []
    for names in layout.table.repeatable:
        pieces = re.findall(rb"[^ \t%s]+" % signs, " ".join(names.values()).encode())
        patterns.append(gap.join(map(re.escape, pieces[:8])) + (gap + rb"[\r\n]") * (len(pieces) <= 8))
    return re.compile(b"|".join(patterns) if patterns else rb"\A(?!)")


class Rows:
    """The rows below a header: the columns at `indexes`, then the fault."""

    def __init__(self, layout: TextLayout, indexes: list[int], request: Read) -> None:
        self._request, self._grammar, self._indexes = request, layout.grammar, indexes
        self._start, self._width, self._header_width = layout.header_end, layout.width, layout.header_width
        self._layout, names = layout.table, layout.table.names
        self._named_width = max(names) + 1
        self._unnamed = [index for index in range(max(self._width, self._header_width)) if index not in names]
        self._regular = None if self._unnamed else layout.grammar.regular_record(self._width)
        self._blank = layout.grammar.separator * (self._width - 1) or None
        self._header = _header_pattern(layout)
        self._header_ends = [
            (line.reach - 1, line.cells[line.reach - 1] or "")
            for line in layout.table.header
            if line.filled in layout.table.repeatable
        ]
        """The last cell of each line of the header, by which a repeat is noticed among parsed rows."""
        self._swallowed = SwallowedRows(layout.grammar, layout.table, self._width)
        self._line = self._chunks_in_block = 1
        self.skipped = Counter(layout.table.above)
        self.schema = pa.schema([*((names[at], pa.string_view()) for at in indexes), (FAULT, pa.string())])

    def batches(self, head: bytes, chunks: Iterator[bytes]) -> Iterator[pa.RecordBatch]:
        for table, faults in without_footer(self._blocks(head, chunks), self._layout, self.skipped):
            last = pa.array(faults, pa.string()) if faults else pa.nulls(table.num_rows, pa.string())
            columns = [table[index] for index in self._indexes]
            yield from filter(len, pa.table([*columns, last], schema=self.schema).to_batches())

    def _blocks(self, head: bytes, chunks: Iterator[bytes]) -> Iterator[Block]:
        self._line += text.count_lines(head, 0, self._start)
        first = (head[at : at + text.CHUNK] for at in range(self._start, len(head), text.CHUNK))
        rest, lines = b"", self._lines(chain(first, chunks))
        parsed = mapped_ahead(
            lambda data: (data, self._clean_rows(data)), lines, threads=_PARSERS, ahead=_PARSERS - 1
        )
        for data, table in parsed:
            if rest:  # The block begins inside a record, so it was parsed in vain.
                table = self._clean_rows(data := rest + data)
            if table is None:
                blocks, done = self._rows(data[: whole_lines(data)])
            else:
                blocks, done = [Block(table)], len(data)
                self._line += table.num_rows
            yield from blocks
            rest = data[done:]
            self._chunks_in_block = self._fitting_chunks(sum(each.table.num_rows for each in blocks), done)
            if len(rest) > LONGEST_ROW:
                raise too_long(self._request.dataset, self._line)
        try:
            if rest:
                self._grammar.record(rest, 0, len(rest))
        except Unclosed as error:
            line = self._line + text.count_lines(rest, 0, error.offset)
            raise unclosed(self._request.dataset, line) from None

    def _fitting_chunks(self, rows: int, size: int) -> int:
        """Chooses the number of chunks in the next block, after one that had so many rows and bytes."""
        if not size or self._width >= _WIDE:
            return 1
        memory = text.CHUNK * (1 + rows * self._width * _CELL_BYTES / size)
        return max(1, min(int(_BLOCK_MEMORY / memory), _MOST_CHUNKS))

    def _lines(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Joins the chunks into blocks that end where a line does, unless none ends in their last chunk."""
        rest = b""
        while taken := list(islice(chunks, self._chunks_in_block)):
            last = taken.pop()
            end = whole_lines(last) or len(last)
            yield b"".join([rest, *taken, memoryview(last)[:end]])
            rest = last[end:]
        if rest:
            yield rest

    def _clean_rows(self, block: bytes) -> pa.Table | None:
        """Parses a large block in which each line is a sound row. Several threads call this at once."""
        grammar = self._grammar
        if len(block) < WORTH_POLARS or grammar.spaced or not grammar.suits_libraries(block):
            return None
        from tidegate.connections.files.formats.csv.clean import parse_clean

        table = parse_clean(block, grammar, self._width, self._header_ends)
        return table if table is not None and self._has_no_strays(table) else None

    def _rows(self, block: bytes) -> tuple[list[Block], int]:
        """Returns the block's whole records, and where they end."""
        grammar, width = self._grammar, self._width
        is_plain = grammar.suits_libraries(block)
        blocks = []
        done = grammar.regular_until(block, len(block)) if is_plain else 0
        table = self._regular_rows(block[:done]) if done else None
        if table is None:
            done = 0
        else:
            blocks.append(Block(table))
        if done < len(block):
            mended, faults, done = self._mend(block, done, len(block))
            if faults:
                blocks.append(Block(parse_regular(mended, Grammar(grammar.separator), width), faults))
        return blocks, done

    def _regular_rows(self, block: bytes) -> pa.Table | None:
        """Parses the records as they are. Returns None if one needs mending."""
        separator, lines = self._grammar.separator, text.count_lines(block, 0, len(block))
        block = block.replace(separator + b" ", separator) if self._grammar.spaced else block
        try:
            table = parse_regular(block, self._grammar, self._width)
        except pa.ArrowInvalid:
            return None
        if not self._has_no_strays(table) or self._header.search(block):
            return None
        if lines > table.num_rows and self._swallowed.in_table(table):
            return None
        self._line += lines
        if self._width > 1 and all(column.null_count for column in table.columns):
            import pyarrow.compute as pc

            filled = table.filter(reduce(pc.or_, map(pc.is_valid, table.columns)))
            self.skipped[BLANK] += table.num_rows - filled.num_rows
            return filled
        return table

    def _has_no_strays(self, table: pa.Table) -> bool:
        return all(table[at].null_count == table.num_rows for at in self._unnamed if at < self._width)

    def _mend(self, data: bytes, start: int, end: int) -> tuple[bytes, list[str | None], int]:
        """Returns the whole records from `start`, made regular; the fault of each; and where they end."""
        dataset, grammar = self._request.dataset, self._grammar
        text.decode(data[start:end], dataset, self._request.properties.encoding, self._line)
        records: list[bytes] = []
        faults: list[str | None] = []
        offset = counted = start
        may_repeat = bool(self._header.search(data, start, end))
        while offset < end:
            match = self._regular and self._regular.match(data, offset, end)
            line = match[0].rstrip(b"\r\n") if match else b""
            if match and not (
                _FEED in line or _RETURN in line or (may_repeat and self._header.search(match[0]))
            ):
                if line != self._blank:
                    records.append(line)
                    faults.append(None)
                else:
                    self.skipped[BLANK] += 1
                offset = match.end()
                continue
            self._line += text.count_lines(data, counted, offset)
            counted = offset
            try:
                record = grammar.record(data, offset, end)
            except Unclosed as error:
                if error.so_far:
                    break
                raise unclosed(dataset, self._line + text.count_lines(data, offset, error.offset)) from None
            is_header = may_repeat and self._repeats_header(record)
            if is_header and len(self._layout.names) > 1:
                self.skipped[REPEATED_HEADER] += 1
            elif (
                self._width == 1 or any(cell and cell.strip() for cell in record.cells) or b"" in record.cells
            ):
                fault = REPEATS_ONLY_NAME if is_header else self._fault(record)
                if text.count_lines(data, offset, record.end) > 1:
                    fault = self._fault_over_lines(record, fault)
                records.append(grammar.separator.join(map(quote, self._fitted(record.cells, fault))))
                faults.append(fault and f"line {self._line} {fault}")
            else:
                self.skipped[BLANK] += 1
            offset = record.end
        self._line += text.count_lines(data, counted, offset)
        return b"\n".join([*records, b""]), faults, offset

    def _repeats_header(self, record: Record) -> bool:
        texts = record.texts
        is_noticed = any(texts[index : index + 1] == [cell] for index, cell in self._header_ends)
        return is_noticed and self._layout.repeats_header(texts)

    def _fault_over_lines(self, record: Record, fault: str | None) -> str | None:
        """Returns the fault of a record that takes several lines."""
        if fault:
            return f"{fault}; a quote joins it to the next line: if that is plain text, set `quote` to none"
        if not any(self._swallowed.in_cell(index, cell) for index, cell in enumerate(record.texts) if cell):
            return None
        if self._swallowed.is_certain:
            raise BadData(f"{quoted(self._request.dataset)}, line {self._line}, {SWALLOWS}")
        return SWALLOWS

    def _fault(self, record: Record) -> str | None:
        count = len(record.cells)
        if record.bad_quote:
            is_escaped = b"\\" + self._grammar.quote in (record.cells[-1] or b"") and not self._grammar.escape
            advice = "; if a backslash escapes it, set the property `escape`" * is_escaped
            return f"has a quote inside a quoted cell that is not doubled{advice}"
        if isinstance(self._grammar, FixedWidths) and count > len(self._grammar.widths):
            return f"is longer than the {sum(self._grammar.widths)} characters of the property `widths`"
        if count not in (self._width, self._header_width, self._named_width):
            norm = "the header has" if self._layout.header else "most rows have"
            return f"has {count} cell{'s' * (count != 1)}, but {norm} {self._header_width}"
        for index in self._unnamed:
            if index < count and (record.cells[index] or b"").strip():
                return f"has a cell in column {index + 1}, which has no name in the header"
        return None

    def _fitted(self, cells: list[bytes | None], fault: str | None) -> list[bytes | None]:
        """Fits a record to the table's width. A faulty row's surplus cells stay with its last named one."""
        last = self._named_width - 1
        if fault and len(cells) > self._named_width:
            cells = [*cells[:last], self._grammar.separator.join(cell or b"" for cell in cells[last:])]
        return (cells + [None] * self._width)[: self._width]
