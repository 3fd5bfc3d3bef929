"""Runs a node's steps over lazy frames."""

from collections.abc import Callable
from typing import Any

import polars as pl

from tidegate.engines import failures
from tidegate.engines.frame import datasets
from tidegate.engines.frame.compute import compute
from tidegate.engines.frame.flow import Flow
from tidegate.engines.frame.groups import group
from tidegate.engines.frame.outcome import Outcome
from tidegate.engines.frame.reading import DecimalMark, typed
from tidegate.engines.frame.record_steps import process
from tidegate.engines.frame.setting import Frames, Setting
from tidegate.engines.frame.sheet import Sheet
from tidegate.plan.model import Plan
from tidegate.plugins.step import Process, processes
from tidegate.schema.errors import BadData
from tidegate.schema.names import fold
from tidegate.steps.operations import (
    Assign,
    Compute,
    Distinct,
    Group,
    Join,
    Keep,
    Measure,
    Operation,
    Project,
    Rule,
    Sort,
    Union,
)


def run_node(plan: Plan, name: str, frames: Frames) -> Outcome:
    """`frames` has the `rows` of the node's `source` and `others`, scanned from checkpoints or still lazy."""
    flow = Flow(name, frames[plan.nodes[name].source])
    _run(plan, flow, frames)
    return flow.outcomes()[0]


def read_and_run(
    plan: Plan, name: str, dataset: pl.LazyFrame, frames: Frames, decimal: DecimalMark = None
) -> tuple[Outcome, Outcome]:
    """`read_input` for the node's source and then `run_node`, in one pass with no checkpoint between."""
    flow = typed(plan.inputs[plan.nodes[name].source], dataset, decimal)
    flow.enter(name)
    _run(plan, flow, frames)
    read, node = flow.outcomes()
    return read, node


def _run(plan: Plan, flow: Flow, frames: Frames) -> None:
    node = plan.nodes[flow.name]
    replaceable = node.schema if any(each.sees_extra for *_, each in processes([node])) else ()
    for source in node.extras_from:
        for column in flow.entered if source == node.source else frames[source].collect_schema():
            if (
                column not in plan.schema_of(source)
                and column not in replaceable
                and fold(column) in node.names
            ):
                raise BadData(failures.colliding_extra(column))
    schema = plan.schema_of(node.source)
    for step in node.steps:
        flow.step = step.name
        for operation in step.operations:
            _OPERATIONS[type(operation)](flow, operation, Setting(schema, plan, frames))
            schema = operation.schema_after(schema)


def _assign(flow: Flow, operation: Assign, setting: Setting) -> None:
    flow.columns |= {
        name: flow.compute(value, operation.on_error, name) for name, value in operation.cells.items()
    }


def _project(flow: Flow, operation: Project, setting: Setting) -> None:
    flow.columns = operation.applied(flow.columns, setting.schema)


def _keep(flow: Flow, operation: Keep, setting: Setting) -> None:
    evaluated = flow.is_live
    condition = flow.compute(operation.condition, operation.on_error, operation.wording)
    if operation.otherwise == "filter":
        flow.stop_where(condition.ne_missing(True), flow.fate("filter"))
        return
    flow.measure(
        Rule(operation.wording, operation.condition), evaluated, pl.when(flow.is_live).then(condition)
    )
    false, null = (flow.code(flow.fate_of("reject", operation.wording, why)) for why in ("false", "null"))
    flow.stop(pl.when(~condition).then(false).when(condition.is_null()).then(null))


def _join(flow: Flow, operation: Join, setting: Setting) -> None:
    sheet, other = flow.sheet, Sheet(setting.frames[operation.other])
    values = [flow.compute(value, "fail", name) for name, value in operation.keys.items()]
    here = [sheet.let(pl.when(flow.is_live).then(value)) for value in values]
    there = {sheet.new_name(): other.given[name] for name in operation.keys}
    added = {name: sheet.new_name() for name in operation.columns}
    taken = {added[name]: other.given[value.option] for name, value in operation.columns.items()}
    side, mark = other.frame.select(**there, **taken).drop_nulls(list(there)), sheet.new_name()

    # The mark is null without a match. Else it is the match's place among its key's, or how many those are.
    multiplies = operation.many and operation.how != "anti"
    if multiplies:
        side = side.with_columns(pl.int_range(pl.len()).over(list(there)).alias(mark))
    else:
        side = side.group_by(list(there)).agg(pl.all().first(), pl.len().alias(mark))
    sheet.frame = flow.settle(*here).join(
        side,
        how="left",
        left_on=here,
        right_on=list(there),
        maintain_order="left_right" if multiplies else "left",
    )

    flow.columns |= {name: pl.col(inner) for name, inner in added.items()}
    if multiplies:
        flow.multiplied(pl.col(mark).fill_null(0) == 0)
    elif operation.how != "anti":
        flow.stop_where(pl.col(mark) > 1, flow.fate("fail", failures.repeated_key(operation.other)))
    if operation.how != "left":
        goes = pl.col(mark).is_null() if operation.how == "inner" else pl.col(mark).is_not_null()
        flow.stop_where(goes, flow.fate("filter"))


_OPERATIONS: dict[type[Operation], Callable[[Flow, Any, Setting], None]] = {
    Assign: _assign,
    Keep: _keep,
    Join: _join,
    Project: _project,
    Sort: datasets.sort,
    Union: datasets.union,
    Distinct: datasets.distinct,
    Measure: datasets.measure,
    Group: group,
    Process: lambda flow, operation, _: process(flow, operation),
    Compute: lambda flow, operation, _: compute(flow, operation),
}
