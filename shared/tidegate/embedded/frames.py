"""Runs a plan on Polars over a caller's rows, as a batch would, with no files in between."""

from collections.abc import Mapping, Sized
from typing import Any

import polars as pl

from tidegate.embedded.conversion import to_polars
from tidegate.embedded.result import Result
from tidegate.embedded.returned import like
from tidegate.engines.accounting import ROW
from tidegate.engines.frame.nested_output import nested_frame
from tidegate.engines.frame.nodes import read_and_run, run_node
from tidegate.engines.frame.outcome import Outcome, collect
from tidegate.engines.frame.projection import united
from tidegate.engines.frame.reading import read_input
from tidegate.engines.frame.text_bytes import expecting_batches_of
from tidegate.plan.model import Plan
from tidegate.plugins.step import processes
from tidegate.schema.columns import output_name
from tidegate.schema.shapes import is_nested, outer, shape_of


class FrameRun:
    """Computes each input and node in turn. `FrameRun(plan, given).result(main)` is all there is to call."""

    def __init__(self, plan: Plan, given: Mapping[str, Any]) -> None:
        self._plan, self._rows, self._filtered = plan, dict[str, pl.DataFrame](), 0
        self._given = given
        self._rejected: dict[str, list[pl.DataFrame]] = {}
        self._warned: dict[str, list[pl.DataFrame]] = {}
        sources = {name: to_polars(rows, outer(plan.inputs[name].stored)) for name, rows in given.items()}
        sizes = (len(rows) for rows in given.values() if isinstance(rows, Sized))
        with expecting_batches_of(max(sizes, default=0)):
            self._compute_all(sources)

    def _compute_all(self, sources: Mapping[str, pl.LazyFrame]) -> None:
        plan = self._plan
        for name, input_ in plan.inputs.items():
            if input_.reader == name:
                self._compute(read_input(input_, sources[name]))
        for name, node in plan.nodes.items():
            frames = {each: rows.lazy() for each, rows in self._rows.items()}
            if node.source in frames:
                self._compute(run_node(plan, name, frames))
            else:
                self._compute(*read_and_run(plan, name, sources[node.source], frames))

    def _compute(self, *outcomes: Outcome) -> None:
        """Computes outcomes that share one pass. Only the rows of the last are needed."""
        wanted: list[pl.LazyFrame | None] = [outcomes[-1].rows]
        wanted += (frame for each in outcomes for frame in (each.rejected, each.warned, each.tally))
        lazy = {id(each): each for each in wanted if each is not None}
        frames = dict(zip(lazy, collect(list(lazy.values())), strict=True))
        self._rows[outcomes[-1].name] = frames[id(outcomes[-1].rows)]
        for each in outcomes:
            counts, rejected = each.counts(frames[id(each.tally)]), frames[id(each.rejected)]
            self._filtered += counts.rows_filtered
            self._rejected[each.name] = [rejected]
            self._warned[each.name] = [rejected.clear() if each.warned is None else frames[id(each.warned)]]
            if each is outcomes[-1] and (of_rules := each.accounts.rule_warnings(each.name, counts)):
                self._warned[each.name].append(pl.DataFrame(of_rules, rejected.schema))

    def result(self, main: str) -> Result[Any]:
        """Returns the results in the kind that was given for the input `main`."""
        outputs, has_plugins = {}, any(processes(self._plan.nodes.values()))
        for output, node in self._plan.outputs.items():
            rows = self._rows[node]
            named = rows.drop(ROW).rename(output_name)
            if is_nested(schema := self._plan.schema_of(node)):
                named = nested_frame(named, schema)
            numbers = rows[ROW] if self._is_of(main, node) else None
            # Only a plug-in can change an undeclared column.
            passed = [] if has_plugins else [name for name in named.columns if not schema.find(name)]
            outputs[output] = like(self._given[main], named, numbers, fields=shape_of(schema), passed=passed)
        rejected, warnings = (self._listed(each, main) for each in (self._rejected, self._warned))
        return Result(outputs, rejected, warnings, self._filtered)

    def _is_of(self, main: str, name: str) -> bool:
        """Tells whether all the rows of an input or node come from `main`."""
        return self._plan.feeders(name) & self._plan.inputs.keys() == {main}

    def _listed(self, parts: Mapping[str, list[pl.DataFrame]], main: str) -> Any:
        """Makes one list of the rows that each input and node rejected, or warned of."""
        some = [(name, each) for name in parts for each in parts[name] if each.height]
        some = some or [(main, parts[main][0])]
        rows = pl.concat(united([each.lazy() for _, each in some])).collect()
        rows.insert_column(0, pl.lit(None, pl.String).alias("_run"))
        if not all(self._is_of(main, name) for name, _ in some):
            return like(self._given[main], rows, None)
        rows = rows.sort(ROW, maintain_order=True, nulls_last=True)
        return like(self._given[main], rows, rows[ROW])
