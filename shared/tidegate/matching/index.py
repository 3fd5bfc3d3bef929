"""Finds each record's nearest neighbours, in a time that grows with the records and not with their square.

A record is filed under its values, its words, and the rarest words of two columns at a time. In a small table
it is filed under its trigrams too. Its neighbours are the records that share the most of its rarest entries.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy.sparse import csr_array

from tidegate.matching import features
from tidegate.matching.features import Features, Hashes, Integers, mixed, rows_of
from tidegate.matching.kinds import Kind
from tidegate.matching.rarity import Side
from tidegate.matching.records import BLANK

Pairs = tuple[Integers, Integers]
Entries = tuple[Integers, Hashes]
"""Records, and what each is filed under."""

_TRIGRAMS_UP_TO = 50_000
_COMBINED = 6
"""How many of the most selective columns are filed two at a time."""
_VISITS, _FEWEST_VISITS, _MOST_VISITS = 30_000_000, 40, 4000
"""How many filed records all the searches of a table look at, and the bounds for one search."""
_PAIRS, _FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS = 150_000, 3, 30
_VISITS_AT_ONCE = 1_000_000
_WEAKEST = 0.25
"""In a large table, a neighbour is left out if it shares less than this much of what the nearest does."""


class Index:
    def __init__(self, side: Side) -> None:
        size = self._size = len(side.records)
        self._visits = int(np.clip(_VISITS // max(size, 1), _FEWEST_VISITS, _MOST_VISITS))
        self._neighbours = int(np.clip(_PAIRS // max(size, 1), _FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS))
        values = side.records.values
        alike = np.bincount(values.columns, side.weights.counts**2, len(side.records.codes))
        self._combined = np.argsort(alike / side.rarity.filled**2, kind="stable")[:_COMBINED]
        # An entry is one number: the upper bits are its hash, and the lower ones its record.
        self._record_bits = np.uint64((1 << size.bit_length()) - 1)
        parts, lengths = [np.zeros(0, np.uint64)], np.ones(size, np.float32)
        for start, (records, hashes) in self._entries_of(side):
            parts.append(hashes & ~self._record_bits | (start + records).astype(np.uint64))
            counts = np.bincount(records)
            lengths[start : start + len(counts)] += counts
        self._entries = np.concatenate(parts)
        self._entries.sort()
        self._norms = np.sqrt(lengths)

    def neighbours(self, side: Side, own: Integers | None = None) -> Pairs:
        """Pairs of a record of `side` and an indexed one. No record's neighbours depend on the other records.

        If the records are themselves indexed, `own` has their positions, and none is its own neighbour.
        """
        lefts: list[Integers] = [np.zeros(0, np.int32)]
        rights = lefts.copy()
        for start, entries in self._entries_of(side):
            left, right = self._nearest(*entries, None if own is None else own[start:])
            lefts.append(start + left)
            rights.append(right)
        return np.concatenate(lefts), np.concatenate(rights)

    def _nearest(self, records: Integers, hashes: Hashes, own: Integers | None) -> Pairs:
        order = np.argsort(hashes)  # Searches in order are several times as quick.
        starts, counts = np.empty((2, len(hashes)), np.int64)
        starts[order] = np.searchsorted(self._entries, hashes[order] & ~self._record_bits)
        counts[order] = np.searchsorted(self._entries, hashes[order] | self._record_bits, "right")
        counts -= starts

        # Each record spends its visits on its rarest entries. One that has no rare entry gets a sample.
        found = np.flatnonzero(counts > (own is not None))
        found = found[np.argsort(records[found].astype(np.int64) << 32 | counts[found], kind="stable")]
        records, starts, counts = records[found], starts[found], counts[found]
        before = np.cumsum(counts) - counts
        spent = before - before[_firsts(records)]
        visits = np.where(
            (spent + counts <= self._visits) | (spent == 0), np.minimum(counts, self._visits), 0
        )
        positions = np.repeat(starts - (np.cumsum(visits) - visits), visits) + np.arange(visits.sum())
        left = np.repeat(records, visits)
        right = (self._entries[positions] & self._record_bits).astype(np.int32)
        bits = np.repeat(np.log2(1 + self._size / counts).astype(np.float32) ** 2, visits)
        if own is not None:
            others = own[left] != right
            left, right, bits = left[others], right[others], bits[others]
        if not len(left):
            return left, right

        shared = csr_array((bits, (left, right)), (left[-1] + 1, self._size))
        left, right = rows_of(shared), shared.indices.astype(np.int32)
        nearness = shared.data / self._norms[right]
        # Positive floats are in the order of their bits.
        order = np.argsort(left.astype(np.int64) << 32 | ~nearness.view(np.uint32), kind="stable")
        firsts = _firsts(left)
        kept = np.arange(len(left)) - firsts < self._neighbours
        if self._size > _TRIGRAMS_UP_TO:
            kept &= nearness[order] >= _WEAKEST * nearness[order][firsts]
        return left[kept], right[order[kept]]

    def _entries_of(self, side: Side) -> Iterator[tuple[int, Entries]]:
        """Some records at a time, with the position of the first."""
        step = _VISITS_AT_ONCE // self._visits
        for start in range(0, len(side.records), step):
            part = slice(start, start + step)
            codes, blocks = side.records.codes[:, part], side.records.blocks[:, part]
            yield start, _in_blocks(_joined(self._filed(side, codes)), blocks)

    def _filed(self, side: Side, codes: Integers) -> Iterator[Entries]:
        values, kinds = side.records.values, side.records.columns.kinds
        columns, records = np.nonzero(codes != BLANK)
        positions, records = codes[columns, records], records.astype(np.int32)
        words = side.weights.words[positions]
        yield _each(records, words)
        several = np.flatnonzero(np.diff(words.indptr) > 1)
        yield records[several], values.hashes[positions[several]]

        rarest = np.zeros(codes.shape, np.uint64)
        owners = rows_of(words)
        best = np.flatnonzero(words.data == features.greatest(words)[owners])
        best = best[np.diff(owners[best], prepend=-1) != 0]
        rarest[columns[owners[best]], records[owners[best]]] = words.indices[best]
        one, other = np.array([*combinations(self._combined, 2)], np.int32).reshape(-1, 2).T
        both = np.nonzero((rarest[one] != 0) & (rarest[other] != 0))
        # Either way round, so that two values in each other's column are found.
        low, high = np.sort([rarest[one][both], rarest[other][both]], axis=0)
        yield both[1].astype(np.int32), mixed(low, high)

        if self._size <= _TRIGRAMS_UP_TO:
            spelt = np.flatnonzero(kinds[columns] < Kind.EXACT)
            yield _each(records[spelt], features.trigrams(values.texts[positions[spelt]]))
        if len(measured := np.flatnonzero(kinds[columns] == Kind.DISTANCE)):
            # Numbers that are near enough lie in one stretch of the scale, or in two that touch.
            numbers = np.array(values.texts[positions[measured]], np.float64)
            distances = np.maximum(side.records.columns.distances()[columns[measured]], 1e-9)
            with np.errstate(over="ignore"):  # The very largest numbers share the stretch of infinity.
                stretch = np.floor(numbers / distances)
            for each in (stretch + 0.0, stretch + 1):
                yield records[measured], mixed(each.view(np.uint64), columns[measured])


def distinct_pairs(left: Integers, right: Integers) -> Pairs:
    """Each pair of one table's records once, with the lower record on the left."""
    pairs = np.unique(np.minimum(left, right).astype(np.int64) << 32 | np.maximum(left, right))
    return (pairs >> 32).astype(np.int32), (pairs & 0xFFFFFFFF).astype(np.int32)


def _each(records: Integers, found: Features) -> Entries:
    return records[rows_of(found)], mixed(found.indices.astype(np.uint64), 0)


def _joined(parts: Iterator[Entries]) -> Entries:
    records, hashes = zip(*parts, strict=True)
    return np.concatenate(records), np.concatenate(hashes)


def _in_blocks(entries: Entries, blocks: Hashes) -> Entries:
    """With keys, a record's entries hold only within each of its blocks, and the block is an entry too."""
    records, hashes = entries

    def within() -> Iterator[Entries]:
        for key, block in enumerate(blocks):
            kept = block[records] != 0
            yield records[kept], mixed(mixed(block[records[kept]], key), hashes[kept])
            yield np.flatnonzero(block).astype(np.int32), mixed(block[block != 0], key)

    return _joined(within()) if len(blocks) else entries


def _firsts(records: Integers) -> Integers:
    """For each of some sorted records, the position where its run begins."""
    is_first = np.diff(records, prepend=-1) != 0
    return np.asarray(np.flatnonzero(is_first)[np.cumsum(is_first) - 1])
