"""How much it means that two records agree: the less often strangers do, the more. All in bits."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tidegate.matching.levels import Level, Levels, agree, compare
from tidegate.matching.pairs import at_random
from tidegate.matching.records import Indexes, Records

Floats = NDArray[np.float64]
SMALLEST_POPULATION = 1000
"""Fewer records are taken as drawn from this many, since a handful cannot show that a value is rare."""
_STRANGERS = 30_000
_SHARING = 4_000


@dataclass(frozen=True)
class Chance:
    records: Records
    population: int
    of_level: Floats
    """By column and level, how often two records chosen at random are unequal, yet at least that alike."""
    follows: Floats
    """`[a, b]` is how often strangers who share column `a` also agree in the less selective column `b`."""

    def surprise(self, left: Indexes, right: Indexes, levels: Levels) -> Floats:
        """For each pair, the bits in all its likenesses. What one column implies of another counts once."""
        alone = np.zeros(levels.shape)
        for index, column in enumerate(self.records.columns):
            alike = np.flatnonzero(levels[index] < Level.DIFFERENT)
            level = levels[index, alike]
            one, other = (column.counts[column.codes[side[alike]]] for side in (left, right))
            others = np.where(level == Level.EQUAL, np.maximum(one - 1, 1), np.maximum(one, other))
            population = max(column.counts.sum(), SMALLEST_POPULATION)
            alone[index, alike] = -np.log2(np.maximum(others / population, self.of_level[index, level]))
        total: Floats = alone.sum(axis=0)
        for later, follows in enumerate(self.follows.T):
            implied = np.zeros(len(left))
            for earlier in np.flatnonzero(follows):
                shared = np.minimum(alone[earlier], alone[later] + np.log2(follows[earlier]))
                implied = np.maximum(implied, shared)
            total -= implied
        return total


def measure(records: Records) -> Chance:
    levels = compare(records, *at_random(np.zeros(len(records), np.int32), _STRANGERS, 100))
    counts = np.array([np.bincount(row, minlength=len(Level))[: Level.MISSING] for row in levels])
    rates = counts / np.maximum(counts.sum(axis=1, keepdims=True), SMALLEST_POPULATION)
    of_level = rates.cumsum(axis=1) - rates[:, [Level.EQUAL]]
    follows = np.array([_follows(records, index) for index in range(len(records.columns))])
    return Chance(records, max(len(records), SMALLEST_POPULATION), of_level, follows)


def _follows(records: Records, shared: int) -> Floats:
    """Duplicates make all columns seem to go together, so they must be left out without being known.

    They differ in any one column less than half of the time. So if a share `d` of some pairs differs in a
    column, at least `2d - 1` of those pairs are strangers.
    """
    levels = compare(records, *at_random(records.columns[shared].codes, _SHARING, 1))
    follows = np.zeros(len(levels))
    for later in range(shared + 1, len(levels)):
        both = levels[:, agree(levels[later])]
        known = np.maximum((both != Level.MISSING).sum(axis=1), 1)
        margin = 2 * (both == Level.DIFFERENT).sum(axis=1) - known - np.sqrt(known)
        strangers = max((margin / known).max(), 0) * both.shape[1]
        if strangers:
            filled = (levels[later] != Level.MISSING).sum()
            follows[later] = strangers / (strangers + filled - both.shape[1])
    return follows
