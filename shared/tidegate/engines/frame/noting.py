"""Calls a Python function on each live row's nested values, and gives the flow what the function notes."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import compress, count, islice
from typing import Any

import polars as pl

from tidegate.engines.frame.dtypes import dtype, series
from tidegate.engines.frame.flow import Flow
from tidegate.engines.frame.parallel.task import Task
from tidegate.engines.notes import Note, Noted, with_notes
from tidegate.expressions.arguments import call_time
from tidegate.schema.types import Type

_MOST_DROPPED = 200
_NOTED = {
    "reject": pl.String(),
    "fail": pl.String(),
    "clear": pl.Int64(),
    "keep": pl.Int64(),
    "warn": pl.List(pl.String),
}


def noting(
    flow: Flow,
    make: Callable[[], Callable[..., Any]],
    cells: Sequence[pl.Expr],
    gives: Mapping[str, Type],
    *,
    warns: bool,
) -> dict[str, pl.Expr]:
    """`make` returns the function, as for a `Task`. That takes a row's cells and a list of notes, and may
    raise `Stopped`. It returns the value of the one column that it `gives`, or a dictionary if those are
    several."""
    warning = flow.code("warn", "nested") if warns else None
    lead = "" if warning is None else f"{pl.select(warning).item()}:"
    values = {f"value {index}": dtype(type_) for index, type_ in enumerate(gives.values())}

    dropped, task = flow.accounts.dropped, Task(partial(with_notes, make, call_time.get(None)))

    def run(columns: Sequence[pl.Series]) -> pl.Series:
        are_live, *given = (each.to_list() for each in columns)
        results: list[Any] = [None] * len(are_live)
        noted: dict[str, list[Any]] = {kind: [None] * len(are_live) for kind in _NOTED}
        computed = task(list(compress(zip(*given, strict=True), are_live)))
        for index, result in zip(compress(count(), are_live), computed, strict=True):
            results[index] = result
            if isinstance(result, Noted):
                results[index], notes = result
                _record(notes, noted, index, lead)
                paths = (note.path for note in notes if note.kind == "drop")
                dropped.update(dict.fromkeys(islice(paths, max(0, _MOST_DROPPED - len(dropped)))))
        if len(gives) == 1:
            made = [series(results, next(iter(gives.values())))]
        else:
            made = [series([each and each[name] for each in results], type_) for name, type_ in gives.items()]
        made += (pl.Series(noted[kind], dtype=type_) for kind, type_ in _NOTED.items())
        return pl.DataFrame(dict(zip([*values, *_NOTED], made, strict=True))).to_struct()

    is_live = flow.let(flow.is_live)
    given = [is_live, *map(flow.let, cells)]
    result = flow.let(pl.map_batches(given, run, pl.Struct(values | _NOTED), is_elementwise=True))
    if warning is not None:
        flow.warn_each(warning, result.struct["warn"])
    flow.count_cells(result.struct["clear"], "clear")
    flow.count_cells(result.struct["keep"], "keep")
    flow.stop_for("reject", result.struct["reject"])
    flow.stop_for("fail", result.struct["fail"])
    return {name: flow.let(result.struct[inner]) for name, inner in zip(gives, values, strict=True)}


def _record(notes: list[Note], noted: Mapping[str, list[Any]], row: int, lead: str) -> None:
    for note in notes:
        match note.kind:
            case "reject" | "fail":
                noted[note.kind][row] = str(note)
            case "clear" | "keep":
                noted[note.kind][row] = (noted[note.kind][row] or 0) + 1
    noted["warn"][row] = [f"{lead}{note}" for note in notes if note.kind == "warn"] or None
