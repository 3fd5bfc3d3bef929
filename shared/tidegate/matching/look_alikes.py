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
    return _not_agreeing(levels[_telling(levels[:, likely], excused)])


def by_lone_difference(levels: Levels, excused: Flags) -> Flags:
    """The same for the column in which pairs that are otherwise alike differ most.

    Such pairs must be counted before they are judged: the other rules drop many of them for that very
    difference, which would hide it, and let the rest through.
    """
    alike = levels[:, (disagree(levels).sum(axis=0) <= 1) & (2 * agree(levels).sum(axis=0) > len(levels))]
    clashes = disagree(alike).sum(axis=1) * ~excused
    return _not_agreeing(levels[_telling(alike, excused) & (clashes == clashes.max())])


def _telling(levels: Levels, excused: Flags) -> Flags:
    filled = (levels != Level.MISSING).sum(axis=1)
    clashes = disagree(levels).sum(axis=1)
    found = np.zeros(len(levels), np.bool_)
    for index in np.flatnonzero(~excused & (clashes > 0)):
        others = (filled > 0) & (np.arange(len(levels)) != index)
        usual = np.median((clashes[others] + 1) / filled[others]) if others.any() else 1
        found[index] = clashes[index] > _OUT_OF_PROPORTION * usual * filled[index]
    return found


def _not_agreeing(levels: Levels) -> Flags:
    return np.asarray((~agree(levels) & (levels != Level.MISSING)).any(axis=0))


def by_peers(levels: Levels, asked: NDArray[np.int64], excused: Flags) -> Flags:
    """Which of the asked pairs are of a kind that is mostly not duplicates.

    A pair's peers are the pairs that agree in the most selective of the columns in which it does. Were they
    duplicates, most would agree in any other column too. So a pair may disagree in a column only if its
    peers clearly tend to agree there, and may be silent in it only if they do not often disagree. Where
    many peers are split evenly both are barred, so that a few rows more or less change nothing.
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
        margin = np.sqrt(yes + no)
        in_doubt = ~excused & (yes - no <= margin)
        unproven[index] = columns[in_doubt].sum()
        refuted[index] = columns[in_doubt & (no > np.minimum(yes, margin))].sum()
    return np.asarray((disagreed[asked] & unproven[which] | ~agreed[asked] & refuted[which]) != 0)


def _bit_sets(flags: NDArray[np.bool_]) -> Indexes:
    sets = np.zeros(flags.shape[1], np.int32)
    for place, row in enumerate(flags):
        sets |= row.astype(np.int32) << place
    return sets
