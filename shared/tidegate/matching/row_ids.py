"""Finds rows by their row ids, and turns a steward's decisions about such ids into positions in the table.

The tables here are those of a `Compute` operation, so the last column of each has the rows' numbers.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
import pyarrow as pa
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order

from tidegate.matching.decisions import Decisions
from tidegate.schema.errors import BadData
from tidegate.schema.names import quoted

_MOST_NAMED = 20


def keys_of(table: pa.Table, columns: Sequence[str]) -> pl.Series:
    """Gives one text for each row's id. It is null where a part of the id is null or blank."""
    parts = []
    for name in columns:
        text = pl.Series(table[name]).cast(pl.String)
        part = pl.lit(text.str.len_bytes().cast(pl.String) + ":" + text)
        parts.append(pl.when(pl.lit(text.str.strip_chars() != "")).then(part))
    return pl.select(key=pl.concat_str(parts)).to_series()


def unique_keys(table: pa.Table, columns: Sequence[str]) -> pl.Series:
    """Raises `BadData` unless the columns name each row, and no two alike."""
    keys, named = keys_of(table, columns), f"row_id ({', '.join(map(quoted, columns))})"
    if keys.has_nulls():
        rows = _rows(table, keys.is_null().arg_true())
        raise BadData(
            f"{named} is null or blank in {rows}; fill it in, or reject such rows with a check first"
        )
    repeated = keys.filter(keys.is_duplicated())
    if len(repeated):
        rows, ids = _rows(table, (keys == repeated[0]).arg_true()), repeated.n_unique()
        others = f", which is one of {ids:,} that repeat" if ids > 1 else ""
        raise BadData(
            f"{rows} have the same {named}{others}; "
            "add a column that tells them apart, or remove the repeats with distinct"
        )
    return keys


class Reviewed:
    """The decisions that are made, and whose two rows are both there."""

    def __init__(self, name: str, table: pa.Table, keys: pl.Series) -> None:
        """`table` has the left row id's columns, then the right one's, and then `same`."""
        self._name, self._table, self._size = name, table, len(keys)
        *sides, same, _ = table.column_names
        positions, half = keys.to_frame().with_row_index("position"), len(sides) // 2

        def located(columns: Sequence[str]) -> pl.Series:
            sought = keys_of(table, columns).to_frame()
            return sought.join(positions, on="key", how="left", maintain_order="left")["position"].cast(
                pl.Int32
            )

        found = {
            "left": located(sides[:half]),
            "right": located(sides[half:]),
            "same": pl.Series(table[same]),
        }
        usable = pl.DataFrame(found).with_row_index("position").drop_nulls()
        self._places = usable["position"].to_numpy()
        self.decisions = Decisions(*(usable[each].to_numpy(writable=True) for each in found))
        self.ignored: int = table.num_rows - usable.height

    def contradiction(self, position: int) -> BadData:
        """Names the decision at this position, and the shortest chain of decisions that it contradicts."""
        denial = f"in {quoted(self._name)}, {_rows(self._table, [self._places[position]])} says that"
        chain = self._chain(self.decisions.left[position], self.decisions.right[position])
        if not chain:
            return BadData(f"{denial} a row differs from itself; remove it")
        return BadData(
            f"{denial} two rows differ, but by {_rows(self._table, self._places[sorted(chain)])} "
            "they are the same; correct or remove one of these decisions"
        )

    def _chain(self, start: int, end: int) -> list[int]:
        same = np.flatnonzero(self.decisions.same)
        left, right = self.decisions.left[same], self.decisions.right[same]
        graph = coo_array((np.ones(len(same)), (left, right)), shape=(self._size,) * 2)
        _, before = breadth_first_order(graph, start, directed=False)
        positions = dict(zip(map(frozenset, zip(left, right, strict=True)), same, strict=True))
        chain = []
        while end != start:
            chain.append(int(positions[frozenset((end, before[end]))]))
            end = before[end]
        return chain


def _rows(table: pa.Table, positions: Iterable[int]) -> str:
    """Names the rows at these positions: `rows 2, 5 and 9`. A row that was made of several has no number."""
    numbers = table.columns[-1].take(list(positions))
    named = [str(each) for each in numbers.drop_null()[:_MOST_NAMED].to_pylist()]
    if not named:
        return "a merged row" if len(numbers) == 1 else f"{len(numbers):,} merged rows"
    *first, last = [*named, f"{len(numbers) - len(named):,} more"] if len(numbers) > len(named) else named
    return f"rows {', '.join(first)} and {last}" if first else f"row {last}"
