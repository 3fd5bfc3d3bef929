"""Parses a block of whole CSV records into text columns with Arrow, which is strict about their widths."""

import pyarrow as pa
import pyarrow.csv

from tidegate.connections.files.formats.csv.grammar import Grammar
from tidegate.connections.files.formats.text import BOM


def parse_regular(block: bytes, grammar: Grammar, width: int) -> pa.Table:
    """Parses the block. An empty line is a row of nulls. Raises `ArrowInvalid` for a ragged row, and for bad
    UTF-8."""
    names = [str(index) for index in range(width)]
    # Arrow drops a byte-order mark that starts a block, though here it is part of a cell.
    block = BOM + block if block.startswith(BOM) else block
    return pyarrow.csv.read_csv(
        pa.BufferReader(block),
        pyarrow.csv.ReadOptions(column_names=names, block_size=len(block) + 1, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=grammar.separator.decode(),
            quote_char=grammar.quote.decode() or False,
            newlines_in_values=True,
            ignore_empty_lines=False,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
