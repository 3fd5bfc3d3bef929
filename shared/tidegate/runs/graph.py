"""The nodes of a run: what each does, and which it waits for."""

from dataclasses import dataclass

from tidegate.plan.batch import REJECTED, bind_batch
from tidegate.plan.engine import require_own_datasets
from tidegate.plan.model import Plan
from tidegate.plugins.loader import plan_of
from tidegate.plugins.snapshot import Snapshot
from tidegate.plugins.step import processes
from tidegate.runs.record import WRITE, RunOrder
from tidegate.spec.batch import Batch, Target
from tidegate.spec.durations import seconds
from tidegate.spec.pipeline import Pipeline


@dataclass(frozen=True)
class Computation:
    """A node of the pipeline, or the reading of an input that is needed more than once or by a join."""

    name: str
    reads: tuple[str, ...]
    reruns: int
    input: str | None
    """The input whose dataset it reads itself."""
    origins: frozenset[str]
    """The inputs whose rows it passes on or rejects: one, but for a union."""
    is_read: bool
    is_output: bool
    plugin_steps: tuple[str, ...] = ()
    """The names of its steps that run a plug-in."""


@dataclass(frozen=True)
class Delivery:
    """The write of an output, or of the rejected rows."""

    output: str
    reads: tuple[str, ...]
    reruns: int
    target: Target
    inputs: tuple[str, ...] = ()
    """Those that an output depends on."""
    of_rejected: bool = False

    @property
    def name(self) -> str:
        return WRITE + self.output


@dataclass(frozen=True)
class Graph:
    batch: Batch
    pipeline: Pipeline
    computations: dict[str, Computation]
    """Each after those that it reads."""
    deliveries: dict[str, Delivery]
    """The rejected rows come first, so that no output stands without them."""
    plugins: Snapshot | None

    @property
    def nodes(self) -> dict[str, Computation | Delivery]:
        return {**self.computations, **self.deliveries}

    def deliveries_of(self, node: str) -> set[str]:
        """The writes that read the node's `output` checkpoint."""
        return {name for name, each in self.deliveries.items() if node in each.reads and not each.of_rejected}

    def wait_before(self, rerun: int) -> float:
        """Reruns count from 1."""
        return seconds(self.pipeline.rerun_delay) * (1 << (rerun - 1))


def graph_of(order: RunOrder, plugins: Snapshot | None) -> Graph:
    """Raises `Invalid`. With plug-ins, this is for a worker."""
    pipeline, batch = Pipeline.parse(order.pipeline), Batch.parse(order.configuration)
    plan = plan_of(pipeline, plugins)
    bind_batch(plan, batch)
    require_own_datasets(batch)
    computations = _computations(plan, pipeline)
    deliveries = [
        Delivery(
            name, (node,), computations[node].reruns, batch.outputs[name], (*sorted(plan.inputs_of(node)),)
        )
        for name, node in plan.outputs.items()
    ]
    if batch.rejected:
        reads = tuple(computations)
        deliveries.insert(
            0, Delivery(REJECTED, reads, pipeline.rerun_attempts, batch.rejected, of_rejected=True)
        )
    return Graph(batch, pipeline, computations, {each.name: each for each in deliveries}, plugins)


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
            plugin_steps=tuple(step for _, step, _ in processes([node])),
        )
    return found
