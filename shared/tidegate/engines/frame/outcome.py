"""What becomes of the rows of one input or node, and how that is computed in one pass."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from tidegate.engines.checks import CheckResult, judge, require_passed
from tidegate.schema.errors import TidegateError
from tidegate.steps.operations import Rule

ROW = "_row"
"""The column with each row's place in its source, from 1. Null for a row that was made of several. A call
negates those of its bound datasets, to tell them from the request's."""

TALLY = ("code", "rows", "originals")

Kind = Literal["reject", "filter", "fail"]

# Moving a filter below the cache that an outcome's frames share would read the source once for each.
_OPTIMIZATIONS = pl.QueryOptFlags(predicate_pushdown=False, comm_subexpr_elim=False)


@dataclass(frozen=True)
class Fate:
    """Why a row did not come out."""

    kind: Kind
    node: str
    step: str
    reason: str = ""


@dataclass(frozen=True)
class Counts:
    rows_in: int
    rows_out: int
    rows_rejected: int
    rows_filtered: int
    rejects: dict[str, int]
    """By step, for those that rejected any."""
    checks: list[CheckResult] = field(default_factory=list)


@dataclass(frozen=True)
class Outcome:
    name: str
    rows: pl.LazyFrame
    """In order: the columns, with undeclared ones in their places, and then `_row`."""
    rejected: pl.LazyFrame
    """`_node`, `_step`, `_row` and `_reason`, then the row as it came in, as text."""
    filtered: pl.LazyFrame
    """`_row` alone."""
    tally: pl.LazyFrame
    """What `counts` reads: each fate's place in `fates`, its rows, and how many of those came in.
    Then the counts of the rules, under `verdict_columns`."""
    fates: Sequence[Fate]
    way: Sequence[str]
    """This input or node and any that shares its tally, in the order that rows pass them."""
    rules: Sequence[tuple[str, Rule]] = ()
    """Each with its step."""

    def counts(self, tally: pl.DataFrame) -> Counts:
        """Raises `ChecksFailed` if a rule's demand is not met."""
        checks = [
            judge(step, rule, *(int(tally[name].sum()) for name in verdict_columns(place)))
            for place, (step, rule) in enumerate(self.rules)
        ]
        require_passed(self.name, [rule for _, rule in self.rules], checks)
        kinds, rejects = Counter[str](), Counter[str]()
        earlier = self.way[: self.way.index(self.name)]
        for code, rows, originals in tally.select(TALLY).sort("code").rows():
            fate = None if code is None else self.fates[code]
            if fate and fate.node in earlier:
                continue
            kinds["in"] += originals
            if fate is None or fate.node != self.name:
                kinds["out"] += rows if self.name == self.way[-1] else originals
                continue
            kinds[fate.kind] += rows
            if fate.kind == "reject":
                rejects[fate.step] += rows
        return Counts(kinds["in"], kinds["out"], kinds["reject"], kinds["filter"], dict(rejects), checks)


def verdict_columns(place: int) -> list[str]:
    """Where a tally counts the rows that passed the rule in this place, failed it, and were null."""
    return [f"{verdict} {place}" for verdict in ("passed", "failed", "null")]


def collect(frames: Sequence[pl.LazyFrame]) -> list[pl.DataFrame]:
    """Runs frames and lazy sinks in one streaming pass. An error of ours comes out as it was raised."""
    try:
        return pl.collect_all(frames, engine="streaming", optimizations=_OPTIMIZATIONS)
    except TidegateError as error:
        # Polars adds the expression in which a Python function raised.
        raise type(error)(str(error).partition("\n\nThis error occurred in")[0]) from None


def execute(outcomes: Sequence[Outcome], sinks: Sequence[pl.LazyFrame]) -> list[Counts]:
    """Runs lazy sinks of the outcomes' frames, and counts each outcome, reading every source once."""
    tallies = {id(outcome.tally): outcome.tally for outcome in outcomes}
    results = dict(zip(tallies, collect([*tallies.values(), *sinks]), strict=False))
    return [outcome.counts(results[id(outcome.tally)]) for outcome in outcomes]
