"""The probability that two records are one thing, learnt from a table without labels.

Two records can be alike for three reasons: they are duplicates, they are strangers who are alike by chance,
or they are look-alikes, such as the members of a household or the branches of a chain.

Against chance stands Fellegi and Sunter's model, in which rare agreement counts most. It cannot tell
look-alikes, who do share rare things. They show in another way: they differ in the same columns, far more
often than the noise among duplicates explains. So each pattern of agreement is counted, and its excess is put
down to look-alikes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tidegate.matching import priors
from tidegate.matching.features import Flags, Floats, Integers
from tidegate.matching.implied import Implied, implied_columns
from tidegate.matching.index import distinct_pairs
from tidegate.matching.kinds import Kind
from tidegate.matching.levels import Level, Likeness, compare
from tidegate.matching.patterns import Mark, Tally, packed, unpacked
from tidegate.matching.rarity import SMALLEST_POPULATION, Side
from tidegate.matching.records import BLANK, Columns

_MARKS = np.array([Mark.AGREES] * 3 + [Mark.NEAR, Mark.DIFFERS, Mark.DIFFERS, Mark.BLANK], np.int8)
"""By level."""

_ASSUMED_DUPLICATES = 0.01
"""Pairs for each record, beside those that are found."""
_ASSUMED_LOOK_ALIKES = 2
"""For each assumed duplicate."""
_ASSUMED_PAIRS = 10
"""How many pairs the priors count for."""
_MOST_LOOK_ALIKES = 1.5
"""Pairs for each record."""
_ANOTHER_CONFLICT, _ASSUMED_ANOTHER_CONFLICT = 0.15, 0.5
"""Noise comes in bursts: a duplicate that differs in one column is at least this likely to differ in
another."""
_OUT_OF_PROPORTION = 10
_EXCUSED = 0.3
"""The chance that a duplicate differs in a column that may differ."""
_UNSEEN = 0.1
"""The chance that two look-alikes differ only where one of them is blank."""
_SURE = 0.9
_NEARLY_ALL = 0.98
_ROUNDS = 4
_STRANGERS = 10_000
_NO_HOPE = 1000
"""Odds against a pair at which look-alikes need not be considered."""


@dataclass(frozen=True)
class Model:
    columns: Columns
    marks: Integers
    """The mark of each column and level."""
    variety: Integers
    """For each column of names or towns, how many values it has. Zero for any other column."""
    population: int
    assumed: float
    """Pairs of duplicates that are assumed to be there, whatever was found."""
    of_duplicates: Floats
    """For each column, how duplicates spread over the levels up to `DIFFERENT`."""
    close_bits: Floats
    """For each column, how rare it is for strangers to be `CLOSE`."""
    related: Tally
    """The pairs that are too alike for chance."""
    duplicates: Tally
    """The duplicates, by the columns in which both have a value."""
    found: float = 0
    """Pairs of duplicates."""
    implied: Sequence[Implied] = ()
    """The columns that follow from others. Only a master's are looked for."""

    def score(self, likeness: Likeness, *, in_one_group: bool = False) -> Floats:
        """The probability for each pair. `in_one_group` is for pairs that other matches have brought
        together, and that have thus not been picked from among all pairs."""
        return self._score(likeness, self._odds_of_chance(likeness, in_one_group))

    def _score(self, likeness: Likeness, odds_of_chance: Floats) -> Floats:
        against = odds_of_chance.copy()
        hopeful = np.flatnonzero(against < _NO_HOPE)
        patterns, positions = np.unique(self._patterns(likeness.levels[:, hopeful]), return_inverse=True)
        against[hopeful] += self._odds_of_look_alikes(patterns)[positions]
        required = [name in self.columns.criteria.must_agree for name in self.columns.names]
        scores = (likeness.levels[required] <= Level.CLOSE).all(axis=0) / (1 + against)
        return np.where((likeness.levels == Level.EQUAL).all(axis=0), 1, scores)

    def conflicts(self, likeness: Likeness) -> Flags:
        """Whether each pair differs in a column where that counts against it."""
        return np.asarray((self._marks(likeness.levels) > Mark.AGREES).any(axis=0))

    def _marks(self, levels: Integers) -> Integers:
        return np.take_along_axis(self.marks, levels, axis=1)

    def _patterns(self, levels: Integers) -> Integers:
        return packed(self._marks(levels))

    def _evidence(self, likeness: Likeness) -> Floats:
        """For each column and pair, the bits that speak for a duplicate and against chance."""
        shares = np.where(
            self.marks[:, :-1] == Mark.BLANK, np.maximum(self.of_duplicates, _EXCUSED), self.of_duplicates
        )
        costs = np.log2(np.column_stack([shares, np.ones(len(shares))]), dtype=np.float32)
        most = np.where(likeness.levels == Level.CLOSE, self.close_bits[:, None].astype(np.float32), np.inf)
        bits = np.minimum(likeness.bits, most)
        for column, follower, left in self.implied:
            pairs = likeness.levels[column] == Level.EQUAL
            bits[follower, pairs] = np.minimum(bits[follower, pairs], left)
        return np.asarray(bits + np.take_along_axis(costs, likeness.levels, axis=1))

    def _prior_bits(self) -> float:
        return float(np.log2((self.found + self.assumed) / (self.population**2 / 2)))

    def _odds_of_chance(self, likeness: Likeness, in_one_group: bool = False) -> Floats:
        evidence, marks = self._evidence(likeness), self._marks(likeness.levels)
        bits = evidence.sum(axis=0, dtype=np.float64)
        # A move is one change, however many columns it touches.
        pairs = np.flatnonzero((marks == Mark.AGREES).sum(axis=0) > 1)
        agrees, differs = marks[:, pairs] == Mark.AGREES, marks[:, pairs] > Mark.AGREES
        moved = priors.moved(self.columns.kinds, self.variety, agrees, differs)
        pairs, agrees, moved = pairs[moved > 0], agrees[:, moved > 0], moved[moved > 0]
        bits[pairs] = np.maximum(bits[pairs], (evidence[:, pairs] * agrees).sum(axis=0) + np.log2(moved))
        bits += likeness.elsewhere
        return np.asarray(np.exp2(-bits - (0 if in_one_group else self._prior_bits())))

    def _odds_of_look_alikes(self, patterns: Integers) -> Floats:
        marks = unpacked(patterns, len(self.marks))
        agrees, differs = marks == Mark.AGREES, marks > Mark.AGREES
        shares = np.take_along_axis(self._shares_by_mark(), marks, axis=1)
        moved = priors.moved(self.columns.kinds, self.variety, agrees, differs)
        expected = self.duplicates.filled_like(patterns) * (
            _in_bursts(shares, differs, _ANOTHER_CONFLICT) + moved
        )
        # The pair itself is no evidence of others like it, and counts vary by chance.
        excess = np.maximum(self.related.like(patterns) - 1 - expected - np.sqrt(expected), 0)
        excess *= (marks != Mark.AGREES).any(axis=0)

        likely = priors.look_alikes(self.columns.kinds, agrees, differs)
        look_alikes = np.minimum(excess, _MOST_LOOK_ALIKES * self.population * likely)
        look_alikes += (
            _ASSUMED_LOOK_ALIKES * self.assumed * likely * np.where(differs.any(axis=0), 1, _UNSEEN)
        )
        expected += self.assumed * (_in_bursts(shares, differs, _ASSUMED_ANOTHER_CONFLICT) + moved)
        return np.asarray(look_alikes / expected)

    def _shares_by_mark(self) -> Floats:
        """For each column and mark, the share of duplicates that have it. A blank is no evidence."""
        shares = np.array(
            [(self.of_duplicates * (self.marks[:, :-1] == mark)).sum(axis=1) for mark in Mark]
        ).T
        shares[:, Mark.BLANK] = 1
        return shares


def _in_bursts(shares: Floats, differs: Flags, another: float) -> Floats:
    """The chance of all of each pattern's marks, if each conflict but the rarest is at least as likely as
    `another`."""
    eased = np.where(differs, np.maximum(shares, another), shares)
    rarest = np.where(differs, shares, 1).min(axis=0)
    return np.asarray(eased.prod(axis=0) * np.minimum(rarest / another, 1))


def _assumed(side: Side, *, across_sources: bool) -> Model:
    """A model that has seen no pair yet."""
    columns, population = side.records.columns, side.rarity.population
    marks = _marks_across_sources(side) if across_sources else np.tile(_MARKS, (len(columns.names), 1))
    marks[[name in columns.criteria.may_differ for name in columns.names], Level.MOSTLY :] = Mark.BLANK
    nothing = Tally.of(np.zeros(0, np.int64), np.zeros(0))
    shares = priors.duplicates(columns.kinds, side.rarity.words_per_value)
    assumed = _ASSUMED_DUPLICATES * population
    distinct = np.bincount(side.records.values.columns, minlength=len(marks))
    variety = distinct * (columns.kinds == Kind.NAME) * ~side.rarity.is_closed
    return Model(columns, marks, variety, population, assumed, shares, _close_bits(side), nothing, nothing)


def _marks_across_sources(side: Side) -> Integers:
    """Two sources word their prose in their own ways, and have their own prices and descriptions."""
    kinds, words = side.records.columns.kinds, side.rarity.words_per_value
    marks = np.tile(_MARKS, (len(kinds), 1))
    marks[kinds == Kind.AMOUNT, Level.MOSTLY :] = Mark.BLANK
    if len(prose := np.flatnonzero(kinds == Kind.PROSE)):
        # The title is the prose that tells the most records apart. Longer prose beside it is a description.
        distinct = np.bincount(side.records.values.columns, minlength=len(kinds))[prose]
        title = min(prose[distinct >= _NEARLY_ALL * distinct.max()], key=words.__getitem__)
        marks[prose, Level.MOSTLY] = Mark.AGREES
        marks[prose[prose != title], Level.PARTLY] = Mark.BLANK
        marks[prose[words[prose] > words[title]], Level.DIFFERENT] = Mark.BLANK
    return marks


def _close_bits(side: Side) -> Floats:
    size = len(side.records)
    left, right = np.random.RandomState(0).randint(max(size, 1), size=(2, min(_STRANGERS, size**2)))
    levels = compare(side, side, *distinct_pairs(left, right)).levels
    # In a small table, one close pair is as likely to be the duplicate.
    close = np.maximum((levels == Level.CLOSE).sum(axis=1) - 1, 1e-3)
    return np.asarray(-np.log2(close / np.maximum((levels != Level.BLANK).sum(axis=1), SMALLEST_POPULATION)))


def fit(side: Side, neighbours: Likeness) -> Model:
    """For finding the duplicates within a table, from the pairs of neighbours in it."""
    model = first = _assumed(side, across_sources=False)
    patterns, is_clean = model._patterns(neighbours.levels), ~model.conflicts(neighbours)
    agreed = model._marks(neighbours.levels) == Mark.AGREES
    scores = None
    for _ in range(_ROUNDS):
        odds_of_chance = model._odds_of_chance(neighbours)
        related = 1 / (1 + odds_of_chance)
        # Pairs with no conflict are the duplicates that can be counted. Each stands for some that have one.
        agreeing = np.where(agreed, model._shares_by_mark()[:, [Mark.AGREES]].astype(np.float32), 1).prod(
            axis=0
        )
        counted = (related if scores is None else scores) * is_clean / agreeing
        if scores is not None and scores.sum() > counted.sum():  # Nearly all of them have one.
            counted = scores
        model = replace(model, related=Tally.of(patterns, related), duplicates=Tally.of(patterns, counted))
        scores = model._score(neighbours, odds_of_chance)
        model = replace(model, found=float(scores.sum()))
        model = replace(model, of_duplicates=_noise(model, first.of_duplicates, neighbours, side))
    return model


def _noise(model: Model, assumed: Floats, neighbours: Likeness, side: Side) -> Floats:
    """How duplicates differ in each column, by the pairs that are sure on the other columns alone."""
    marks, evidence = model._marks(neighbours.levels), model._evidence(neighbours)
    agrees, differs = marks == Mark.AGREES, marks > Mark.AGREES
    is_sure = (
        (evidence.sum(axis=0) - evidence > np.log2(_SURE / (1 - _SURE)) - model._prior_bits())
        & (differs.sum(axis=0) == differs)
        & (2 * (agrees.sum(axis=0) - agrees) >= len(marks) - 1)
    )
    seen = [
        np.bincount(row[sure], minlength=len(Level))
        for row, sure in zip(neighbours.levels, is_sure, strict=True)
    ]
    counts = np.array(seen)[:, : Level.BLANK] + _ASSUMED_PAIRS * assumed
    if len(counts) > 1:
        _bound_conflicts(counts, assumed, side)
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def _bound_conflicts(counts: Floats, assumed: Floats, side: Side) -> None:
    """Look-alikes that differ in one column are among the sure pairs. So a column's conflicts are taken for
    noise only as far as other noise bears them out: that of the other columns, or the column's milder
    noise."""
    agreeing = counts[:, : Level.MOSTLY].sum(axis=1)
    odds = counts[:, Level.MOSTLY :].sum(axis=1) / agreeing
    assumed_odds = assumed[:, Level.MOSTLY : Level.DIFFERENT].sum(axis=1) / assumed[:, : Level.MOSTLY].sum(
        axis=1
    )
    kinds = side.records.columns.kinds
    words = np.where(kinds <= Kind.PROSE, side.rarity.words_per_value, 1)
    # Records that agree in three other columns are not told apart by a phone number or an email alone.
    is_free = np.isin(kinds, (Kind.DIGITS, Kind.EMAIL, Kind.AMOUNT)) & (len(kinds) > 3)
    for column in np.flatnonzero(~is_free):
        row = counts[column]
        # A value of one word can only be replaced whole. A longer one seldom is.
        usual = (
            agreeing[column]
            * np.median(np.delete(odds, column))
            * max(1, _OUT_OF_PROPORTION / words[column] ** 2)
        )
        # Where one of two values often has words of its own, both sometimes have.
        both = row[Level.SHORTER] ** 2 / (2 * row[: Level.SHORTER].sum())
        row[Level.MOSTLY] = min(row[Level.MOSTLY], max(usual, both, agreeing[column] * assumed_odds[column]))
        row[Level.PARTLY :] *= min(1, max(usual, row[Level.MOSTLY]) / row[Level.PARTLY :].sum())


def fit_to_master(side: Side, sampled: int, neighbours: Likeness) -> Model:
    """For finding other records in this table, from the neighbours of so many of its own.

    The table alone must do, so that no record's answer depends on the others that are asked for. It shows
    how alike strangers get, but not how duplicates differ. Half of the records asked for are taken to be in
    it.
    """
    model, population = _assumed(side, across_sources=True), side.rarity.population
    model = replace(
        model, found=population / 2, assumed=population / 10, implied=implied_columns(side.records)
    )
    related = 1 / (1 + model._odds_of_chance(neighbours))
    related *= len(side.records) / max(sampled, 1) / 2
    filled = packed((side.records.codes != BLANK) * Mark.AGREES)
    return replace(
        model,
        related=Tally.of(model._patterns(neighbours.levels), related),
        duplicates=Tally.of(filled, np.full(len(filled), 0.5)),
    )
