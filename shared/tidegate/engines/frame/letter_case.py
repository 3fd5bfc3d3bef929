"""Changes the case of text. Polars does it for the characters on which it agrees with Python."""

from functools import partial
from typing import Literal

import polars as pl

from tidegate.engines.frame.native import Native, or_python
from tidegate.engines.frame.projection import Projection
from tidegate.engines.frame.text_bytes import TextBytes, batches_are_large

Case = Literal["lower", "upper"]

SETTLED = (
    "\x00-\u017f\u0386-\u03a1\u03a4-\u03ce\u0400-\u052f\u05d0-\u05ea\u0620-\u064a\u1e00-\u1eff"
    "\u2000-\u2064\u3041-\u3096\u30a1-\u30fc\u4e00-\u9fa5\uac00-\ud7a3"
)
"""Characters whose case and category every version of Unicode in use agrees on. Libraries differ over newer
ones, and over Σ, whose lower case depends on its neighbours."""
_LAST_ASCII = 0x7F


def unsettled(text: pl.Expr) -> pl.Expr:
    beyond_ascii = pl.when(text.str.len_bytes() > text.str.len_chars()).then(text)
    return beyond_ascii.str.contains(f"[^{SETTLED}]").fill_null(False)


def in_case(projection: Projection, text: pl.Expr, case: Case) -> Native:
    if not batches_are_large():
        return Native(_by_polars(text, case), unsettled(text))
    return or_python(projection, text.map_batches(partial(_of_batch, case), pl.String, is_elementwise=True))


def _by_polars(text: pl.Expr, case: Case) -> pl.Expr:
    return text.str.to_lowercase() if case == "lower" else text.str.to_uppercase()


def _of_batch(case: Case, cells: pl.Series) -> pl.Series:
    """Gives null for an unsettled cell. Arrow changes the cells of ASCII, in one pass over their bytes."""
    from pyarrow.compute import ascii_lower, ascii_upper  # Not sooner: small batches need none of it.

    text = TextBytes.of(cells)
    is_wide = text.octets > _LAST_ASCII
    if (wide_bytes := is_wide.sum()) > len(cells):  # Few cells may be left for the quick way.
        return _where_settled(case, cells)
    changed = text.cells(ascii_lower if case == "lower" else ascii_upper)
    if not wide_bytes:
        return changed
    others = (text.counts(is_wide) > 0).arg_true()
    return changed.scatter(others, _where_settled(case, cells.gather(others)))


def _where_settled(case: Case, cells: pl.Series) -> pl.Series:
    text = pl.first()
    return cells.to_frame().select(pl.when(~unsettled(text)).then(_by_polars(text, case))).to_series()
