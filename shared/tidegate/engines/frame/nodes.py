"""Runs a node's steps over lazy frames."""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from tidegate.engines import failures
from tidegate.engines.frame.compute import compute
from tidegate.engines.frame.flow import Flow
from tidegate.engines.frame.outcome import Outcome
from tidegate.engines.frame.reading import DecimalMark, typed
from tidegate.engines.frame.sheet import Sheet
from tidegate.plan.model import Plan
from tidegate.schema.errors import BadData
from tidegate.steps.operations import Assign, Compute, Join, Keep, Operation

Frames = Mapping[str, pl.LazyFrame]


def run_node(plan: Plan, name: str, frames: Frames) -> Outcome:
    """`frames` has the `rows` of the node's `source` and `others`, scanned from their checkpoints.

    Another outcome's lazy `rows` work too, but Polars then reads ahead without bound for that outcome's own
    sinks, and holds what the node has not yet taken. `read_and_run` does not.
    """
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
    declared = plan.schema_of(node.source)
    for column in flow.entered:
        if column not in declared and node.schema.find(column):
            raise BadData(failures.colliding_extra(column))
    for step in node.steps:
        flow.step = step.name
        for operation in step.operations:
            _OPERATIONS[type(operation)](flow, operation, frames)


def _assign(flow: Flow, operation: Assign, frames: Frames) -> None:
    flow.columns |= {
        name: flow.compute(value, operation.on_error, name) for name, value in operation.cells.items()
    }


def _keep(flow: Flow, operation: Keep, frames: Frames) -> None:
    condition = flow.compute(operation.condition, operation.on_error, operation.wording)
    if operation.otherwise == "filter":
        flow.stop_where(condition.ne_missing(True), flow.fate("filter"))
        return
    false, null = (flow.code(flow.fate_of("reject", operation.wording, why)) for why in ("false", "null"))
    flow.stop(pl.when(~condition).then(false).when(condition.is_null()).then(null))


def _join(flow: Flow, operation: Join, frames: Frames) -> None:
    sheet, other = flow.sheet, Sheet(frames[operation.other])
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
        is_first = pl.col(mark).fill_null(0) == 0
        flow.is_original = sheet.let(is_first if flow.is_original is None else flow.is_original & is_first)
    elif operation.how != "anti":
        flow.stop_where(pl.col(mark) > 1, flow.fate("fail", failures.repeated_key(operation.other)))
    if operation.how != "left":
        goes = pl.col(mark).is_null() if operation.how == "inner" else pl.col(mark).is_not_null()
        flow.stop_where(goes, flow.fate("filter"))


_OPERATIONS: dict[type[Operation], Callable[[Flow, Any, Frames], None]] = {
    Assign: _assign,
    Keep: _keep,
    Join: _join,
    Compute: lambda flow, operation, _: compute(flow, operation),
}
