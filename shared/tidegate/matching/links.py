"""Finds the row of a master table that each of some other rows describes."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa
from scipy.sparse import csr_array, vstack

from tidegate.matching import records
from tidegate.matching.criteria import Criteria
from tidegate.matching.features import FEATURES, Features, Floats, Integers, rows_of, sums
from tidegate.matching.index import Index
from tidegate.matching.kinds import Kind
from tidegate.matching.levels import compare
from tidegate.matching.model import fit_to_master
from tidegate.matching.rarity import Side
from tidegate.matching.records import BLANK

_SAMPLE = 5000
_THRESHOLD = 0.5
_PAIRS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Links:
    row: pa.Array
    """For each row that was asked for, the position of the master's row. Null if none matches."""
    score: pa.Array


class Master:
    """A table that is indexed once, and can then be asked by any number of threads.

    >>> master = Master(customers, Criteria({"name": "fuzzy", "email": "fuzzy"}))
    >>> master.link(leads).row
    """

    def __init__(self, table: pa.Table, criteria: Criteria) -> None:
        frame = pl.DataFrame(table)
        distinct, of_row = records.read(frame, records.Columns.of(frame, criteria)).distinct()
        self._rows = np.argsort(of_row, kind="stable").astype(np.int32)
        self._starts = np.searchsorted(of_row[self._rows], np.arange(len(distinct) + 1)).astype(np.int32)
        """Where the rows of each record begin in `_rows`."""
        side = self._side = Side.of(distinct)
        self._index, self._threshold = Index(side), criteria.threshold or _THRESHOLD
        sample = np.arange(0, len(distinct), len(distinct) // _SAMPLE + 1)
        left, right = self._index.neighbours(Side(distinct.take(sample), side.rarity, side.weights), sample)
        nearest = np.diff(left, prepend=-1) != 0
        self._model = fit_to_master(
            side, len(sample), compare(side, side, sample[left[nearest]], right[nearest])
        )

    def link(self, table: pa.Table, *, one_to_one: bool = False) -> Links:
        """`table` has the master's names for the columns of the criteria.

        A row's answer does not depend on the other rows, unless it is `one_to_one`. Then each row of the
        master goes to one row at most, and the likest pairs choose first.
        """
        asked = records.read(pl.DataFrame(table), self._side.records.columns, independent=True)
        side = Side.of(asked, self._side.rarity)
        left, right = self._index.neighbours(side)
        scores = self._model.score(compare(side, self._side, left, right))
        kept = scores >= self._threshold
        left, right, scores = left[kept], right[kept], scores[kept]

        # Of several that match, the one is taken whose words and trigrams are the likest.
        rivals = np.flatnonzero((np.bincount(left)[left] > 1) | one_to_one)
        ranks = scores.copy()
        for some in np.array_split(rivals, len(rivals) // _PAIRS_AT_ONCE + 1) if len(rivals) else ():
            ranks[some] *= sums(_vectors(side, left[some]).multiply(_vectors(self._side, right[some])))
        order = np.argsort(-ranks, kind="stable")
        left, right, scores = left[order], right[order], scores[order]
        pairs, rows = self._shared_out(left, right) if one_to_one else self._firsts(left, right)

        found = np.full(table.num_rows, -1)
        found[left[pairs]] = np.arange(len(pairs))
        positions = pa.array(found, mask=found < 0)
        return Links(
            pa.array(rows, pa.int64()).take(positions), pa.array(scores[pairs].round(4)).take(positions)
        )

    def _firsts(self, left: Integers, right: Integers) -> tuple[Integers, Integers]:
        """The first pair of each row that was asked for, and the master's row in it."""
        _, pairs = np.unique(left, return_index=True)
        return pairs, self._rows[self._starts[right[pairs]]]

    def _shared_out(self, left: Integers, right: Integers) -> tuple[Integers, Integers]:
        """Like `_firsts`, but passes over the pairs whose master's rows are taken."""
        served, given, pairs, positions = set[int](), dict[int, int](), [], []
        ranges = zip(
            left.tolist(), self._starts[right].tolist(), self._starts[right + 1].tolist(), strict=True
        )
        for pair, (asked, start, end) in enumerate(ranges):
            if asked not in served and (position := given.get(start, start)) < end:
                served.add(asked)
                given[start] = position + 1
                pairs.append(pair)
                positions.append(position)
        return np.array(pairs, np.int64), self._rows[positions]


def _vectors(side: Side, positions: Integers) -> Features:
    """For each record, its words and trigrams in whichever column, by their rarity, at a length of one."""
    distinct, back = np.unique(positions, return_inverse=True)
    records, columns = np.nonzero(side.records.codes[:, distinct].T != BLANK)
    values = side.records.codes[columns, distinct[records]]
    is_spelt = side.records.columns.kinds[columns] < Kind.DIGITS
    words, trigrams = side.weights.words[values], side.rarity.trigrams(side.records.values, values[is_spelt])
    words.data = 2 * words.data**1.5
    trigrams.data **= 1.5
    found = vstack([words, trigrams], format="csr")
    owners = np.concatenate([records, records[is_spelt]])[rows_of(found)]
    found = csr_array((found.data, (owners, found.indices)), (len(distinct), FEATURES))
    lengths: Floats = np.sqrt(sums(found.multiply(found)))
    found.data /= lengths[rows_of(found)]
    return found[back]
