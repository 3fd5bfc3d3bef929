"""Holds back a text file's last rows, until it is known which of them close the table."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa

from tidegate.connections.base import BLANK
from tidegate.connections.files.formats.layout.decision import FOOTER, Layout
from tidegate.connections.files.formats.layout.lines import Line


class Block(NamedTuple):
    """Parsed rows, with every column of the file."""

    table: pa.Table
    faults: list[str | None] | None = None

    @property
    def lines_with_text(self) -> int:
        """In a file of one column, a blank line is a row with a null."""
        return int(self.table.num_rows - (self.table[0].null_count if self.table.num_columns == 1 else 0))


def without_footer(blocks: Iterable[Block], layout: Layout, skipped: Counter[str]) -> Iterator[Block]:
    """Skips the `footer_rows`, or else gives a fault to a closing totals row. Blocks stay whole."""
    held = deque[Block]()
    for block in blocks:
        held.append(block)
        while (
            held and sum(each.lines_with_text for each in held) - held[0].lines_with_text >= layout.held_back
        ):
            yield held.popleft()
    if not held:
        return
    if layout.properties.footer_rows is None:
        yield from _with_closing_faults(list(held), layout)
    else:
        yield from _cut(list(held), layout.properties.footer_rows, skipped)


def _with_closing_faults(blocks: list[Block], layout: Layout) -> list[Block]:
    owners = [
        (number, row)
        for number, (table, _) in enumerate(blocks)
        for row in range(max(table.num_rows - layout.held_back, 0), table.num_rows)
    ][-layout.held_back :]
    last = [
        Line(0, [column[row].as_py() for column in blocks[number].table.columns]) for number, row in owners
    ]
    for (number, row), fault in zip(owners, layout.closing_faults(last), strict=True):
        if fault:
            table, given = blocks[number]
            faults = given or [None] * table.num_rows
            faults[row] = fault
            blocks[number] = Block(table, faults)
    return blocks


def _cut(blocks: list[Block], count: int, skipped: Counter[str]) -> list[Block]:
    while count and blocks:
        table, faults = blocks.pop()
        end = table.num_rows
        while count and end:
            end -= 1
            is_blank = table.num_columns == 1 and not table[0][end].is_valid
            skipped[BLANK if is_blank else FOOTER] += 1
            count -= not is_blank
        if end:
            blocks.append(Block(table.slice(0, end), faults and faults[:end]))
    return blocks
