"""Parses a block of CSV lines with Polars, if that is provably right.

Polars is the faster parser, but it pads short rows in silence and stumbles over stray quotes. So its result
stands only where it accounts for every byte.
"""

from collections.abc import Iterable

import polars as pl
import pyarrow as pa

from tidegate.connections.files.formats.csv.grammar import Grammar
from tidegate.connections.files.formats.text import BOM

_RETURN, _FEED = b"\r\n"
_SIGNATURES = (BOM, b"x\x01", b"x^", b"x\x9c", b"x\xda", b"\x1f\x8b", b"(\xb5")
"""Polars takes a block for a file. It drops a byte-order mark, which could make up for the separators that
short rows lack, and it unpacks what starts as zlib, gzip or zstd does."""


def parse_clean(
    block: bytes, grammar: Grammar, width: int, unwanted: Iterable[tuple[int, str]] = ()
) -> pa.Table | None:
    """Returns None unless every line is a row of `width` cells, one of which is not null.

    It is also None if a column has the text that `unwanted` gives for its index.
    """
    separator, quote = grammar.separator, grammar.quote
    if block.startswith(_SIGNATURES) or not block.endswith(b"\n"):
        return None
    octets = pl.Series(pa.Array.from_buffers(pa.uint8(), len(block), [None, pa.py_buffer(block)]))
    quotes = _quoting(octets, separator[0], quote[0]) if quote and quote in block else 0
    returns = _returns(octets) if _RETURN in block else 0
    if quotes is None or returns is None:
        return None
    schema = {str(index): pl.String for index in range(width)}
    try:
        frame = pl.read_csv(
            block,
            has_header=False,
            schema=schema,
            separator=separator.decode(),
            quote_char=quote.decode() or None,
        ).rechunk()
    except pl.exceptions.PolarsError:
        return None
    if quotes and (octets == _FEED).sum() != frame.height:
        return None
    cells = frame.estimated_size()  # For text, that is the sum of the lengths, which Polars has at hand.
    # Polars refuses a long row, so a short one leaves this sum too large, and nothing can make up for it.
    if cells + quotes + returns + frame.height * width != len(block) or _has_blank_row(frame):
        return None
    if any((frame.to_series(index) == text).any() for index, text in unwanted):
        return None
    return frame.to_arrow(compat_level=pl.CompatLevel.newest())


def _quoting(octets: pl.Series, separator: int, quote: int) -> int | None:
    """Counts the quotes that are not part of any cell's text. Returns None if one is stray.

    Quotes open and close in turn, and a doubled one closes and opens again.
    """
    is_quote = octets == quote
    following = _as_bytes(octets[1:].filter(is_quote[:-1]))
    if len(following) % 2:
        return None
    # A quote that is the first byte has nothing before it.
    before = _as_bytes(octets[:-1].filter(is_quote[1:]))[is_quote[0] :: 2]
    bounds = bytes([separator, _FEED, quote])
    if before.translate(None, bounds) or following[1::2].translate(None, bounds + b"\r"):
        return None
    return len(following) - before.count(quote)


def _as_bytes(octets: pl.Series) -> bytes:
    array = octets.to_arrow()
    return bytes(array.buffers()[1][array.offset : array.offset + len(array)]) if len(array) else b""


def _returns(octets: pl.Series) -> int | None:
    """Counts the CRs. Returns None unless each is half of a CRLF."""
    following = octets[1:].filter(octets[:-1] == _RETURN)
    return len(following) if (following == _FEED).all() else None


def _has_blank_row(frame: pl.DataFrame) -> bool:
    can_have = all(column.has_nulls() for column in frame)
    return can_have and frame.select(pl.all_horizontal(pl.all().is_null()).any()).item()
