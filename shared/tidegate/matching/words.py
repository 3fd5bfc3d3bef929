"""Pairs off the words of two values, allowing for slips, nicknames, initials and abbreviations."""

from enum import Enum, auto
from functools import cache

from nicknames import NickNamer
from rapidfuzz.distance import OSA

_MOST_TRIES = 64
_VOWELS = frozenset("aeiou")


class Fit(Enum):
    SAME = auto()
    """They have the same words, but for slips and order."""
    SHORTER = auto()
    """One has fewer or shorter words, and says nothing against the other."""
    CONFLICT = auto()
    """Each has a word that the other lacks."""


@cache
def _nicknames() -> set[tuple[str, str]]:
    """Pairs of a name and its nickname, either way round."""
    pairs = {(name, short) for name, shorts in NickNamer().nickname_lookup.items() for short in shorts}
    return pairs | {(short, name) for name, short in pairs}


def fit(one: str, other: str) -> Fit:
    """Both are plain words with one space between them."""
    ours, theirs = one.split(), other.split()
    shared = set(ours) & set(theirs)
    left, right = ([word for word in words if word not in shared] for words in (ours, theirs))
    if len(left) * len(right) > _MOST_TRIES:
        return Fit.CONFLICT
    fits = set[Fit]()
    for word in list(left):
        for partner in right:
            if (found := _fit_of_words(*sorted((word, partner), key=len))) != Fit.CONFLICT:
                fits.add(found)
                left.remove(word)
                right.remove(partner)
                break
    if not left and not right:
        return Fit.SHORTER if Fit.SHORTER in fits else Fit.SAME
    # One side may write as one word what the other writes as two.
    is_told = [
        all(len(word) > 2 and word in whole for word in rest)
        for rest, whole in ((left, "".join(theirs)), (right, "".join(ours)))
    ]
    return Fit.SHORTER if any(is_told) else Fit.CONFLICT


def _fit_of_words(short: str, long: str) -> Fit:
    # "Flat 12" is not a misspelling of "Flat 13", nor "Jr" of "Sr".
    if short[0].isdigit() or long[0].isdigit():
        return Fit.CONFLICT
    if OSA.distance(short, long, score_cutoff=2) <= min(len(long) // 3, 2):
        return Fit.SAME
    letters = iter(long)
    # As "Blvd" is of "Boulevard".
    is_contraction = (
        short[0] == long[0] and _VOWELS.isdisjoint(short[1:]) and all(each in letters for each in short)
    )
    if (short, long) in _nicknames() or long.startswith(short) or is_contraction:
        return Fit.SHORTER
    return Fit.CONFLICT
