"""How alike two values are."""

from enum import IntEnum

import numpy as np
import polars as pl
from numpy.typing import NDArray
from rapidfuzz.distance import OSA, Postfix, Prefix
from rapidfuzz.process import cpdist

from tidegate.matching.records import BLANK, Column, Indexes, Records, Swap

Levels = NDArray[np.int8]
LONGEST = 200
"""Longer values are equal or different: edit distance takes time by the square of the length."""
_CHUNK = 200_000
_RUN = 3


class Level(IntEnum):
    EQUAL = 0
    TYPO = 1
    CLOSE = 2
    """The last level that counts as agreement."""
    SHORTENED = 3
    """Neither agreement nor disagreement."""
    PARTLY = 4
    DIFFERENT = 5
    MISSING = 6


def agree(levels: Levels) -> NDArray[np.bool_]:
    return levels <= Level.CLOSE


def disagree(levels: Levels) -> NDArray[np.bool_]:
    return (levels >= Level.PARTLY) & (levels <= Level.DIFFERENT)


def compare(records: Records, left: Indexes, right: Indexes) -> Levels:
    """A row for each column, with a level for each pair."""
    levels = np.empty((len(records.columns), len(left)), np.int8)
    for start in range(0, len(left), _CHUNK):
        part = slice(start, start + _CHUNK)
        for row, column in zip(levels, records.columns, strict=True):
            row[part] = _column(column, column.codes[left[part]], column.codes[right[part]])
        for swap in records.swaps:
            _forgive_swap(records, swap, left[part], right[part], levels[:, part])
    return levels


def _forgive_swap(records: Records, swap: Swap, left: Indexes, right: Indexes, levels: Levels) -> None:
    """Two values that were typed into each other's column are close, not different."""
    one, other = records.columns[swap.one].codes, records.columns[swap.other].codes
    crossed = [swap.codes[one[a]] == other[b] for a, b in ((left, right), (right, left))]
    both = np.flatnonzero(crossed[0] & crossed[1])
    for index in (swap.one, swap.other):
        levels[index, both] = np.minimum(levels[index, both], Level.CLOSE)


def _column(column: Column, left: Indexes, right: Indexes) -> Levels:
    levels = np.where(left == right, Level.EQUAL, Level.DIFFERENT).astype(np.int8)
    levels[(left == BLANK) | (right == BLANK)] = Level.MISSING
    unequal = np.flatnonzero(levels == Level.DIFFERENT)
    if column.comparison == "exact" or not len(unequal):
        return levels
    left, right = left[unequal], right[unequal]
    if column.comparison == "fuzzy":
        levels[unequal] = _spelling(column, left, right)
    else:
        # Rounded, so that 1.1 and 1.0 are within 0.1.
        apart = (column.values.gather(left) - column.values.gather(right)).abs().round_sig_figs(9)
        levels[unequal[(apart <= column.comparison).to_numpy()]] = Level.TYPO
    return levels


def _spelling(column: Column, left: Indexes, right: Indexes) -> Levels:
    one, other = column.values.gather(left), column.values.gather(right)
    lengths = [side.str.len_chars().cast(pl.Int32).to_numpy() for side in (one, other)]
    shorter, longer = np.minimum(*lengths), np.maximum(*lengths)
    texts = (side.str.head(LONGEST).to_list() for side in (one, other))
    edits = cpdist(*texts, scorer=OSA.distance, dtype=np.int32)
    levels = np.full(len(left), Level.DIFFERENT, np.int8)
    # Beyond the difference in length, at most half of the shorter may have changed.
    near = np.flatnonzero((2 * (edits - (longer - shorter)) <= shorter) & (longer <= LONGEST))
    words = (column.words.gather(side[near]).to_list() for side in (left, right))
    levels[near] = list(map(_near, *words, edits[near].tolist(), longer[near].tolist()))
    # "Flat 12" is not a misspelling of "Flat 13".
    letters = [side.gather(near).str.replace_all(r"\d+", "") for side in (one, other)]
    levels[near[((letters[0] == letters[1]) & (letters[0] != "")).to_numpy()]] = Level.PARTLY
    levels[column.bags[left] == column.bags[right]] = Level.TYPO
    return levels


def _near(one: str, other: str, edits: int, length: int) -> Level:
    # Shared words say nothing for the rest: "Ash Brewing Company" is not nearly "Elm Brewing Company".
    here, there = set(one.split()), set(other.split())
    short, long = "".join(sorted(here - there)), "".join(sorted(there - here))
    if len(short) > len(long):
        short, long = long, short
    # A letter is much of a word this short: "Jr" and "Sr", "Flat A" and "Flat B".
    if len(short) == len(long) <= 2 and sorted(short) != sorted(long) and not long.isdigit():
        return Level.PARTLY
    if edits == 1 and length >= 3:
        return Level.TYPO
    rest = OSA.distance(short, long)
    if edits == 2 and length >= 6 and len(long) >= 5:
        return Level.CLOSE
    if 4 * rest <= len(long):
        # Nor do the shared parts of a compound. Slips are scattered; a run of new letters is another word.
        shared = Prefix.similarity(short, long) + Postfix.similarity(short, long)
        is_run = len(short) - shared >= _RUN and rest >= _RUN and 2 * rest > len(long) - shared
        return Level.PARTLY if is_run else Level.CLOSE
    # Words were left out, or letters after the first: "St" or "Rd".
    if rest == len(long) - len(short) and long.startswith(short[:1]):
        return Level.SHORTENED
    return Level.PARTLY if 2 * rest <= len(long) else Level.DIFFERENT
