"""The layout of a text file, and where it lies in the file's bytes."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from tidegate.connections.base import LayoutNote, Read
from tidegate.connections.files.formats import text
from tidegate.connections.files.formats.base import MOST_COLUMNS
from tidegate.connections.files.formats.csv.grammar import FixedWidths, Grammar, Unclosed
from tidegate.connections.files.formats.csv.quotes import unclosed
from tidegate.connections.files.formats.csv.separator import Split, split_lines
from tidegate.connections.files.formats.layout.decision import ABOVE_HEADER, Layout, decide
from tidegate.schema.errors import BadData
from tidegate.schema.names import quoted


@dataclass(frozen=True)
class TextLayout:
    grammar: Grammar
    table: Layout
    header_end: int
    """The byte at which the rows start."""
    line_end: str

    @cached_property
    def header_width(self) -> int:
        return max((len(line.cells) for line in self.table.header), default=len(self.table.names))

    @cached_property
    def width(self) -> int:
        """Counts the cells in a row. That differs from the header's if only one of them ends in
        separators."""
        named, rows = max(self.table.names) + 1, self.table.sample
        widths = {len(row.cells) for row in rows}
        if len(widths) == 1 and not any(any(row.cells[named:]) for row in rows):
            (width,) = widths
            if named <= width <= self.header_width or (width > named > 1 and len(rows) > 1):
                return width
        return self.header_width

    def note(self) -> LayoutNote:
        if isinstance(self.grammar, FixedWidths):
            return self.table.note("line", "the columns have fixed widths; ")
        if self.width > 1:
            separator = self.grammar.separator.decode() + " " * self.grammar.spaced
            name = "tabs" if separator == "\t" else quoted(separator)
            return self.table.note("line", f"the cells are separated by {name}; ")
        widths = self._aligned_widths()
        hint = f", though it is aligned as if the property `widths` should be {widths}" if widths else ""
        return self.table.note("line", f"there is one column{hint}; ")

    def _aligned_widths(self) -> list[int] | None:
        """Finds the columns that gaps in the header mark, if the rows have a space in each gap too."""
        lines = [*self.table.header, *self.table.sample]
        texts = [self.grammar.separator.decode().join(cell or "" for cell in line.cells) for line in lines]
        gaps = [gap.end() for gap in re.finditer(r"(?<=\S)  +(?=\S)", texts[0])][:MOST_COLUMNS]
        if not gaps or not all(each[end - 1 : end] in " " for each in texts for end in gaps):
            return None
        return [right - left for left, right in pairwise([0, *gaps, max(map(len, texts))])]


def find_layout(head: bytes, request: Read) -> TextLayout | None:
    """`head` is the file's first whole lines. Returns None if they are blank."""
    dataset, encoding = request.dataset, request.properties.encoding
    if b"\0" in head[:4]:
        raise text.wrong_encoding(dataset, encoding)
    split = split_lines(head, request)
    try:
        table = decide(split.lines, request, "line")
    except BadData as error:
        # A wrong encoding or an open quote explains more than the layout that it leads to.
        text.decode(head[: split.bounds[-1]], dataset, encoding)
        _require_closed(head, split)
        if split.table and len(split.table[0].cells) == 1 and len(request.declared) > 0:
            raise with_separator_advice(error) from None
        raise
    if table is None:
        _require_closed(head, split)
        return None
    if split.lines[0].number > 1:
        table.above[ABOVE_HEADER] += 1  # The line that states the separator.
    end = split.bounds[table.start]
    if "\0" in text.decode(head[:end], dataset, encoding):
        raise text.wrong_encoding(dataset, encoding)
    first = head[: end if table.header else split.bounds[1]]
    layout = TextLayout(split.grammar, table, end, "\r\n" if first.endswith(b"\r\n") else first[-1:].decode())
    if layout.header_width > MOST_COLUMNS:
        raise BadData(f"{quoted(dataset)} has more than {MOST_COLUMNS:,} columns")
    return layout


def with_separator_advice(error: BadData) -> BadData:
    return type(error)(
        f"{error}; if the file has more than one column, set the property `separator` or `widths`"
    )


def _require_closed(head: bytes, split: Split) -> None:
    try:
        if split.bounds[-1] < len(head):
            split.grammar.record(head, split.bounds[-1], len(head))
    except Unclosed as error:
        raise unclosed(split.request.dataset, 1 + text.count_lines(head, 0, error.offset)) from None
