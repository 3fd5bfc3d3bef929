"""How rare each value, word and trigram is in its column of a table, in bits."""

from dataclasses import dataclass

import numpy as np

from tidegate.matching import features
from tidegate.matching.features import Features, Flags, Floats, Hashes, Integers, mixed, rows_of, weighted
from tidegate.matching.kinds import Kind
from tidegate.matching.records import BLANK, Records, Values

SMALLEST_POPULATION = 1000
"""Fewer records are taken as drawn from this many, since a handful cannot show that a value is rare."""
_TRIGRAM_SAMPLE = 30_000
_LEAST_BITS = 0.1
_SELDOM = 0.005


class _Counts:
    """How many records have each of some things, by its hash."""

    def __init__(self, hashes: Hashes, counts: Floats | Integers) -> None:
        known, positions = np.unique(hashes, return_inverse=True)
        self._known = np.append(known, np.uint64(2**64 - 1))
        self._counts = np.bincount(positions, counts, len(self._known)).astype(np.float32)

    def of(self, hashes: Hashes) -> Floats:
        positions = np.searchsorted(self._known, hashes)
        return np.where(self._known[positions] == hashes, self._counts[positions], np.float32(0))


@dataclass(frozen=True)
class Weights:
    """The rarity of some values."""

    counts: Floats
    """How many of the table's records have each."""
    words: Features
    """With the bits of each word."""


class Rarity:
    def __init__(self, records: Records) -> None:
        values, held = records.values, _held(records)
        self.population = max(len(records), SMALLEST_POPULATION)
        filled = (records.codes != BLANK).sum(axis=1)
        self.filled: Integers = np.maximum(filled, SMALLEST_POPULATION)
        """For each column, how many records have a value."""
        words = np.bincount(values.columns, held * np.diff(values.words.indptr), len(filled))
        self.words_per_value: Floats = np.maximum(words / np.maximum(filled, 1), 1)
        self.is_closed: Flags = np.bincount(values.columns, held == 1, len(filled)) < _SELDOM * filled
        """For each column, whether it holds so few values that a new record is unlikely to bring another."""
        self._values = _Counts(mixed(values.hashes, values.columns), held)
        self._words = _Counts(_in_column(values.words, values.columns), held[rows_of(values.words)])

        step = len(records) // _TRIGRAM_SAMPLE + 1
        held = step * _held(records.take(slice(None, None, step)))
        sampled = np.flatnonzero((held > 0) & (records.columns.kinds[values.columns] < Kind.DIGITS))
        trigrams = features.trigrams(values.texts[sampled])
        self._trigrams = _Counts(
            _in_column(trigrams, values.columns[sampled]), held[sampled][rows_of(trigrams)]
        )

    def of(self, values: Values) -> Weights:
        counts = self._values.of(mixed(values.hashes, values.columns))
        return Weights(counts, self._weighted(self._words, values.words, values.columns))

    def trigrams(self, values: Values, positions: Integers) -> Features:
        """The trigrams of these values, with their bits."""
        found = features.trigrams(values.texts[positions])
        return self._weighted(self._trigrams, found, values.columns[positions])

    def bits(self, counts: Floats, columns: Integers) -> Floats:
        """The bits of things that so many records have, each in its column."""
        return np.maximum(
            np.log2(self.filled[columns] / np.maximum(counts, 1), dtype=np.float32), _LEAST_BITS
        )

    def _weighted(self, counts: _Counts, found: Features, columns: Integers) -> Features:
        return weighted(found, self.bits(counts.of(_in_column(found, columns)), columns[rows_of(found)]))


def _held(records: Records) -> Integers:
    """How many records have each value."""
    return np.bincount(records.codes[records.codes != BLANK], minlength=len(records.values.hashes))


def _in_column(found: Features, columns: Integers) -> Hashes:
    return np.asarray(columns[rows_of(found)].astype(np.int64) << 32 | found.indices, np.uint64)


@dataclass(frozen=True)
class Side:
    """Records that are ready to be compared: their values are weighed against some table."""

    records: Records
    rarity: Rarity
    weights: Weights

    @classmethod
    def of(cls, records: Records, rarity: Rarity | None = None) -> "Side":
        """With no `rarity`, the records are weighed against themselves."""
        rarity = rarity or Rarity(records)
        return cls(records, rarity, rarity.of(records.values))
