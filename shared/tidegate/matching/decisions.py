"""A steward's word on pairs of rows, which goes before any score."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from tidegate.matching.chains import components
from tidegate.matching.features import Flags, Integers


@dataclass(frozen=True)
class Decisions:
    """Pairs of rows by their positions, and whether each pair is one thing."""

    left: Integers
    right: Integers
    same: Flags


class Contradiction(Exception):
    """A decision keeps two rows apart that other decisions join."""

    def __init__(self, position: int) -> None:
        super().__init__(position)
        self.position = position


def allowed(size: int, left: Integers, right: Integers, decisions: Decisions) -> Flags:
    """Which of the matches may stand. They are given with the strongest first, and the weakest give way."""
    same, apart = decisions.same, np.flatnonzero(~decisions.same)
    joined = decisions.left[same], decisions.right[same]
    sets = components(size, *joined)
    for position in apart[sets[decisions.left[apart]] == sets[decisions.right[apart]]]:
        raise Contradiction(int(position))

    groups = components(size, np.concatenate([left, joined[0]]), np.concatenate([right, joined[1]]))
    broken = apart[groups[decisions.left[apart]] == groups[decisions.right[apart]]]
    # For each set, the decisions that keep one of its rows from another row. No two sets that share one
    # merge.
    bans = defaultdict[int, set[int]](set)
    for position in broken.tolist():
        for rows in (decisions.left, decisions.right):
            bans[sets[rows[position]]].add(position)
    merged: dict[int, int] = {}

    def root(one: int) -> int:
        while one in merged:
            merged[one] = merged.get(merged[one], merged[one])
            one = merged[one]
        return one

    holds = np.ones(len(left), np.bool_)
    for match in np.flatnonzero(np.isin(groups[left], groups[decisions.left[broken]])):
        few, many = sorted(
            (root(sets[left[match]]), root(sets[right[match]])), key=lambda each: len(bans[each])
        )
        if few != many:
            holds[match] = bans[few].isdisjoint(bans[many])
            if holds[match]:
                merged[few] = many
                bans[many] |= bans.pop(few)
    return holds
