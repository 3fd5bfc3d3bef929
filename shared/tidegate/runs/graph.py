"""Makes a run's graph from its order."""

from tidegate.engines.batch.graph import Computation, Delivery, Graph
from tidegate.expressions.arguments import Arguments
from tidegate.plan.batch import bind_batch
from tidegate.plan.engine import require_own_datasets
from tidegate.plan.model import Plan
from tidegate.plan.new_reads import require_new_inputs
from tidegate.plan.parameters import arguments_for, timezone_of
from tidegate.plugins.loader import plan_of
from tidegate.plugins.snapshot import Snapshot
from tidegate.plugins.step import processes
from tidegate.runs.record import WRITE, RunOrder
from tidegate.spec.batch import Batch
from tidegate.spec.pipeline import Pipeline
from tidegate.steps.operations import Join


def graph_of(order: RunOrder, plugins: Snapshot | None) -> Graph:
    """Raises `Invalid` for documents that do not fit. With plug-ins, it must be called in a worker."""
    pipeline, batch = Pipeline.parse(order.pipeline), Batch.parse(order.configuration)
    arguments = Arguments(arguments_for(pipeline, order.parameters).values, timezone=timezone_of(batch))
    plan = plan_of(pipeline, plugins, arguments)
    bind_batch(plan, batch)
    require_own_datasets(batch)
    if order.from_start:
        require_new_inputs(batch)
    computations = _computations(plan, pipeline)
    deliveries = [
        Delivery(WRITE + name, name, tuple(computations), pipeline.rerun_attempts, target, is_report=True)
        for name, target in batch.reports().items()
    ]
    for name, node in plan.outputs.items() if batch.outputs else ():
        reruns, inputs = computations[node].reruns, tuple(sorted(plan.inputs_of(node)))
        deliveries.append(Delivery(WRITE + name, name, (node,), reruns, batch.outputs[name], inputs))
    return Graph(
        batch,
        pipeline,
        computations,
        {each.name: each for each in deliveries},
        _main_input(plan, batch, computations),
        plugins,
        arguments,
    )


def _main_input(plan: Plan, batch: Batch, computations: dict[str, Computation]) -> str:
    """Where new rows are united with earlier ones, a run is about the new rows, whichever come first."""
    origins = computations[next(iter(plan.outputs.values()))].origins
    new = [name for name in batch.new_inputs if name in origins]
    return new[0] if new and plan.main_input not in new else plan.main_input


def _computations(plan: Plan, pipeline: Pipeline) -> dict[str, Computation]:
    used = {name for node in plan.nodes.values() for name in (node.source, *node.others)}
    found = {
        name: Computation(
            name, (), pipeline.rerun_attempts, name, frozenset([name]), is_read=True, is_output=False
        )
        for name, each in plan.inputs.items()
        if name in used and each.reader == name
    }
    written = pipeline.all_nodes()
    for name, node in plan.nodes.items():
        reruns = written[name].rerun_attempts
        origins = (found[each].origins if each in found else [each] for each in (node.source, *node.united))
        found[name] = Computation(
            name,
            reads=tuple(each for each in dict.fromkeys((node.source, *node.others)) if each in found),
            reruns=pipeline.rerun_attempts if reruns is None else reruns,
            input=None if node.source in found else node.source,
            origins=frozenset[str]().union(*origins),
            is_read=name in used,
            is_output=name in plan.outputs.values(),
            reads_clock=node.reads_clock,
            plugin_steps=tuple(step for _, step, _ in processes([node])),
            repeats_rows=bool(node.united)
            or any(isinstance(each, Join) and each.many for each in node.operations()),
        )
    return found
