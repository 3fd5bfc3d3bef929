"""What is assumed of duplicates and look-alikes until a table shows otherwise."""

import numpy as np

from tidegate.matching.features import Flags, Floats, Integers
from tidegate.matching.kinds import Kind

_WORD_CHANGES = 0.15
"""The chance that a record has a word which its duplicate lacks, for each word."""
_CORE_WORDS = 1.5
"""Words of a value that no duplicate replaces, such as most of a person's name."""
_REPLACED = {Kind.ADDRESS: 0.1, Kind.DIGITS: 0.1, Kind.EMAIL: 0.05, Kind.DATE: 0.03}
"""The chance that a duplicate has quite another value, in the columns that change in life."""
_RARELY = 0.01
_MOVED = 0.1

_SHARED_BY_LOOK_ALIKES = {
    # By those at one place, such as a household, and by those of one name, such as a chain's branches.
    Kind.NAME: (0.6, 0.7),
    Kind.ADDRESS: (0.95, 0.05),
    Kind.PROSE: (0.5, 0.5),
    Kind.EMAIL: (0.3, 0.02),
    Kind.DIGITS: (0.6, 0.3),
    Kind.AMOUNT: (0.5, 0.5),
    Kind.DATE: (0.01, 0.005),
    Kind.EXACT: (0.6, 0.5),
    Kind.DISTANCE: (0.6, 0.5),
}


def duplicates(kinds: Integers, words: Floats) -> Floats:
    """For each column, how duplicates spread over the levels up to `DIFFERENT`.

    Two values agree if at most one of them has words of its own, which is less likely the more words they
    have.
    """
    words = np.where(kinds <= Kind.PROSE, words, 0)
    one = 1 - (1 - _WORD_CHANGES) ** words
    both = (1 - (1 - _WORD_CHANGES) ** np.maximum(words - _CORE_WORDS, 0)) ** 2
    same, shorter = (1 - one) ** 2, 2 * one * (1 - one)
    replaced = np.array([_REPLACED.get(kind, _RARELY) for kind in kinds])
    shares = np.array([0.8 * same, 0.2 * same, shorter, 0.85 * both, 0.15 * both, replaced]).T + 0.002
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def look_alikes(kinds: Integers, agrees: Flags, differs: Flags) -> Floats:
    """For each pattern, the chance that two look-alikes agree and differ in just those columns."""
    shared = np.array([_SHARED_BY_LOOK_ALIKES[kind] for kind in kinds]).T[:, :, None]
    # With a name and an email of their own, two who share a birthday are twins sooner than one person.
    are_twins = differs[kinds == Kind.NAME].any(axis=0) & differs[kinds == Kind.EMAIL].any(axis=0)
    telling = agrees & ~((kinds == Kind.DATE)[:, None] & are_twins)
    at_one_place, of_one_name = np.where(telling, shared, np.where(differs, 1 - shared, 1)).prod(axis=1)
    # Those at one place differ in a name, a birthday or what the user compares strictly. Another phone number
    # makes no other person.
    personal = np.isin(kinds, (Kind.NAME, Kind.PROSE, Kind.DATE, Kind.EXACT, Kind.DISTANCE))
    is_same_person = agrees[personal].all(axis=0) & personal.any()
    return np.asarray(np.where(is_same_person, _RARELY, 1) * at_one_place + of_one_name)


def moved(kinds: Integers, variety: Integers, agrees: Flags, differs: Flags) -> Floats:
    """For each pattern, the chance that a duplicate has it because its person has moved.

    Street, town and phone then change together, and the name stays, with the email or the date of birth.
    A town looks like a name, but has less `variety`. So no column of words may differ that has as much as one
    which agrees.
    """
    words = variety[:, None]
    least_agreeing = np.where(agrees & (words > 0), words, np.inf).min(axis=0)
    keeps_name = np.isfinite(least_agreeing) & ((differs * words).max(axis=0) < least_agreeing)
    lasting = np.isin(kinds, (Kind.EMAIL, Kind.DATE))
    stays = keeps_name & agrees[lasting].any(axis=0) & ~differs[lasting].any(axis=0)
    return np.asarray(_MOVED * (stays & differs[kinds == Kind.ADDRESS].any(axis=0)))
