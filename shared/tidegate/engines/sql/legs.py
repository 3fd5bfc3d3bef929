"""One query's worth of a node's work, and where its rows are kept."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import pyarrow as pa

from tidegate.connections.sql.warehouse.dialect import Dialect
from tidegate.connections.sql.warehouse.session import Batched
from tidegate.engines.sql.cells import Cell
from tidegate.plan.model import Hidden, Plan

ROW, ORDER, FATE, REASON = "_row", "_order", "_fate", "_reason"
"""A row's place in its source; a number that ascends in the rows' order; null, or the code of the first thing
that stopped the row; and null, or what stands for that fate's reason."""


def inner_name(name: str) -> str:
    """One that any warehouse takes without quotes, and in any case."""
    if re.fullmatch("[a-z0-9_]{1,100}", name):
        return f"c_{name}"
    legible = re.sub("[^a-z0-9]+", "_", name.lower())[:40]
    return f"d_{legible}_{hashlib.sha256(name.encode()).hexdigest()[:12]}"


@dataclass(frozen=True)
class Fate:
    kind: Literal["reject", "filter", "fail"]
    node: str
    step: str
    reason: str = ""


class Rows(NamedTuple):
    """Rows that go on. Beside `columns`, the source has `ROW` and `ORDER`."""

    source: Callable[[], str]
    """What follows `FROM`. Asking for it may upload the rows."""
    columns: Mapping[str, Cell]


@dataclass(frozen=True)
class Leg:
    query: str
    columns: Mapping[str, Cell]
    """All of the query's, each with its own name as its SQL."""
    fates: Sequence[Fate]
    counters: Sequence[str]
    """The boolean columns whose true cells are counted."""
    foregone: Mapping[str, bool]
    """The value of a counter in every row that goes on, where that is known beforehand."""
    entered: Mapping[str, Mapping[str, Cell]]
    """A stopped row as it entered each input or node."""
    is_last: bool
    outgoing: Mapping[str, Cell]
    """The columns of the rows that go on, by their own names."""
    hidden: Mapping[str, Hidden]
    """By input or node. The secret cells of `entered` are replaced already."""


class Tally(NamedTuple):
    """Of the rows with one fate."""

    fate: int | None
    rows: int
    first: int | None
    reason: str | None
    counters: Sequence[int]


class Kept(NamedTuple):
    going_on: Callable[[], str]
    tallies: Sequence[Tally]


def tally_query(leg: Leg, source: str, *, with_first: bool = False) -> str:
    """Its rows are read by `tallies_of`."""
    sums = "".join(f", COUNT(CASE WHEN {name} THEN 1 END)" for name in leg.counters)
    with_first = with_first or any(fate.kind == "fail" for fate in leg.fates)
    first = f"MIN(CASE WHEN {FATE} IS NOT NULL THEN ABS({ROW}) END)" if with_first else "0"
    reason = f"MIN_BY({REASON}, COALESCE(ABS({ROW}), 0))" if REASON in leg.columns else "''"
    return f"SELECT {FATE}, COUNT(*), {first}, {reason}{sums} FROM {source} AS _t GROUP BY {FATE}"


def tallies_of(rows: Sequence[Sequence[object]]) -> list[Tally]:
    def whole(cell: object) -> int:
        return int(str(cell))

    return [
        Tally(
            None if fate is None else whole(fate),
            whole(count),
            whole(first) if first else None,
            str(reason) if reason else None,
            list(map(whole, sums)),
        )
        for fate, count, first, reason, *sums in rows
    ]


def tally_measures(leg: Leg) -> list[str]:
    """Aggregates that tell what `tally_query` does, with no grouping. `measured_tallies` reads them."""
    measures = [f"COUNT_IF({name})" for name in leg.counters]
    for code, fate in enumerate(leg.fates):
        measures.append(f"COUNT_IF({FATE} = {code})")
        if fate.kind == "fail":
            place = f"CASE WHEN {FATE} = {code} THEN COALESCE(ABS({ROW}), 0) END"
            measures += [f"MIN({place})", f"MIN_BY({REASON if REASON in leg.columns else repr('')}, {place})"]
    return measures


def measured_tallies(leg: Leg, live_rows: int, measures: Sequence[Any]) -> list[Tally]:
    """The first has the counters' sums over all rows."""
    values = iter(measures)
    tallies = [Tally(None, live_rows, None, None, [next(values) for _ in leg.counters])]
    for code, fate in enumerate(leg.fates):
        rows = next(values)
        first, reason = (next(values), next(values)) if fate.kind == "fail" else (None, None)
        if rows:
            tallies.append(Tally(code, rows, first or None, reason or None, [0] * len(leg.counters)))
    return tallies


def going_on(source: str) -> str:
    return f"(SELECT * FROM {source} AS _k WHERE {FATE} IS NULL)"


class Store(ABC):
    """Runs legs."""

    counts_cells = False
    """Whether it counts the cells that are cleared or kept. A call's answer has no place for that."""

    def __init__(self, dialect: type[Dialect], replan: Callable[[], Plan] | None = None) -> None:
        """`replan` makes the plan anew in the warehouse's Python, where it has plug-ins."""
        self.dialect, self.replan = dialect, replan

    def ask(self, query: str) -> Sequence[object] | None:
        """The one row of a query, or None if this store does not look at the data beforehand."""
        return None

    @abstractmethod
    def keep(self, leg: Leg) -> Kept: ...

    @abstractmethod
    def register(self, function: Batched, returns: pa.DataType) -> str: ...
