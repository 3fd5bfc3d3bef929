"""Lets a function work on all the bytes of a text column at once, which is quicker than cell by cell.

Polars must call Python to do so, once for each batch, and that only pays where the batches are large.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import polars as pl
import pyarrow as pa

LARGE_BATCH_ROWS = 20_000
_are_large = ContextVar("are_large", default=False)


@contextmanager
def expecting_batches_of(rows: int) -> Iterator[None]:
    """Tunes the queries that are built inside for batches of about this size. No result depends on it."""
    token = _are_large.set(rows >= LARGE_BATCH_ROWS)
    try:
        yield
    finally:
        _are_large.reset(token)


def batches_are_large() -> bool:
    return _are_large.get()


def numbers_in(buffer: pa.Buffer, type_: pa.DataType, count: int, start: int = 0) -> pl.Series:
    """Reads the buffer as a column of this type, without copying it."""
    return pl.Series(pa.Array.from_buffers(type_, count, [None, buffer], offset=start))


def buffer_of(numbers: pl.Series) -> pa.Buffer:
    """Undoes `numbers_in` for a column that has just been computed."""
    array = numbers.to_arrow()
    return array.buffers()[1][array.offset * array.type.byte_width :]


def with_nulls_of(cells: pl.Series, values: pl.Series) -> pl.Series:
    """Makes each value null whose cell is null."""
    return values.zip_with(cells.is_not_null(), values.clear(1)) if cells.has_nulls() else values


class TextBytes(NamedTuple):
    """A text column in Arrow's plain layout: the UTF-8 of all cells in a row, and where each one starts."""

    octets: pl.Series
    offsets: pl.Series
    source: pl.Series

    @classmethod
    def of(cls, cells: pl.Series) -> "TextBytes":
        array = cells.to_arrow(compat_level=pl.CompatLevel.oldest())
        _, starts, data = array.buffers()
        offsets = numbers_in(starts, pa.int64(), len(array) + 1, array.offset)
        return cls(numbers_in(data, pa.uint8(), offsets[-1]), offsets, cells)

    def is_between(self, first: int, last: int) -> pl.Series:
        """Tells for each byte whether it is in this range. A smaller one wraps around to a large number."""
        return self.octets - first <= last - first

    def counts(self, is_counted: pl.Series) -> pl.Series:
        """Counts these bytes in each cell."""
        by_cell = pa.LargeListArray.from_arrays(self.offsets.to_arrow(), is_counted.to_arrow())
        return pl.Series(by_cell).list.sum()

    def filter(self, is_kept: pl.Series) -> "TextBytes":
        """Keeps these bytes, which must be whole characters."""
        offsets = pl.Series([0]).extend(self.counts(is_kept).cast(pl.Int64)).cum_sum()
        return TextBytes(self.octets.filter(is_kept), offsets, self.source)

    def cells(self, change: Callable[[pa.Array], pa.Array] = lambda texts: texts) -> pl.Series:
        """Returns the column, after Arrow has made a `change` to it."""
        buffers = [None, buffer_of(self.offsets), buffer_of(self.octets)]
        texts = pa.Array.from_buffers(pa.large_string(), len(self.source), buffers)
        return with_nulls_of(self.source, pl.Series(change(texts)))
