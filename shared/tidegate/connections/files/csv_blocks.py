"""Parses a block of whole CSV records into text columns.

Polars is the faster parser, but it pads short rows in silence and stumbles over stray quotes, so its
result stands only where it accounts for every byte. Arrow is the stricter, and takes the other blocks.
"""

import pyarrow as pa
import pyarrow.csv

from tidegate.connections.files.csv_grammar import Grammar
from tidegate.connections.files.text import BOM


def parse_clean(block: bytes, grammar: Grammar, width: int) -> pa.Table | None:
    """None unless every line is a row of `width` cells, one of which is not null."""
    import polars as pl

    quotes = None if grammar.spaced else grammar.quoting_bytes(block)
    if quotes is None:
        return None
    schema = {str(place): pl.String for place in range(width)}
    try:
        frame = pl.read_csv(block, has_header=False, schema=schema, separator=grammar.separator.decode())
    except pl.exceptions.PolarsError:
        return None
    frame = frame.rechunk()
    returns = block.count(b"\r") if b"\r" in block else 0
    cells, blank = frame.select(
        cells=pl.sum_horizontal(pl.all().str.len_bytes().sum()),
        blank=pl.all_horizontal(pl.all().is_null()).any(),
    ).row(0)
    # Polars refuses a long row, so a short one leaves this sum too large, and nothing can make up for it.
    if (
        blank
        or returns not in (0, frame.height)
        or cells + quotes + returns + frame.height * width != len(block)
    ):
        return None
    return frame.to_arrow(compat_level=pl.CompatLevel.newest())


def parse_regular(block: bytes, grammar: Grammar, width: int) -> pa.Table:
    """An empty line is a row of nulls. Raises `ArrowInvalid` for a ragged row, and for bad UTF-8."""
    names = [str(place) for place in range(width)]
    # Arrow drops a byte-order mark that starts a block, though here it is part of a cell.
    block = BOM + block if block.startswith(BOM) else block
    return pyarrow.csv.read_csv(
        pa.BufferReader(block),
        pyarrow.csv.ReadOptions(column_names=names, block_size=len(block) + 1, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=grammar.separator.decode(), newlines_in_values=True, ignore_empty_lines=False
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
