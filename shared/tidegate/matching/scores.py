"""The probability that a pair is one thing, by Fellegi and Sunter's model, learnt without labels."""

import numpy as np
from numpy.typing import NDArray

from tidegate.matching import chance, look_alikes
from tidegate.matching.chance import Floats
from tidegate.matching.levels import Level, Levels, agree
from tidegate.matching.records import Indexes, Records

_ASSUMED = np.array([0.7, 0.15, 0.05, 0.04, 0.03, 0.03])
"""How duplicates spread over the levels, until the data says otherwise."""
_ASSUMED_PAIRS = 10
_SURE = np.log2(99)
_ROUNDS = 5
_CHUNK = 500_000


def score(records: Records, left: Indexes, right: Indexes, levels: Levels) -> Floats:
    odds = chance.measure(records)
    parts = [slice(start, start + _CHUNK) for start in range(0, len(left), _CHUNK)]
    surprise = np.concatenate([odds.surprise(left[part], right[part], levels[:, part]) for part in parts])
    # Each record is this much alike with very many others by chance alone.
    hopeful = np.flatnonzero(surprise > 0.5 * np.log2(odds.population))
    for column, row in zip(records.columns, levels, strict=True):
        if column.must_agree:
            hopeful = hopeful[agree(row[hopeful])]
    excused = np.array([column.may_differ for column in records.columns])
    hopeful = hopeful[~look_alikes.by_lone_difference(levels[:, hopeful], excused)]
    hopeful = hopeful[~look_alikes.by_peers(levels, hopeful, excused)]
    bits = _learn(odds, surprise[hopeful], levels[:, hopeful], (left != right)[hopeful])
    hopeful = hopeful[~look_alikes.by_telling_column(levels[:, hopeful], bits > 0, excused)]
    bits = _learn(odds, surprise[hopeful], levels[:, hopeful], (left != right)[hopeful])
    scores = np.zeros(len(left))
    scores[hopeful] = 1 / (1 + np.exp2(-bits))
    scores[(levels == Level.EQUAL).all(axis=0)] = 1
    return scores


def _learn(odds: chance.Chance, surprise: Floats, levels: Levels, distinct: NDArray[np.bool_]) -> Floats:
    """Log odds for each pair. Only sure pairs teach, so that near misses cannot talk each other in."""
    records, population = odds.records, odds.population
    costs = np.zeros((len(levels), len(Level)))
    costs[:, : Level.MISSING] = np.log2(_ASSUMED)
    # At first, differing in a column costs all that agreeing in it would have earned.
    costs[:, Level.DIFFERENT] = [min(np.log2(c.chance), np.log2(_ASSUMED[-1])) for c in records.columns]
    prior = -np.log2(population)
    by_chance = np.maximum(odds.follows.max(axis=0), [column.chance for column in records.columns])
    for _ in range(_ROUNDS):
        # Duplicates are equal at least as often as strangers are, so equality never counts against a pair.
        costs[:, Level.EQUAL] = np.maximum(costs[:, Level.EQUAL], np.log2(by_chance))
        bits: Floats = prior + surprise + sum(cost[row] for cost, row in zip(costs, levels, strict=True))
        sure = levels[:, (bits > _SURE) & distinct]
        for cost, row in zip(costs, sure, strict=True):
            seen = np.bincount(row, minlength=len(Level))[: Level.MISSING] + _ASSUMED_PAIRS * _ASSUMED
            cost[: Level.MISSING] = np.log2(seen / seen.sum())
        # The records that pad a small table to a population are taken to have one duplicate each.
        unseen = (population - len(records)) / 2
        prior = np.log2(((1 / (1 + np.exp2(-bits[distinct]))).sum() + unseen + 1) / (population**2 / 2))
    return bits
