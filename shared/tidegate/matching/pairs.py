"""Chooses the pairs to compare. Their number grows with the records, whatever the values are."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from tidegate.matching.records import BLANK, Column, Indexes, Records

Pairs = tuple[Indexes, Indexes]
ALL_PAIRS_UP_TO = 200
WIDEST = 50
"""The most neighbours that a record meets on one side in one ordering."""
_BUDGET = 300_000
"""Pairs for each direction of sorting, which small tables spend on a wider window."""
_COMBINED = 8
"""How many of the most selective columns are also tried two at a time."""


def candidates(records: Records) -> Pairs:
    """Each pair once, the lower record on the left. A record that stands for several rows meets itself."""
    repeated = records.copies > 1
    if records.keys:
        repeated &= np.any([_filled(key) for key in records.keys], axis=0)
    twice = np.flatnonzero(repeated)
    found = _packed(twice, twice)
    for more in _by_keys(records) if records.keys else _automatic(records):
        found = np.sort(np.concatenate([found, more]), kind="stable")
        found = found[np.diff(found, prepend=-1) != 0]
    return _unpacked(found)


def at_random(blocks: Indexes, most: int, rounds: int) -> Pairs:
    """A repeatable sample of the pairs that share a block. Each record has the same say, so that one huge
    block does not speak for all: it draws at most `rounds` partners."""
    order = np.flatnonzero(blocks != BLANK)
    order = order[np.argsort(blocks[order], kind="stable")].astype(np.int32)
    starts, ends = (np.searchsorted(blocks[order], blocks[order], side) for side in ("left", "right"))
    first, dice = np.flatnonzero(ends - starts > 1), np.random.RandomState(0)
    first = dice.permutation(np.tile(first, min(most // (len(first) + 1) + 1, rounds)))[:most]
    size = (ends - starts)[first]
    second = starts[first] + (first - starts[first] + dice.randint(1, size)) % size
    return _unpacked(np.unique(_packed(order[first].astype(np.int64), order[second].astype(np.int64))))


def _by_keys(records: Records) -> Iterator[NDArray[np.int64]]:
    for ties in (records.columns[0].codes, _backwards(records.columns[0])):
        for key in records.keys:
            yield _neighbours(key, ties, _filled(key), int(np.clip(10 * _BUDGET // len(ties), 5, WIDEST)))


def _automatic(records: Records) -> Iterator[NDArray[np.int64]]:
    columns = [column for column in records.columns if len(column.values)]
    if len(records) <= ALL_PAIRS_UP_TO:
        yield _packed(*np.triu_indices(len(records), 1))
        return
    window = int(np.clip(_BUDGET // (len(records) * len(columns)), 2, WIDEST))
    # A slip near the start of a value moves it far in one ordering, but not in the other.
    orderings = [(column.codes, _backwards(column)) for column in columns[:2]]
    for ties in orderings[0]:
        yield _neighbours([], ties, ties != BLANK, window)
    for column in columns:
        for ties in orderings[-1 if column is columns[0] else 0]:
            yield _neighbours([column.codes], ties, column.codes != BLANK, window)
    crowded = [(c.codes, (c.codes != BLANK) & (c.counts[c.codes] > window + 1)) for c in columns[:_COMBINED]]
    for (one, in_one), (other, in_other) in combinations(crowded, 2):
        yield _neighbours([one, other], columns[0].codes, in_one & in_other, 2)


def _neighbours(
    key: Sequence[Indexes], ties: Indexes, among: NDArray[np.bool_], window: int
) -> NDArray[np.int64]:
    """The records that are equal in the key, and at most `window` apart when sorted by it and `ties`."""
    order = np.flatnonzero(among)
    order = order[np.lexsort([codes[order] for codes in (ties, *key)])]
    starts = np.zeros(len(order), np.bool_)
    for codes in key:
        starts[1:] |= np.diff(codes[order]) != 0
    block, found = np.cumsum(starts), []
    for gap in range(1, window + 1):
        same = block[gap:] == block[:-gap]
        found.append(_packed(order[gap:][same], order[:-gap][same]))
    return np.sort(np.concatenate(found))


def _backwards(column: Column) -> Indexes:
    """Codes in the order of the values read from their ends."""
    if column.comparison != "fuzzy":
        return column.codes
    ranks = column.values.str.reverse().rank("ordinal").to_numpy()
    return np.append(ranks, BLANK).astype(np.int32)[column.codes]


def _filled(key: Sequence[Indexes]) -> NDArray[np.bool_]:
    return np.asarray(np.all([codes != BLANK for codes in key], axis=0))


def _packed(one: NDArray[np.int64], other: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.asarray(np.minimum(one, other) << 32 | np.maximum(one, other))


def _unpacked(pairs: NDArray[np.int64]) -> Pairs:
    return (pairs >> 32).astype(np.int32), (pairs & 0xFFFFFFFF).astype(np.int32)
