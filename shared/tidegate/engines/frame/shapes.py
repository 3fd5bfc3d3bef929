"""Checks the shape of numbers and dates before Polars reads them.

A column has few shapes, if all digits count as alike. So a large batch is checked once for each shape.
"""

from functools import partial

import polars as pl
import pyarrow as pa

from tidegate.engines.frame.text_bytes import batches_are_large, buffer_of, numbers_in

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
    fits = text.map_batches(partial(_fits_roughly, whole(pattern)), pl.Boolean, is_elementwise=True)
    return pl.when(fits).then(text)


def whole(pattern: str) -> str:
    return f"^(?:{pattern})\\z"


def contains_where(condition: pl.Expr, text: pl.Expr, pattern: str) -> pl.Expr:
    """Is true for the cells that meet a rare condition and have a match. Polars would search them all."""
    chosen = pl.when(condition).then(text)
    if not batches_are_large():
        return chosen.str.contains(pattern)
    return chosen.map_batches(partial(_contains, pattern), pl.Boolean, is_elementwise=True)


def _contains(pattern: str, cells: pl.Series) -> pl.Series:
    return _searched(pattern, cells, cells.is_not_null(), cells.is_not_null())


def _searched(pattern: str, cells: pl.Series, is_chosen: pl.Series, found: pl.Series) -> pl.Series:
    """Replaces `found` for the chosen cells by whether they have a match."""
    if not is_chosen.any():
        return found
    return found.scatter(is_chosen.arg_true(), cells.filter(is_chosen).str.contains(pattern))


def _fits_roughly(pattern: str, cells: pl.Series) -> pl.Series:
    if not (cells.str.len_bytes() <= _INLINE_BYTES).all():
        return cells.str.contains(pattern)
    shapes, is_valid = _shapes(cells), cells.is_not_null()
    examples = shapes.filter(is_valid).unique()
    if len(examples) > _MOST_SHAPES:
        return cells.str.contains(pattern)
    is_odd = ~pl.Series([*map(_example, examples)], dtype=pl.String).str.contains(pattern)
    if not is_odd.any():
        return is_valid
    return _searched(pattern, cells, is_valid & shapes.is_in(examples.filter(is_odd).implode()), is_valid)


def _shapes(cells: pl.Series) -> pl.Series:
    """Returns each short cell's view as one number, in which all digits are 1s."""
    array = cells.to_arrow(compat_level=pl.CompatLevel.newest())
    views = numbers_in(array.buffers()[1], pa.uint8(), len(array) * _VIEW_BYTES, array.offset * _VIEW_BYTES)
    ones = views.zip_with(views - ord("0") > 9, _ONE)  # A smaller byte wraps around to a large one.
    return numbers_in(buffer_of(ones), pa.decimal128(38), len(array)).to_physical()


def _example(shape: int) -> str:
    view = shape.to_bytes(_VIEW_BYTES, "little", signed=True)
    return view[-_INLINE_BYTES:][: view[0]].decode()
