"""A pair's pattern says in which columns it agrees, nearly agrees, differs or is blank. It is one number."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from tidegate.matching.features import Floats, Integers


class Mark(IntEnum):
    BLANK = 0
    AGREES = 1
    NEAR = 2
    DIFFERS = 3


_LOW_BITS = 0x5555555555555555
_MOST = 4000
"""Patterns that are kept, the commonest. Only a very wide table has more."""
_AT_ONCE = 256


def packed(marks: Integers) -> Integers:
    """Takes a row of marks for each column."""
    return np.asarray((marks.astype(np.int64) << 2 * np.arange(len(marks))[:, None]).sum(axis=0))


def unpacked(patterns: Integers, columns: int) -> Integers:
    return np.asarray(patterns >> 2 * np.arange(columns)[:, None] & 3)


def _filled(patterns: Integers) -> Integers:
    return np.asarray(((patterns | patterns >> 1) & _LOW_BITS) * 3)


@dataclass(frozen=True)
class Tally:
    """How many pairs have each pattern."""

    patterns: Integers
    counts: Floats

    @classmethod
    def of(cls, patterns: Integers, weights: Floats) -> "Tally":
        distinct, positions = np.unique(patterns, return_inverse=True)
        counts = np.bincount(positions, weights, len(distinct)).astype(np.float64)
        kept = np.argsort(-counts, kind="stable")[: min(_MOST, np.count_nonzero(counts))]
        return cls(distinct[kept], counts[kept])

    def like(self, patterns: Integers) -> Floats:
        """For each pattern, how many pairs have it in the columns where it is not blank."""
        return self._count(self.patterns, patterns)

    def filled_like(self, patterns: Integers) -> Floats:
        """For each pattern, how many pairs have values wherever it has."""
        return self._count(_filled(self.patterns), _filled(patterns))

    def _count(self, known: Integers, patterns: Integers) -> Floats:
        parts = np.array_split(patterns[:, None], len(patterns) // _AT_ONCE + 1)
        return np.concatenate(
            [np.where(known & _filled(part) == part, self.counts, 0).sum(axis=1) for part in parts]
        )
