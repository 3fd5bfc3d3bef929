"""Checks the shape of numbers and dates before Polars reads them.

A column has few shapes, if all digits count as alike. So a large batch is checked once for each shape.
"""

import re
from functools import partial

import polars as pl
import pyarrow as pa

from tidegate.engines.frame.text_bytes import batches_are_large, buffer_of, numbers_in, with_nulls_of

_VIEW_BYTES, _INLINE_BYTES = 16, 12
"""Arrow's view of a cell holds its length and, if it is so short, its text, padded with zeros."""
_MOST_SHAPES = 100
_ONE = pl.Series([ord("1")], dtype=pl.UInt8)


def shaped(text: pl.Expr, pattern: str) -> pl.Expr:
    """Keeps the cells that match the pattern in whole, and makes the others null."""
    return pl.when(text.str.contains(whole(pattern))).then(text)


def roughly_shaped(text: pl.Expr, pattern: str) -> pl.Expr:
    """Does as `shaped`, but may also keep a cell that would match if each of its digits were a 1."""
    if not batches_are_large():
        return shaped(text, pattern)
    return text.map_batches(partial(_roughly_shaped, pattern), pl.String, is_elementwise=True)


def whole(pattern: str) -> str:
    return f"^(?:{pattern})\\z"


def contains_where(condition: pl.Expr, text: pl.Expr, pattern: str) -> pl.Expr:
    """Is true for the cells that meet a rare condition and have a match. Polars searches only those."""
    return pl.when(condition).then(text.str.contains(pattern))


def _roughly_shaped(pattern: str, cells: pl.Series) -> pl.Series:
    shapes = _shapes(cells)
    if shapes is None or len(distinct := shapes.unique().drop_nulls()) > _MOST_SHAPES:
        return cells.zip_with(cells.str.contains(whole(pattern)), cells.clear(1))
    odd = [shape for shape in distinct.to_list() if not re.fullmatch(pattern, _example(shape))]
    if not odd:
        return cells
    is_odd = shapes.is_in(pl.Series(odd, dtype=shapes.dtype).implode())
    indexes = is_odd.arg_true()
    is_kept = (~is_odd).scatter(indexes, cells.gather(indexes).str.contains(whole(pattern)))
    return cells.zip_with(is_kept, cells.clear(1))


def _shapes(cells: pl.Series) -> pl.Series | None:
    """Returns each cell's view as one number, in which all digits are 1s. Returns None if a cell is long."""
    array = cells.to_arrow(compat_level=pl.CompatLevel.newest())
    _, buffer, *long_texts = array.buffers()
    if long_texts and (cells.str.len_bytes() > _INLINE_BYTES).any():
        return None
    views = numbers_in(buffer, pa.uint8(), len(array) * _VIEW_BYTES, array.offset * _VIEW_BYTES)
    ones = views.zip_with(views - ord("0") > 9, _ONE)  # A smaller byte wraps around to a large one.
    shapes = numbers_in(buffer_of(ones), pa.decimal128(38), len(array)).to_physical()
    return with_nulls_of(cells, shapes)


def _example(shape: int) -> str:
    view = shape.to_bytes(_VIEW_BYTES, "little", signed=True)
    return view[-_INLINE_BYTES:][: view[0]].decode()
