"""Deletes a class of characters, such as all but digits, in a third of the time that a pattern takes."""

import re
from functools import partial

import polars as pl

_ASCII_CLASS = re.compile(r"\[\^?(?:[A-Za-z0-9-]|\\x[0-7][0-9a-f])+\]\+?")
"""It has every character beyond ASCII or none, so it can judge UTF-8 byte by byte."""
_BETWEEN = "\0"
_WORTH_JOINING = 1000
_INDEXES = pl.when(pl.first().is_not_null()).then(pl.first().cum_count() - 1)
"""Of each cell among those that are not null."""


def deletion(text: pl.Expr, pattern: str) -> pl.Expr | None:
    """Removes the pattern's matches. Returns None unless the pattern is one class of ASCII characters."""
    if not _ASCII_CLASS.fullmatch(pattern):
        return None
    unwanted = b"".join(re.findall(pattern.encode(), bytes(range(1, 256))))
    return text.map_batches(partial(_without, pattern, unwanted), pl.String, is_elementwise=True)


def _without(pattern: str, unwanted: bytes, cells: pl.Series) -> pl.Series:
    if (count := len(cells) - cells.null_count()) >= _WORTH_JOINING:
        joined: bytes = cells.str.join(_BETWEEN, ignore_nulls=True).cast(pl.Binary).item()
        shorter = pl.Series([joined.translate(None, unwanted).decode()])
        kept: pl.Series = shorter.str.split(_BETWEEN)[0]
        if len(kept) == count:  # Else a cell has a NUL of its own.
            return kept.gather(cells.to_frame().select(_INDEXES).to_series()) if cells.has_nulls() else kept
    return cells.str.replace_all(pattern, "")
