"""How alike two records are in each column, and how rare such a likeness is."""

from dataclasses import dataclass
from enum import IntEnum
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist
from scipy.sparse import csr_array

from tidegate.matching.features import Features, Flags, Floats, Integers, greatest, rows_of, sums
from tidegate.matching.kinds import Kind
from tidegate.matching.rarity import Side
from tidegate.matching.records import BLANK
from tidegate.matching.words import Fit, fit, is_number

Number = TypeVar("Number", bound=np.generic)


class Level(IntEnum):
    EQUAL = 0
    CLOSE = 1
    """They differ by slips, in the order of words, or by standing in each other's column."""
    SHORTER = 2
    """One leaves out or abbreviates something. This is the last level that counts as agreement."""
    MOSTLY = 3
    """Each says something that the other does not, but they share at least half of what is rare in one."""
    PARTLY = 4
    DIFFERENT = 5
    BLANK = 6


@dataclass(frozen=True)
class Likeness:
    """Of some pairs of records."""

    levels: Integers
    """For each column and pair."""
    bits: Floats
    """For each column and pair, how rare it is to share what the two values share."""
    elsewhere: Floats
    """For each pair, the bits of words that one has in a column where the other is blank, and the other has
    in some other column."""

    @property
    def conflicts(self) -> Flags:
        return (self.levels > Level.SHORTER) & (self.levels < Level.BLANK)

    def take(self, pairs: Integers | Flags) -> "Likeness":
        return Likeness(self.levels[:, pairs], self.bits[:, pairs], self.elsewhere[pairs])


_CELLS_AT_ONCE = 300_000
_MOSTLY, _PARTLY = 0.5, 0.2
_SHORTEST_PART = 4
"""Digits of a number, after its leading zeros, that can stand for a longer one, as a ZIP code does for a
ZIP+4."""
_SLACK_BITS = 3
_CONFLICT_BITS = 3
"""The least that values which share little are expected to cost a pair."""
_MOST_SWAPPED = 4
"""Conflicts in a pair, beyond which no swap could save it."""
_OF_FIT = {Fit.SAME: Level.CLOSE, Fit.SHORTER: Level.SHORTER}


def compare(one: Side, other: Side, left: Integers, right: Integers, *, thorough: bool = False) -> Likeness:
    """Compares the records of `one` at `left` with those of `other` at `right`.

    Unless it is `thorough`, it does not look closely at pairs that plainly share too little to match.
    """
    step = _CELLS_AT_ONCE // len(one.records.codes)
    parts = [
        _Comparison(one, other, left[at : at + step], right[at : at + step]).likeness(thorough)
        for at in range(0, max(len(left), 1), step)
    ]
    levels, bits, elsewhere = zip(*((part.levels, part.bits, part.elsewhere) for part in parts), strict=True)
    return Likeness(np.hstack(levels), np.hstack(bits), np.hstack(elsewhere))


class _Comparison:
    """Of some pairs. Each distinct pair of values is compared once: `_ours` and `_theirs` list those."""

    def __init__(self, one: Side, other: Side, left: Integers, right: Integers) -> None:
        self._one, self._other = one, other
        self._codes = one.records.codes[:, left], other.records.codes[:, right]
        self._filled = (self._codes[0] != BLANK) & (self._codes[1] != BLANK)
        packed = self._codes[0][self._filled].astype(np.int64) << 32 | self._codes[1][self._filled]
        distinct, self._of_cell = np.unique(packed, return_inverse=True)
        self._ours, self._theirs = distinct >> 32, distinct & 0xFFFFFFFF
        self._columns = one.records.values.columns[self._ours]
        self._kinds = one.records.columns.kinds[self._columns]

    def likeness(self, thorough: bool) -> Likeness:
        ours, theirs = self._one.weights.words[self._ours], self._other.weights.words[self._theirs]
        shared = ours.minimum(theirs)
        word_bits = _together(shared)
        coverage = sums(shared) / np.minimum(sums(ours), sums(theirs))
        levels = self._by_spelling()
        elsewhere = self._elsewhere()

        is_open = (levels == Level.DIFFERENT) & (self._kinds < Kind.DIGITS)
        if not thorough:
            is_apart = (levels == Level.DIFFERENT) & (coverage < _MOSTLY) & (self._kinds != Kind.PROSE)
            bits = self._bits(levels, word_bits) - _CONFLICT_BITS * is_apart
            hope = self._by_cell(bits, 0).sum(axis=0) + elsewhere
            is_hopeful = hope >= np.log2(self._one.rarity.population) - _SLACK_BITS
            is_wanted = np.zeros(len(levels), np.bool_)
            is_wanted[self._of_cell[np.broadcast_to(is_hopeful, self._filled.shape)[self._filled]]] = True
            is_open &= is_wanted
        rough = self._by_cell(levels, Level.BLANK)
        if len(positions := np.flatnonzero(is_open)):
            levels[positions] = self._by_words(positions, coverage[positions])
        found = self._by_cell(levels, Level.BLANK)
        if not thorough:
            # No pair's result may depend on which other pairs were compared with it.
            found = np.where(is_hopeful, found, rough)
        bits = self._by_cell(self._bits(levels, word_bits), 0) * (found < Level.DIFFERENT)
        self._forgive_swaps(found, bits)
        # Where the table has only a few values, one that it lacks is another source's way to write one.
        is_foreign = self._one.rarity.is_closed[self._columns] & (self._one.weights.counts[self._ours] == 0)
        found[self._by_cell(is_foreign & (self._kinds <= Kind.PROSE), False) & (found > Level.SHORTER)] = (
            Level.BLANK
        )
        return Likeness(found, bits, elsewhere)

    def _by_cell(self, of_values: NDArray[Number], blank: int) -> NDArray[Number]:
        cells = np.full(self._filled.shape, blank, of_values.dtype)
        cells[self._filled] = of_values[self._of_cell]
        return cells

    def _texts(self, positions: Integers) -> tuple[list[str], list[str]]:
        ours, theirs = self._one.records.values.texts, self._other.records.values.texts
        return ours[self._ours[positions]], theirs[self._theirs[positions]]

    def _by_spelling(self) -> Integers:
        """The levels that need no look at single words. All others are `DIFFERENT` for now."""
        ours, theirs, kinds = self._one.records.values, self._other.records.values, self._kinds
        is_unequal = ours.hashes[self._ours] != theirs.hashes[self._theirs]
        levels = np.where(is_unequal, Level.DIFFERENT, Level.EQUAL).astype(np.int8)
        shorter, longer = np.sort([ours.lengths[self._ours], theirs.lengths[self._theirs]], axis=0)

        allowed = np.minimum(longer // 3, np.where(kinds < Kind.DIGITS, 2, 1))
        positions = np.flatnonzero(is_unequal & (kinds < Kind.EXACT) & (longer - shorter <= allowed))
        if len(positions):
            positions = positions[
                cpdist(*self._texts(positions), scorer=OSA.distance, score_cutoff=2) <= allowed[positions]
            ]
            levels[positions] = self._by_slip(positions)

        positions = np.flatnonzero(
            (levels == Level.DIFFERENT) & (kinds >= Kind.DIGITS) & (kinds != Kind.EXACT)
        )
        if len(positions):
            distances = self._one.records.columns.distances()[self._columns[positions]].tolist()
            levels[positions] = list(
                map(_of_numbers, kinds[positions].tolist(), distances, *self._texts(positions))
            )
        return levels

    def _spaced(self, positions: Integers) -> tuple[list[str], list[str]]:
        ours, theirs = self._one.records.values.spaced, self._other.records.values.spaced
        return ours[self._ours[positions]], theirs[self._theirs[positions]]

    def _by_slip(self, positions: Integers) -> Integers:
        """A letter or two is a slip, unless it makes another number or another very short word."""
        levels = np.full(len(positions), Level.CLOSE, np.int8)
        worded = np.flatnonzero(self._kinds[positions] < Kind.DIGITS)
        levels[worded[list(map(_is_another_word, *self._spaced(positions[worded])))]] = Level.DIFFERENT
        return levels

    def _by_words(self, positions: Integers, coverage: Floats) -> Integers:
        rarity, trigrams = self._one.rarity, []
        for side, values in ((self._one, self._ours), (self._other, self._theirs)):
            distinct, back = np.unique(values[positions], return_inverse=True)
            trigrams.append(rarity.trigrams(side.records.values, distinct)[back])
        ours, theirs = trigrams
        coverage = np.maximum(coverage, sums(ours.minimum(theirs)) / np.minimum(sums(ours), sums(theirs)))
        levels = (Level.DIFFERENT - (coverage >= _PARTLY) - (coverage >= _MOSTLY)).astype(np.int8)
        # A nickname or an initial may share no trigram with its name.
        is_brief = rarity.words_per_value[self._columns[positions]] < 3
        asked = np.flatnonzero((coverage >= _PARTLY) | is_brief)
        fits = map(fit, *self._spaced(positions[asked]))
        levels[asked] = [_OF_FIT.get(each, level) for each, level in zip(fits, levels[asked], strict=True)]
        return levels

    def _bits(self, levels: Integers, word_bits: Floats) -> Floats:
        ours, theirs = self._one.weights.counts[self._ours], self._other.weights.counts[self._theirs]
        others = np.maximum(ours, theirs) - (levels == Level.EQUAL) * (self._one is self._other)
        value_bits = self._one.rarity.bits(others, self._columns)
        # Counting cannot show that a value is rarer than one in the table. Its words can.
        most = np.where(others > 1, value_bits, 2 * value_bits)
        is_whole = (levels <= Level.CLOSE) | ((levels == Level.SHORTER) & (word_bits == 0))
        whole = np.where(levels == Level.SHORTER, value_bits / 2, value_bits)
        return np.asarray(np.minimum(np.maximum(word_bits, whole * is_whole), most), np.float32)

    def _elsewhere(self) -> Floats:
        found = np.zeros(self._filled.shape[1], np.float32)
        sides = list(zip((self._one, self._other), self._codes, strict=True))
        for (side, codes), (partner, partner_codes) in (sides, sides[::-1]):
            alone = (codes != BLANK) & (partner_codes == BLANK)
            if len(pairs := np.flatnonzero(alone.any(axis=0))):
                strays = _words_of(side, codes[:, pairs], alone[:, pairs])
                theirs = _words_of(partner, partner_codes[:, pairs], partner_codes[:, pairs] != BLANK)
                found[pairs] += _together(strays.minimum(theirs))
        return np.minimum(found, np.log2(self._one.rarity.population, dtype=np.float32))

    def _are_close(self, ours: Integers, theirs: Integers) -> Flags:
        """Whether values of any columns are equal but for a slip or two."""
        one, other = self._one.records.values, self._other.records.values
        found = np.abs(one.lengths[ours] - other.lengths[theirs]) <= 2
        if found.any():
            texts = one.texts[ours[found]], other.texts[theirs[found]]
            allowed = np.minimum(one.lengths[ours[found]] // 4, 2)
            found[found] = cpdist(*texts, scorer=OSA.distance, score_cutoff=2) <= allowed
        return np.asarray(found)

    def _forgive_swaps(self, levels: Integers, bits: Floats) -> None:
        """Values that were typed into each other's column are close, not different."""
        is_open = (levels > Level.SHORTER) & (self._one.records.columns.kinds < Kind.DIGITS)[:, None]
        conflicts = ((levels > Level.SHORTER) & self._filled).sum(axis=0)
        is_likely = (conflicts > 0) & (conflicts <= (levels <= Level.SHORTER).sum(axis=0) + 1)
        pairs = np.flatnonzero(is_likely & (conflicts <= _MOST_SWAPPED) & (is_open.sum(axis=0) > 1))
        ours, theirs = ((is_open & (codes != BLANK))[:, pairs] for codes in self._codes)
        column, other, position = np.nonzero(
            ours[:, None] & theirs[None, :] & ~np.eye(len(ours), dtype=bool)[..., None]
        )
        # Our value in `column` is theirs in `other`, and the two values that are left do not say otherwise.
        moved = self._are_close(
            self._codes[0][column, pairs[position]], self._codes[1][other, pairs[position]]
        )
        column, other, pair = column[moved], other[moved], pairs[position[moved]]
        left, right = self._codes[0][other, pair], self._codes[1][column, pair]
        is_swap = (left == BLANK) | (right == BLANK)
        is_swap[~is_swap] = self._are_close(left[~is_swap], right[~is_swap])
        for each in (column, other):
            kept = is_swap & self._filled[each, pair]
            cells = each[kept], pair[kept]
            levels[cells] = Level.CLOSE
            bits[cells] = (
                self._one.rarity.bits(self._other.weights.counts[self._codes[1][cells]], cells[0]) / 2
            )


def _together(shared: Features) -> Floats:
    """The bits of each row's words. Words come together, so all but the rarest count half."""
    return (sums(shared) + greatest(shared)) / 2


def _words_of(side: Side, codes: Integers, chosen: Flags) -> Features:
    """For each record, the words of its chosen cells."""
    records, columns = np.nonzero(chosen.T)
    words = side.weights.words[codes[columns, records]]
    starts = np.searchsorted(records[rows_of(words)], np.arange(codes.shape[1] + 1))
    found = csr_array((words.data, words.indices, starts), (codes.shape[1], words.shape[1]))
    found.sum_duplicates()
    return found


def _is_another_word(one: str, other: str) -> bool:
    """Whether values that are spelt almost alike differ as "Flat 12" and "Flat 13", or "Jr" and "Sr"."""
    ours, theirs = one.split(), other.split()
    changed = [(a, b) for a, b in zip(ours, theirs, strict=False) if a != b]
    return len(ours) == len(theirs) and all(
        all(is_number(each) or each == "i" for each in (a, b)) or (len(a) == len(b) <= 2 and a != b[::-1])
        for a, b in changed
    )


def _of_numbers(kind: int, distance: float, one: str, other: str) -> Level:
    """The level of numbers or dates that differ by more than a slip."""
    if kind == Kind.DISTANCE:
        # Rounded, so that 1.1 and 1.0 are within 0.1.
        return Level.CLOSE if float(f"{abs(float(one) - float(other)):.9g}") <= distance else Level.DIFFERENT
    if kind == Kind.AMOUNT:
        return Level.DIFFERENT
    if kind == Kind.DATE:
        return Level.CLOSE if one == other[:4] + other[6:] + other[4:6] else Level.DIFFERENT
    short, long = sorted((one.lstrip("0"), other.lstrip("0")), key=len)
    is_part = len(short) >= _SHORTEST_PART and (long.startswith(short) or long.endswith(short))
    return Level.SHORTER if is_part else Level.DIFFERENT
