"""A service's calls on Polars."""

from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from tidegate.engines import failures
from tidegate.engines.answers import Record, answer, extras_passer
from tidegate.engines.frame.dtypes import series
from tidegate.engines.frame.memory import run_nodes
from tidegate.engines.frame.outcome import ROW
from tidegate.engines.program import Answer, Reference
from tidegate.engines.row.chain import over_records
from tidegate.plan.model import Plan
from tidegate.schema.cells import Row
from tidegate.schema.columns import Schema
from tidegate.schema.types import INTEGER


def _frame(schema: Schema, rows: Sequence[Row], places: Iterable[int]) -> pl.DataFrame:
    columns = {
        name: series([row[at] for row in rows], type_) for at, (name, type_) in enumerate(schema.items())
    }
    return pl.DataFrame({**columns, ROW: series([place + 1 for place in places], INTEGER)})


class Calls:
    def __init__(self, plan: Plan, request: str, node: str) -> None:
        self._plan, self._request, self._node = plan, request, node
        self._read = over_records(plan, request)
        root, chain = plan.chain(node)
        is_direct = root == request
        sent = {name for name in plan.nodes if plan.chain(name)[0] == request}
        self._sent = sent
        """The nodes whose rows are the request's."""
        self._filtering = {each.name for each in chain} if is_direct else sent
        passes = is_direct and plan.inputs[request].extra == "pass"
        self._with_extras = extras_passer(plan.schema_of(request), plan.schema_of(node)) if passes else None

    def __call__(self, records: list[Record], references: Mapping[str, Reference]) -> Answer:
        plan, declared = self._plan, self._plan.schema_of(self._request)
        typed, rejected, filtered = self._read(records, references)
        refused = {rejection["index"] for rejection in rejected}
        places = [index for index in range(len(records)) if index not in refused]
        inputs = {self._request: _frame(declared, [tuple(map(row.get, declared)) for row in typed], places)}
        for name in plan.inputs_of(self._node) - {self._request}:
            rows = references[name].rows()
            inputs[name] = _frame(plan.schema_of(name), rows, range(len(rows)))

        results = run_nodes(plan, inputs, [self._node])
        for name, result in results.items():
            for row in result.rejected:
                if self._request not in plan.inputs_of(name):
                    raise failures.rejected_reference(name, row["_step"], row["_reason"], row[ROW])
                index = row[ROW] - 1 if name in self._sent else None
                rejected.append(
                    {"index": index, "node": name, "step": row["_step"], "reason": row["_reason"]}
                )
            if name in self._filtering:
                filtered += (place - 1 for place in result.filtered)

        output = results[self._node].rows.to_dicts()
        origins = [row.pop(ROW) - 1 for row in output]
        if self._with_extras:
            output = [self._with_extras(records[at], row) for at, row in zip(origins, output, strict=True)]
        return answer(output, rejected, filtered)
