"""Finds the columns that follow from others, as a town follows from its postal code.

Two records that agree in both columns share one fact, which must not count twice.
"""

from typing import NamedTuple

import numpy as np

from tidegate.matching.kinds import Kind
from tidegate.matching.records import BLANK, Records

_SAMPLE = 50_000
_FEWEST_PAIRS = 10
_SELDOM = 0.1


class Implied(NamedTuple):
    """Most strangers who are equal in `column` are equal in `follower` too."""

    column: int
    follower: int
    bits: float
    """What agreement in the follower then still says."""


def implied_columns(records: Records) -> list[Implied]:
    codes = records.codes[:, np.random.RandomState(0).permutation(len(records))[:_SAMPLE]]
    distinct = np.bincount(records.values.columns, minlength=len(codes))
    # A column can follow only from an earlier one in this order. So of two that go together, one counts.
    order = np.argsort(-distinct, kind="stable").tolist()
    found = []
    for position, column in enumerate(order):
        rows = codes[:, np.argsort(codes[column], kind="stable")]
        shares_value = (np.diff(rows[column]) == 0) & (rows[column, 1:] != BLANK)
        one, other = rows[:, :-1][:, shares_value], rows[:, 1:][:, shares_value]
        filled = ((one != BLANK) & (other != BLANK)).sum(axis=1)
        equal = ((one != BLANK) & (one == other)).sum(axis=1)
        is_known = filled >= _FEWEST_PAIRS
        # Duplicates are equal in many columns at once too. Strangers have names of their own.
        if (is_known & (records.columns.kinds == Kind.NAME) & (equal < _SELDOM * filled)).any():
            found += [
                Implied(column, later, float(np.log2(filled[later] / equal[later])))
                for later in order[position + 1 :]
                if is_known[later] and 2 * equal[later] > filled[later]
            ]
    return found
