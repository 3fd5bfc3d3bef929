"""Pairs off the words of two values, allowing for slips, nicknames, initials and abbreviations."""

from enum import IntEnum, auto
from functools import cache

from nicknames import NickNamer
from rapidfuzz.distance import OSA

_MOST_TRIES = 64
_ROMAN = frozenset(["ii", "iii", "iv", "vi", "vii", "viii"])
_VOWELS = frozenset("aeiou")


class Fit(IntEnum):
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


def is_number(word: str) -> bool:
    """A number has no slips and no short form: "Flat 12" is not "Flat 13", nor "Morris II" "Morris III"."""
    return word.isdigit() or word in _ROMAN


def fit(one: str, other: str) -> Fit:
    """Both are plain words with one space between them."""
    ours, theirs = one.split(), other.split()
    shared = set(ours).intersection(theirs)
    left = [word for word in ours if word not in shared]
    right = [word for word in theirs if word not in shared]
    if len(left) * len(right) > _MOST_TRIES:
        return Fit.CONFLICT
    found = Fit.SAME
    for word in [word for word in left if not is_number(word)]:
        for partner in right:
            if not is_number(partner) and (of_words := _fit_of_words(word, partner)) != Fit.CONFLICT:
                found = of_words if found == Fit.SAME else found
                left.remove(word)
                right.remove(partner)
                break
    if not left and not right:
        return found
    return Fit.SHORTER if _are_within(left, theirs) or _are_within(right, ours) else Fit.CONFLICT


def _are_within(words: list[str], others: list[str]) -> bool:
    """One side may write as one word what the other writes as two."""
    whole = "".join(others)
    return all(len(word) > 2 and word in whole for word in words)


def _fit_of_words(one: str, other: str) -> Fit:
    short, long = (one, other) if len(one) <= len(other) else (other, one)
    if OSA.distance(short, long, score_cutoff=2) <= min(len(long) // 3, 2):
        return Fit.SAME
    if short[0] != long[0]:
        return Fit.SHORTER if (short, long) in _nicknames() else Fit.CONFLICT
    letters = iter(long)
    # As "Blvd" is of "Boulevard".
    is_contraction = _VOWELS.isdisjoint(short[1:]) and all(each in letters for each in short)
    is_shorter = long.startswith(short) or is_contraction or (short, long) in _nicknames()
    return Fit.SHORTER if is_shorter else Fit.CONFLICT
