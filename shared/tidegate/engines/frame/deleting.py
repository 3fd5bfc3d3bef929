"""Deletes a class of characters, such as all but digits, in a quarter of the time that a pattern takes."""

import re
from collections.abc import Sequence
from functools import partial, reduce
from operator import or_

import polars as pl

from tidegate.engines.frame.text_bytes import TextBytes

_ASCII_CLASS = re.compile(r"\[\^?(?:[A-Za-z0-9-]|\\x[0-7][0-9a-f])+\]\+?")
"""It has every character beyond ASCII or none, so it can judge UTF-8 byte by byte."""
_FEWEST_CELLS = 2000
"""The pattern is quicker for fewer."""


def deletion(text: pl.Expr, pattern: str) -> pl.Expr | None:
    """Removes the pattern's matches. Returns None unless the pattern is one class of ASCII characters."""
    if not _ASCII_CLASS.fullmatch(pattern):
        return None
    runs = re.finditer(pattern.removesuffix("+").encode() + b"+", bytes(range(256)))
    bounds = [0, *(bound for run in runs for bound in run.span()), 256]
    kept = [(start, end - 1) for start, end in zip(bounds[::2], bounds[1::2], strict=True) if start < end]
    return text.map_batches(partial(_without, pattern, kept), pl.String, is_elementwise=True)


def _without(pattern: str, kept: Sequence[tuple[int, int]], cells: pl.Series) -> pl.Series:
    """`kept` has the first and the last byte of each range that the pattern does not match."""
    if len(cells) - cells.null_count() < _FEWEST_CELLS:
        return cells.str.replace_all(pattern, "")
    text = TextBytes.of(cells)
    return text.filter(reduce(or_, (text.is_between(*each) for each in kept))).cells()
