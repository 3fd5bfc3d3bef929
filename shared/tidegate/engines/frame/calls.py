"""A service's calls on Polars."""

from collections.abc import Hashable, Iterable, Mapping, Sequence

import polars as pl

from tidegate.engines import failures
from tidegate.engines.answers import Record, answer, extras_passer
from tidegate.engines.frame.dtypes import series
from tidegate.engines.frame.memory import run_nodes
from tidegate.engines.frame.outcome import ROW
from tidegate.engines.program import Answer, Reference, Rejection
from tidegate.engines.row.chain import over_records
from tidegate.plan.model import Plan
from tidegate.schema.cells import Row
from tidegate.schema.columns import Schema
from tidegate.schema.types import INTEGER

_EXTRAS = "_run"
"""A name that no pipeline can have. As an undeclared column, it stands in for a record's undeclared fields:
it holds the place of the first record that has the same ones."""


def _frame(schema: Schema, rows: Sequence[Row], places: Iterable[int]) -> pl.DataFrame:
    columns = {
        name: series([row[at] for row in rows], type_) for at, (name, type_) in enumerate(schema.items())
    }
    return pl.DataFrame({**columns, ROW: series(list(places), INTEGER)})


def _identity(value: object) -> Hashable:
    """Equal only for JSON values that are spelt the same."""
    if isinstance(value, dict):
        return frozenset((name, _identity(each)) for name, each in value.items())
    return (list, *map(_identity, value)) if isinstance(value, list) else (type(value), value)


def _index(row: int | None) -> int | None:
    return row - 1 if row and row > 0 else None


class Calls:
    def __init__(self, plan: Plan, request: str, node: str) -> None:
        self._plan, self._request, self._node = plan, request, node
        self._read = over_records(plan, request)
        feeders = plan.feeders(node)
        is_direct = request in feeders
        self._filtering = feeders if is_direct else set(plan.nodes)
        self._has_branches = any(plan.nodes[name].united for name in feeders & plan.nodes.keys())
        passes = is_direct and plan.inputs[request].extra == "pass"
        self._with_extras = extras_passer(plan, request, node) if passes else None

    def __call__(self, records: list[Record], references: Mapping[str, Reference]) -> Answer:
        plan = self._plan
        sent, rejected, filtered = self._request_frame(records)
        inputs = {self._request: sent}
        for name in plan.inputs_of(self._node) - {self._request}:
            rows = references[name].rows()
            inputs[name] = _frame(plan.schema_of(name), rows, range(-1, -1 - len(rows), -1))

        results = run_nodes(plan, inputs, [self._node])
        for name, result in results.items():
            for row in result.rejected:
                step, reason = row["_step"], row["_reason"]
                if self._request not in plan.inputs_of(name):
                    raise failures.rejected_reference(name, step, reason, row[ROW] and -row[ROW])
                rejected.append({"index": _index(row[ROW]), "node": name, "step": step, "reason": reason})
            if name in self._filtering:
                filtered += (index for index in map(_index, result.filtered) if index is not None)

        output = results[self._node].rows.to_dicts()
        origins = [_index(row.pop(ROW)) for row in output]
        if self._has_branches:
            filtered = list(set(filtered) - {*origins, *(each["index"] for each in rejected)})
        if self._with_extras:
            for place, row in enumerate(output):
                if (at := row.pop(_EXTRAS, None)) is not None:
                    output[place] = self._with_extras(records[at], row)
        return answer(output, rejected, filtered)

    def _request_frame(self, records: list[Record]) -> tuple[pl.DataFrame, list[Rejection], list[int]]:
        declared = self._plan.schema_of(self._request)
        typed, rejected, filtered = self._read(records, {})
        refused = {rejection["index"] for rejection in rejected}
        places = [index for index in range(len(records)) if index not in refused]
        frame = _frame(declared, [tuple(map(row.get, declared)) for row in typed], (at + 1 for at in places))
        if self._with_extras:
            firsts: dict[Hashable, int] = {}
            extras = ({key: value for key, value in row.items() if key not in declared} for row in typed)
            alike = [firsts.setdefault(_identity(each), at) for at, each in zip(places, extras, strict=True)]
            frame.insert_column(len(declared), series(alike, INTEGER, _EXTRAS))
        return frame, rejected, filtered
