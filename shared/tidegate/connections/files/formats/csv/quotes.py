"""Quotes that do not mean what CSV takes them to mean.

A program that never quotes writes `"Heroes` and, some rows later, `Single 12"`. By the rules of CSV that is
one cell, which swallows the rows between.
"""

import re

import pyarrow as pa

from tidegate.connections.files.formats.csv.grammar import Grammar
from tidegate.connections.files.formats.layout.decision import Layout
from tidegate.connections.files.formats.layout.lines import VALUES, Line, Pattern
from tidegate.schema.errors import BadData
from tidegate.schema.names import quoted

SWALLOWS = (
    "has a quote that makes one cell of several lines, though each looks like a row: set the property "
    "`quote` to none if quotes are plain text in this file, or to '\"' if it is one cell"
)
_WIDEST = 1000
"""Arrow's patterns repeat nothing more often."""


def unclosed(dataset: str, line: int) -> BadData:
    return BadData(
        f"{quoted(dataset)}, line {line}: a quote opens a cell and is not closed; close it, and double "
        "every quote inside the cell. If quotes are plain text in this file, set the property `quote` to "
        "none; if a backslash escapes them, set `escape`"
    )


class SwallowedRows:
    """Finds a quoted cell whose lines would each be a whole row if its quotes were plain text."""

    def __init__(self, grammar: Grammar, table: Layout, width: int) -> None:
        self._separator, self._width, self._rows = grammar.separator.decode(), width, Pattern(table.sample)
        self.is_certain = self._separator == "\t"
        """Text with a line break may well have commas in just those places, but hardly tabs."""
        self._is_possible = table.properties.quote is None and 1 < width <= _WIDEST

    def in_table(self, table: pa.Table) -> bool:
        has_values = (self._rows.kind(index) in VALUES for index in range(self._width))
        if not self._is_possible or not (self.is_certain or any(has_values)):
            return False
        import pyarrow.compute as pc

        sign = f"\\x{ord(self._separator):02x}"
        cell = rf"[^{sign}\r\n]*"
        for index, column in enumerate(table.columns):
            start = rf"^(?:{cell}{sign}){{{self._width - 1 - index}}}{cell}[\r\n]"
            begun = column.filter(pc.match_substring_regex(column, start))
            ended = begun.filter(
                pc.match_substring_regex(begun, rf"[\r\n](?:{cell}{sign}){{{index}}}{cell}$")
            )
            if any(self.in_cell(index, text) for text in ended.to_pylist()):
                return True
        return False

    def in_cell(self, index: int, text: str) -> bool:
        if not self._is_possible or not ("\n" in text or "\r" in text):
            return False
        first, *middle, last = (line.split(self._separator) for line in re.split(r"\r\n?|\n", text))
        rows = [[""] * index + first, *(row for row in middle if row != [""])]
        if len(last) != index + 1 or any(len(row) != self._width for row in rows):
            return False
        if self.is_certain:
            return True
        likenesses = [self._rows.compare(Line(0, row)) for row in (*rows, last)]
        return any(each.like for each in likenesses) and not any(each.unlike for each in likenesses)
