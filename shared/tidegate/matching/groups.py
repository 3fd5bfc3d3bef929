"""Finds the groups of duplicates in a table."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from tidegate.matching import chains, records
from tidegate.matching.criteria import Criteria
from tidegate.matching.decisions import Decisions, allowed
from tidegate.matching.features import Floats, Integers
from tidegate.matching.index import Index, distinct_pairs
from tidegate.matching.levels import compare
from tidegate.matching.model import fit
from tidegate.matching.rarity import Side
from tidegate.matching.reasons import DECIDED, reasons

DOUBTFUL = 0.2, 0.8
"""The scores between which a pair is worth a steward's look."""
_NO_OBJECTION = 0.51
"""The affinity of records that share too little to match, but differ in nothing."""
_STRONGEST_TIE = 0.75
"""The affinity of a sure match."""
_RECALL_WEIGHT = 0.25
"""A false merge is worse than a missed one: this is the F-measure's beta squared."""


@dataclass(frozen=True)
class Groups:
    group: pa.Array
    """For each row, a number from 1."""
    score: pa.Array
    """For each row, the score of its best match in its group. Null if it is alone."""
    reason: pa.Array
    doubtful_pairs: int


def find_groups(
    table: pa.Table, criteria: Criteria, decisions: Decisions | None = None, *, explain: bool = False
) -> Groups:
    """Raises `Contradiction` if the decisions cannot all hold."""
    if not table.num_rows:
        return Groups(pa.array([], pa.int64()), pa.array([], pa.float64()), pa.array([], pa.string()), 0)
    decisions = decisions or Decisions(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.bool_))
    frame, decided = pl.DataFrame(table), np.zeros(table.num_rows, np.int32)
    for rows in (decisions.left, decisions.right):
        decided[rows] = rows + 1
    distinct, of_row = records.read(frame, records.Columns.of(frame, criteria)).distinct(decided)
    side, size = Side.of(distinct), len(distinct)
    decisions = Decisions(of_row[decisions.left], of_row[decisions.right], decisions.same)

    left, right, scores, doubtful = _matches(side, of_row, criteria)
    holds = allowed(size, left, right, decisions)
    joined = decisions.same & (decisions.left != decisions.right)
    left = np.concatenate([decisions.left[joined], left[holds]])
    right = np.concatenate([decisions.right[joined], right[holds]])
    scores = np.concatenate([np.ones(joined.sum()), scores[holds]])

    best = np.full(size, len(left))
    for ends in (left, right):
        np.minimum.at(best, ends, np.arange(len(left)))
    is_alone = best[of_row] == len(left)
    of_match = pa.array(best[of_row], mask=is_alone)
    # Rows that are the same but say too little to match, such as blank ones, each get a group.
    own = np.where(is_alone, np.arange(table.num_rows), 0)
    _, group = np.unique(
        chains.components(size, left, right)[of_row].astype(np.int64) << 32 | own, return_inverse=True
    )
    reason = pa.nulls(table.num_rows, pa.string())
    if explain:
        said = reasons(distinct.columns.names, compare(side, side, left, right).levels)
        reason = pc.if_else(np.arange(len(left)) < joined.sum(), DECIDED, said).take(of_match)
    return Groups(pa.array(group + 1, pa.int64()), pa.array(scores.round(4)).take(of_match), reason, doubtful)


def _matches(side: Side, of_row: Integers, criteria: Criteria) -> tuple[Integers, Integers, Floats, int]:
    """The pairs that match, the strongest first, with their scores. Also counts the doubtful pairs."""
    left, right = distinct_pairs(*Index(side).neighbours(side, np.arange(len(side.records))))
    likeness = compare(side, side, left, right)
    model = fit(side, likeness)
    # A record that stands for several rows meets itself.
    is_repeated = np.bincount(of_row) > 1
    repeated = np.flatnonzero(is_repeated & side.records.blocks.any(axis=0) if criteria.keys else is_repeated)
    scores = np.concatenate([model.score(likeness), model.score(compare(side, side, repeated, repeated))])
    left, right = np.concatenate([left, repeated]), np.concatenate([right, repeated])
    doubtful = int(np.count_nonzero((scores > DOUBTFUL[0]) & (scores < DOUBTFUL[1])))

    order = np.argsort(-scores, kind="stable")
    order = order[
        scores[order] >= (criteria.threshold or _threshold(scores[order[left[order] != right[order]]]))
    ]

    def affinity(ours: Integers, theirs: Integers) -> Floats:
        found = compare(side, side, ours, theirs, thorough=True)
        scores = np.minimum(model.score(found, in_one_group=True), _STRONGEST_TIE)
        # One match, however sure, must not average out a pair that differs and does not match.
        in_conflict = np.where(scores < 0.5, scores * 2 * (1 - _STRONGEST_TIE), scores)
        return np.where(model.conflicts(found), in_conflict, np.maximum(scores, _NO_OBJECTION))

    order = order[chains.sound(len(side.records), left[order], right[order], affinity)]
    return left[order], right[order], scores[order], doubtful


def _threshold(scores: Floats) -> float:
    """The cut with the best F-measure that these falling scores promise. It is at least even odds."""
    if not len(scores):
        return 0.5
    right, taken = np.cumsum(scores), np.arange(1, len(scores) + 1)
    best = ((1 + _RECALL_WEIGHT) * right / (_RECALL_WEIGHT * right[-1] + taken)).max()
    return max(0.5, float(best) / (1 + _RECALL_WEIGHT))
