"""Runs a node's steps over lazy frames."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import polars as pl

from tidegate.engines.frame import datasets, lists
from tidegate.engines.frame.compute import compute
from tidegate.engines.frame.flow import Flow
from tidegate.engines.frame.groups import group
from tidegate.engines.frame.joins import join
from tidegate.engines.frame.links import link
from tidegate.engines.frame.outcome import Outcome
from tidegate.engines.frame.reading import DecimalMark, typed
from tidegate.engines.frame.record_steps import process
from tidegate.engines.walk import Context, Walk
from tidegate.plan.model import Plan
from tidegate.plugins.step import Process
from tidegate.steps.operations import (
    Compute,
    Distinct,
    Explode,
    ForEach,
    Group,
    Join,
    Keep,
    Link,
    Measure,
    Rule,
    Sort,
    Union,
)

Frames = Mapping[str, pl.LazyFrame]


def run_node(
    plan: Plan,
    name: str,
    frames: Frames,
    *,
    in_memory: bool = False,
    on_rows: Callable[[int], None] | None = None,
    marks_lacking: bool = False,
) -> Outcome:
    """`frames` has the `rows` of the node's `source` and `others`, scanned from checkpoints or still lazy.
    With `in_memory`, a join that would make too many rows is refused."""
    flow = Flow(name, frames[plan.nodes[name].source])
    flow.on_rows, flow.marks_lacking = on_rows, marks_lacking
    (_run_in_memory if in_memory else _run)(plan, flow, frames)
    return flow.outcomes()[0]


def read_and_run(
    plan: Plan,
    name: str,
    dataset: pl.LazyFrame,
    frames: Frames,
    decimal: DecimalMark = None,
    on_rows: Callable[[int], None] | None = None,
    *,
    marks_lacking: bool = False,
) -> tuple[Outcome, Outcome]:
    """`read_input` for the node's source and then `run_node`, in one pass with no checkpoint between."""
    flow = typed(plan.inputs[plan.nodes[name].source], dataset, decimal)
    flow.on_rows, flow.marks_lacking = on_rows, marks_lacking
    flow.enter(name)
    _run(plan, flow, frames)
    read, node = flow.outcomes()
    return read, node


def _keep(flow: Flow, operation: Keep, context: Context[pl.LazyFrame]) -> None:
    evaluated, earlier, wording, message = (
        flow.is_live,
        len(flow.warnings),
        operation.wording,
        operation.message,
    )
    result = flow.compute(operation.condition, operation.on_error, wording, is_cell=False, message=message)
    warning = flow.first_warning(earlier)
    passes = result if warning is None else result | warning.is_not_null()
    if operation.otherwise == "filter":
        flow.stop_where(passes.ne_missing(True), flow.code("filter"))
        return
    flow.measure(Rule(wording, operation.condition), evaluated, pl.when(flow.is_live).then(result))
    false, null = (flow.code_of(operation.otherwise, wording, why, message) for why in ("false", "null"))
    codes = pl.when(~passes).then(false).when(passes.is_null()).then(null)
    (flow.warn if operation.otherwise == "warn" else flow.stop)(codes)


_run = Walk[Flow, pl.LazyFrame](
    {
        Keep: _keep,
        Join: join,
        Link: link,
        ForEach: lists.for_each,
        Explode: lists.explode,
        Sort: datasets.sort,
        Union: datasets.union,
        Distinct: datasets.distinct,
        Measure: datasets.measure,
        Group: group,
        Process: lambda flow, operation, context: process(flow, operation, context.plan.nodes[flow.name]),
        Compute: compute,
    },
    pl.LazyFrame.collect_schema,
)
_run_in_memory = replace(
    _run,
    operations={
        **_run.operations,
        Join: partial(join, in_memory=True),
        Explode: partial(lists.explode, in_memory=True),
    },
)
