"""Runs a node's steps in a warehouse."""

from collections.abc import Callable, Mapping
from typing import Any

from tidegate.engines import failures
from tidegate.engines.sql import datasets, python
from tidegate.engines.sql.cells import Cell
from tidegate.engines.sql.datasets import Setting
from tidegate.engines.sql.dialect import when
from tidegate.engines.sql.flow import FAULTS, Flow
from tidegate.engines.sql.groups import group
from tidegate.engines.sql.legs import Rows
from tidegate.plan.model import Plan
from tidegate.plugins.step import Process
from tidegate.schema.errors import BadData
from tidegate.schema.names import fold
from tidegate.steps.operations import (
    Assign,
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


def run_steps(plan: Plan, flow: Flow, others: Mapping[str, Rows]) -> None:
    """Of the node that the flow has entered."""
    node = plan.nodes[flow.name]
    for source in node.extras_from:
        for column in flow.columns if source == node.source else others[source].columns:
            if column not in plan.schema_of(source) and fold(column) in node.names:
                raise BadData(failures.colliding_extra(column))
    schema = plan.schema_of(node.source)
    for step in node.steps:
        flow.step = step.name
        for operation in step.operations:
            flow.shed_if_deep()
            OPERATIONS[type(operation)](flow, operation, Setting(schema, plan, others))
            schema = operation.schema_after(schema)


def _assign(flow: Flow, operation: Assign, setting: Setting) -> None:
    flow.columns |= {
        name: flow.compute(value, operation.on_error, name) for name, value in operation.cells.items()
    }


def _project(flow: Flow, operation: Project, setting: Setting) -> None:
    flow.columns = operation.applied(flow.columns, setting.schema)


def _keep(flow: Flow, operation: Keep, setting: Setting) -> None:
    evaluated = flow.is_live
    condition = flow.compute(operation.condition, operation.on_error, operation.wording).sql
    if operation.otherwise == "filter":
        flow.stop(f"CASE WHEN {condition} THEN NULL ELSE {flow.code('filter')} END")
        return
    flow.measure(Rule(operation.wording, operation.condition), evaluated, when(flow.is_live, condition))
    false, null = (flow.code_of("reject", operation.wording, why) for why in ("false", "null"))
    flow.stop(f"CASE WHEN NOT {condition} THEN {false} WHEN {condition} IS NULL THEN {null} END")


def _process(flow: Flow, operation: Process, setting: Setting) -> None:
    assert flow.store.replan
    function = python.of_records(flow.store.replan, flow.name, flow.step)
    name = flow.store.register(function, python.record_type(operation))
    arguments = [flow.is_live, flow.row, *(flow.columns[each].sql for each in operation.before)]
    result = flow.sheet.let(f"{name}({', '.join(arguments)})", apart=True)
    for place, (column, type_) in enumerate(operation.after.items()):
        flow.columns[column] = Cell(flow.sheet.let(f"{result}.c{place}"), type_)
    codes = {"reject": flow.code("reject"), "filter": flow.code("filter")}
    codes |= {fault: flow.code("fail", fault) for fault in FAULTS}
    branches = " ".join(f"WHEN '{verdict}' THEN {code}" for verdict, code in codes.items())
    flow.stop(f"CASE {result}.verdict {branches} END")
    flow.own_reason = flow.sheet.let(f"COALESCE({flow.own_reason or 'NULL'}, {result}.reason)")


OPERATIONS: dict[type[Operation], Callable[[Flow, Any, Setting], None]] = {
    Assign: _assign,
    Keep: _keep,
    Project: _project,
    Process: _process,
    Join: datasets.join,
    Sort: datasets.sort,
    Union: datasets.union,
    Distinct: datasets.distinct,
    Measure: datasets.measure,
    Group: group,
}
