"""Neighbours, relatives and branches agree in much without being one thing. These rules keep them apart."""

import numpy as np
from numpy.typing import NDArray

from tidegate.matching.levels import Level, Levels, agree, disagree
from tidegate.matching.records import Indexes

Flags = NDArray[np.bool_]
_WITNESSES = 4
"""The most columns that define a pair's peers. With more, a wide table would leave each pair too few."""
_KINDS = 20_000
"""The most patterns of agreement that vote, which only a very wide table has."""
_OUT_OF_PROPORTION = 10


def by_telling_column(levels: Levels, likely: Flags, excused: Flags) -> Flags:
    """Which pairs fail to agree in a column that tells things apart.

    Noise falls on all columns. If likely pairs disagree in one ten times as often as in the typical column,
    that is a distinction: brands at one address, or the members of a household.
    """
    filled = (levels[:, likely] != Level.MISSING).sum(axis=1)
    clashes = disagree(levels[:, likely]).sum(axis=1)
    found = np.zeros(levels.shape[1], np.bool_)
    for index in np.flatnonzero(~excused & (clashes > 0)):
        others = (filled > 0) & (np.arange(len(levels)) != index)
        usual = np.median((clashes[others] + 1) / filled[others]) if others.any() else 1
        if clashes[index] > _OUT_OF_PROPORTION * usual * filled[index]:
            found |= ~agree(levels[index]) & (levels[index] != Level.MISSING)
    return found


def by_peers(levels: Levels, asked: NDArray[np.int64], excused: Flags) -> Flags:
    """Which of the asked pairs are of a kind that is mostly not duplicates.

    A pair's peers are the pairs that agree in the most selective of the columns in which it does. Were they
    duplicates, most would agree in any other column too. So a pair may disagree in a column only if its
    peers clearly tend to agree there, and may be silent in it only if they do not tend to disagree.
    """
    agreed, disagreed = (_bit_sets(test(levels)) for test in (agree, disagree))
    kinds, counts = np.unique(agreed.astype(np.int64) << 32 | disagreed, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_KINDS]
    kinds, counts = kinds[commonest], counts[commonest]
    columns = 1 << np.arange(len(levels))
    votes_for = ((kinds[:, None] >> 32 & columns) != 0) * counts[:, None]
    votes_against = ((kinds[:, None] & columns) != 0) * counts[:, None]
    rest = agreed[asked]
    for _ in range(_WITNESSES):
        rest = rest & (rest - 1)  # Clears the lowest bit, which is the most selective column.
    grounds, which = np.unique(agreed[asked] ^ rest, return_inverse=True)
    unproven, refuted = np.zeros((2, len(grounds)), np.int64)
    for index, ground in enumerate(grounds):
        peers = (kinds >> 32 & ground) == ground
        yes, no = votes_for[peers].sum(axis=0), votes_against[peers].sum(axis=0)
        unproven[index] = columns[~excused & (yes - no <= np.sqrt(yes + no))].sum()
        refuted[index] = columns[~excused & (no > yes)].sum()
    return np.asarray((disagreed[asked] & unproven[which] | ~agreed[asked] & refuted[which]) != 0)


def _bit_sets(flags: NDArray[np.bool_]) -> Indexes:
    sets = np.zeros(flags.shape[1], np.int32)
    for place, row in enumerate(flags):
        sets |= row.astype(np.int32) << place
    return sets
