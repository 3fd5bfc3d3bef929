"""Finds the most frequent values of each column, in frames of `column`, `value` and `rows`."""

from collections import defaultdict
from collections.abc import Iterable

import polars as pl

from tidegate.profiling.model import Count
from tidegate.profiling.patterns import LONGEST_SHOWN, cut

TOP = 10
_FEW_ROWS = 10_000

_VALUE, _ROWS = pl.col("value"), pl.col("rows")


def _ranked(counts: pl.DataFrame) -> pl.DataFrame:
    return counts.sort("rows", "value", descending=[True, False])


def top_of(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Keeps the `TOP` most frequent values of each column. A tie goes to the lesser value."""
    counts = pl.concat(frames)
    if counts.height > 2 * _FEW_ROWS:
        counts = _contenders(counts)
    top = counts.group_by("column").agg(
        pl.col("value", "rows").top_k_by(["rows", "value"], TOP, reverse=[False, True])
    )
    return top.explode("value", "rows").with_columns(_VALUE + "")


def _contenders(counts: pl.DataFrame) -> pl.DataFrame:
    """Ranks a few of the values, and drops all that fall below the top of those. They cannot be in the top
    of the whole, and comparing is far quicker than ranking."""
    some = top_of([counts.gather_every(counts.height // _FEW_ROWS)])
    lasts = _ranked(some.filter(pl.len().over("column") == TOP)).unique("column", keep="last")
    if lasts.is_empty():
        return counts
    places = pl.int_range(lasts.height, dtype=pl.UInt32, eager=True)
    last = lasts[counts["column"].replace_strict(lasts["column"], places, default=None)]
    is_below = _ROWS.lt(last["rows"]) | (_ROWS.eq(last["rows"]) & _VALUE.gt(last["value"]))
    return counts.filter(~is_below.fill_null(False))


def listed(tops: Iterable[pl.DataFrame]) -> dict[int, list[Count]]:
    """Lists each column's values as a profile shows them, the most frequent first."""
    lists = defaultdict[int, list[Count]](list)
    for top in tops:
        for column, value, rows in _ranked(top).with_columns(value=cut(_VALUE, LONGEST_SHOWN)).iter_rows():
            lists[column].append(Count(value, rows))
    return lists
