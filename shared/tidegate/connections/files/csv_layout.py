"""Reads a CSV file's separator and header off its first rows."""

import re
from contextlib import suppress
from dataclasses import dataclass

from tidegate.connections.files import text
from tidegate.connections.files.csv_grammar import Grammar, Unclosed
from tidegate.connections.files.header import SAMPLE, Cells, column_names, filled, find_header, matches
from tidegate.connections.files.request import Read
from tidegate.schema.errors import BadData
from tidegate.schema.names import quoted
from tidegate.spec.dataset import Properties

SEPARATORS = ",;\t|"
_STATED = re.compile(rb'"?sep=([\t -~])"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    grammar: Grammar
    header: Cells
    sample: list[Cells]
    """The first rows below the header that are not blank."""
    header_end: int

    @property
    def names(self) -> dict[int, str]:
        return column_names(self.header, self.sample)

    @property
    def width(self) -> int:
        """The cells in a row. It differs from the header's if only one of them ends in separators."""
        named, widths = filled(self.header)[-1] + 1, {len(row) for row in self.sample}
        if len(widths) == 1 and not any(any(row[named:]) for row in self.sample):
            (width,) = widths
            if named <= width <= len(self.header) or (width > named > 1 and len(self.sample) > 1):
                return width
        return len(self.header)


def usual_separator(dataset: str, properties: Properties) -> str:
    suffix = dataset.lower().removesuffix(".gz").rpartition(".")[2]
    by_name = {"tsv": "\t", "tab": "\t", "psv": "|"}.get(suffix)
    return properties.separator or by_name or (";" if properties.decimal == "," else ",")


def grammar_of(separator: str) -> Grammar:
    return Grammar(separator[:1].encode(), spaced=len(separator) > 1)


def unclosed(dataset: str, line: int) -> BadData:
    return BadData(
        f"{quoted(dataset)}, line {line}: a quote opens a cell and is not closed; "
        "close it, and double every quote inside the cell"
    )


def _layout(head: bytes, start: int, grammar: Grammar, request: Read) -> Layout | None:
    rows: list[Cells] = []
    ends = [start]
    with suppress(Unclosed):
        while len(rows) < SAMPLE and ends[-1] < len(head):
            record = grammar.record(head, ends[-1], len(head))
            rows.append([None if cell is None else cell.decode(errors="replace") for cell in record.cells])
            ends.append(record.end)
    place = find_header(rows, request.declared)
    if place is None:
        return None
    header, sample = rows[place], [row for row in rows[place + 1 :] if filled(row)]
    if len(header) > 1 and not grammar.spaced and request.properties.separator is None:
        # Only if the rows have the space too: else a cell that starts with one would lose it.
        lines = [head[ends[each] : ends[each + 1]] for each in range(place, len(rows)) if filled(rows[each])]
        bare = re.compile(re.escape(grammar.separator) + rb"[^ \r\n" + re.escape(grammar.separator) + b"]")
        unquoted = [re.sub(rb'"[^"]*"', b"q", line) for line in lines]
        spaced = sum(not bare.search(line) for line in unquoted[1:])
        if (
            grammar.separator + b" " in unquoted[0]
            and not bare.search(unquoted[0])
            and 2 * spaced >= len(sample)
        ):
            return _layout(head, start, Grammar(grammar.separator, spaced=True), request)
    return Layout(grammar, header, sample, ends[place + 1])


def find_layout(head: bytes, request: Read) -> Layout | None:
    """`head` is the file's first whole lines. None if they are blank."""
    dataset, properties = request.dataset, request.properties
    start = len(text.BOM) if head.startswith(text.BOM) else 0
    separators = [usual_separator(dataset, properties)]
    if stated := _STATED.match(head, start):
        start, separators = stated.end(), [properties.separator or stated[1].decode()]
    elif properties.separator is None:
        separators += [each for each in SEPARATORS if each != separators[0]]

    def fit(layout: Layout) -> tuple[int, bool, float, int]:
        width, named = layout.width, len(filled(layout.header))
        agreeing = (1 + sum(len(row) == width for row in layout.sample)) / (1 + len(layout.sample))
        return matches(layout.header, request.declared), named > 1 or width > 1, agreeing, named

    layouts = [each for one in separators if (each := _layout(head, start, grammar_of(one), request))]
    if not layouts and (opened := head.find(b'"', start)) >= 0:
        try:
            grammar_of(separators[0]).record(head, opened, len(head))
        except Unclosed:
            raise unclosed(dataset, 1 + text.count_lines(head, 0, opened)) from None
    if not layouts:
        return None
    if all(len(each.header) == 1 for each in layouts):
        return layouts[0]
    return max(layouts, key=fit)
