"""Describes what becomes of the rows of one input or node, and computes it in one pass."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from tidegate.engines.accounting import Accounts, Counts
from tidegate.schema.errors import TidegateError

# Moving a filter below the cache that an outcome's frames share would read the source once for each.
_OPTIMIZATIONS = pl.QueryOptFlags(predicate_pushdown=False, comm_subexpr_elim=False)


@dataclass(frozen=True)
class Outcome:
    """Holds the lazy frames that branch off a flow, for one input or node."""

    name: str
    rows: pl.LazyFrame
    """The live rows, in order. `_row` is the last column."""
    rejected: pl.LazyFrame
    """`_node`, `_step`, `_row` and `_reason`, then the row as it came in, as text. After a step over a whole
    dataset they are not in the order of `_row`, and can have more columns."""
    warned: pl.LazyFrame | None
    """The same, with a row for each warning. None if nothing can give one."""
    filtered: pl.LazyFrame
    """`_row` alone."""
    tally: pl.LazyFrame
    """The sums: `in NAME`, `added NAME`, `out NAME`, and the counters of `accounts`, where they exist."""
    accounts: Accounts
    reports: dict[str, dict[str, int]] = field(default_factory=dict)
    """By step, the counts that a `Compute` gave. They are there once the frames have been computed."""
    watchers: list[Callable[[int], None]] = field(default_factory=list)
    """Each is told the size that a batch had before its live rows were taken for `rows`. None is told after a
    step over a whole dataset, since the batches are then no longer those of the source."""

    def counts(self, tally: pl.DataFrame) -> Counts:
        """Raises `ChecksFailed` if a rule's demand is not met."""
        sums = Counter(tally.sum().row(0, named=True))
        entered, added, left = (sums[f"{what} {self.name}"] for what in ("in", "added", "out"))
        counts = self.accounts.counts(sums, [self.name], entered=entered, added=added, left=left)
        counts.matches = self.reports
        return counts


def collect(frames: Sequence[pl.LazyFrame]) -> list[pl.DataFrame]:
    """Runs frames and lazy sinks in one streaming pass. An error of ours comes out as it was raised."""
    try:
        return pl.collect_all(frames, engine="streaming", optimizations=_OPTIMIZATIONS)
    except TidegateError as error:
        # Polars adds the expression in which a Python function raised.
        raise type(error)(str(error).partition("\n\nThis error occurred in")[0]) from None


def stream(frame: pl.LazyFrame, rows: int) -> Iterator[pl.DataFrame]:
    """Yields the frame's rows in order, and computes them no faster than they are taken."""
    return frame.collect_batches(chunk_size=rows, lazy=True, engine="streaming", optimizations=_OPTIMIZATIONS)


def execute(outcomes: Sequence[Outcome], sinks: Sequence[pl.LazyFrame]) -> list[Counts]:
    """Runs lazy sinks of the outcomes' frames, and counts each outcome, reading every source once."""
    tallies = {id(outcome.tally): outcome.tally for outcome in outcomes}
    results = dict(zip(tallies, collect([*tallies.values(), *sinks]), strict=False))
    return [outcome.counts(results[id(outcome.tally)]) for outcome in outcomes]
