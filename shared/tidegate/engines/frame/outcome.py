"""What becomes of the rows of one input or node, and how that is computed in one pass."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from tidegate.engines.accounting import Recovery, cells_by_step
from tidegate.engines.checks import CheckResult, judge, require_passed
from tidegate.schema.errors import TidegateError
from tidegate.steps.operations import Rule

ROW = "_row"
"""The column with each row's index in its source, from 1. Null for a row that was made of several. A call
negates those of its bound datasets, to tell them from the request's."""


Kind = Literal["reject", "filter", "fail"]

# Moving a filter below the cache that an outcome's frames share would read the source once for each.
_OPTIMIZATIONS = pl.QueryOptFlags(predicate_pushdown=False, comm_subexpr_elim=False)


@dataclass(frozen=True)
class RowStatus:
    """Why a row did not come out."""

    kind: Kind
    node: str
    step: str
    reason: str = ""

    @property
    def counter(self) -> str:
        """Names the column of a tally that counts it, with the step's other statuses of its kind."""
        return f"status {self.kind} {(self.node, self.step)}"


@dataclass(frozen=True)
class Counts:
    rows_in: int
    rows_out: int
    rows_rejected: int
    rows_filtered: int
    rejects: dict[str, int]
    """By step, for those that rejected any."""
    checks: list[CheckResult] = field(default_factory=list)
    rows_added: int = 0
    """Those of `rows_in` that came through a union."""
    cells_cleared: dict[str, int] = field(default_factory=dict)
    cells_kept: dict[str, int] = field(default_factory=dict)
    reports: dict[str, dict[str, int]] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    name: str
    rows: pl.LazyFrame
    """In order: the columns, with undeclared ones in their indexes, and then `_row`."""
    rejected: pl.LazyFrame
    """`_node`, `_step`, `_row` and `_reason`, then the row as it came in, as text. After a step over a whole
    dataset they are not in the order of `_row`, and can have more columns."""
    filtered: pl.LazyFrame
    """`_row` alone."""
    tally: pl.LazyFrame
    """Columns to add up, where they exist: `in NAME`, `added NAME`, `out NAME`, the `counter` of each of
    `statuses`, `recovered N` for each in `recoveries`, and the rules' `rule_counters`."""
    statuses: Sequence[RowStatus]
    rules: Sequence[tuple[str, Rule]] = ()
    """Each with its step."""
    recoveries: Sequence[Recovery] = ()
    reports: dict[str, dict[str, int]] = field(default_factory=dict)
    """By step, the counts that a `Compute` gave. They are there once the frames have been computed."""

    def counts(self, tally: pl.DataFrame) -> Counts:
        """Raises `ChecksFailed` if a rule's demand is not met."""
        sums, rejects, filtered = Counter(tally.sum().row(0, named=True)), Counter[str](), 0
        checks = [
            judge(step, rule, *(sums[name] for name in rule_counters(index)))
            for index, (step, rule) in enumerate(self.rules)
        ]
        require_passed(self.name, [rule for _, rule in self.rules], checks)
        for status in {each.counter: each for each in self.statuses}.values():
            if status.node == self.name and status.kind == "reject":
                rejects[status.step] += sums[status.counter]
            elif status.node == self.name:
                filtered += sums[status.counter]
        came, added, out = (sums[f"{what} {self.name}"] for what in ("in", "added", "out"))
        cells = [
            (each, sums[f"recovered {index}"])
            for index, each in enumerate(self.recoveries)
            if each.node == self.name
        ]
        cleared, kept = cells_by_step(cells, "clear"), cells_by_step(cells, "keep")
        rows = came + added, out, rejects.total(), filtered
        return Counts(*rows, dict(+rejects), checks, added, cleared, kept, self.reports)


def rule_counters(index: int) -> list[str]:
    """Where a tally counts the rows that passed the rule in this index, failed it, and were null."""
    return [f"{result} {index}" for result in ("passed", "failed", "null")]


def collect(frames: Sequence[pl.LazyFrame]) -> list[pl.DataFrame]:
    """Runs frames and lazy sinks in one streaming pass. An error of ours comes out as it was raised."""
    try:
        return pl.collect_all(frames, engine="streaming", optimizations=_OPTIMIZATIONS)
    except TidegateError as error:
        # Polars adds the expression in which a Python function raised.
        raise type(error)(str(error).partition("\n\nThis error occurred in")[0]) from None


def stream(frame: pl.LazyFrame, rows: int) -> Iterator[pl.DataFrame]:
    """In order, and no faster than they are taken."""
    return frame.collect_batches(chunk_size=rows, lazy=True, engine="streaming", optimizations=_OPTIMIZATIONS)


def execute(outcomes: Sequence[Outcome], sinks: Sequence[pl.LazyFrame]) -> list[Counts]:
    """Runs lazy sinks of the outcomes' frames, and counts each outcome, reading every source once."""
    tallies = {id(outcome.tally): outcome.tally for outcome in outcomes}
    results = dict(zip(tallies, collect([*tallies.values(), *sinks]), strict=False))
    return [outcome.counts(results[id(outcome.tally)]) for outcome in outcomes]
