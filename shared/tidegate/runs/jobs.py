"""What a run has its workers do. The site's process imports this too, so Polars is imported inside."""

from collections.abc import Callable, Hashable, Mapping
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from tidegate.connections.base import Stamp, Write, already_written
from tidegate.connections.catalog import Entry
from tidegate.runs import guards, leftovers, rereading
from tidegate.runs.checkpoints import Checkpoints, Seal
from tidegate.runs.graph import Computation, Delivery, Graph
from tidegate.runs.record import NodeRecord, RunOrder
from tidegate.schema.errors import BadData
from tidegate.schema.names import quoted
from tidegate.spec.dataset import replaces_rows
from tidegate.workers.child import ask


@dataclass(frozen=True)
class Job:
    order: RunOrder
    graph: Graph
    checkpoints: Checkpoints
    replaced: dict[str, dict[str, Entry]] = field(default_factory=dict)
    """For each write that replaces inputs, those inputs with their connections."""

    def replaces(self, input_: str | None) -> bool:
        return any(input_ in inputs for inputs in self.replaced.values())

    def reading_of(self, input_: str) -> Path:
        return rereading.file_of(self.graph, self.checkpoints, input_)


def compute(job: Job, node: Computation, source: Entry | None, sealed: bool) -> tuple[NodeRecord, Seal]:
    """Leaves the node's checkpoints, and gives its counts. It tells the number of rows read so far."""
    if job.graph.batch.warehouse and source:
        from tidegate.runs import in_warehouse

        return in_warehouse.compute(job, node, source)
    from tidegate.runs import computing

    # Without a seal, only a file that may become its target is worth putting on the disk.
    targets = (job.graph.deliveries[name].target.dataset for name in job.graph.deliveries_of(node.name))
    is_kept = sealed or any(each.lower().endswith(".parquet") for each in targets)
    making = job.checkpoints.making(node.name, sealed=sealed) if is_kept else nullcontext(Seal())
    with job.checkpoints.in_use(), making as seal:
        counts = computing.compute(
            job.graph, job.checkpoints, node, source, is_replaced=job.replaces(node.input)
        )
    return counts, seal


def check(job: Job, node: Delivery, target: Entry, counts: Mapping[str, NodeRecord]) -> str | None:
    """What a guard has against the write, if anything. Raises if the target cannot take the rows."""
    target.require_mode(node.target.mode, node.target.dataset)
    if node.of_rejected:
        _require_no_only_copy(job, node, target)
    if job.graph.batch.warehouse:
        from tidegate.runs import in_warehouse

        objection = in_warehouse.check(job, node, target, counts)
    else:
        objection = _check(job, node, target, counts)
    # The write looks again, but by then the run's other writes would stand.
    if not objection and len(job.graph.deliveries) > 1 and (require_unchanged := unchanged_check(job, node)):
        stamp = last_write(target, node.target.dataset, job.order.configuration_id, node.output)
        if not already_written(stamp, stamp_of(job, node), node.target.dataset):
            require_unchanged()
    return objection


def _require_no_only_copy(job: Job, node: Delivery, target: Entry) -> None:
    """A run that replaces its input takes the rejected rows out of it, and no later run finds them again."""
    delivered = {name for each in job.graph.computations.values() if each.is_output for name in each.origins}
    inputs = [name for name in job.graph.batch.inputs if name in delivered and job.replaces(name)]
    if not inputs or not replaces_rows(node.target.mode):
        return
    dataset = node.target.dataset
    with closing(target.open()) as connection:
        stamp = connection.last_write(dataset, job.order.configuration_id, node.output)
        is_due = not already_written(stamp, stamp_of(job, node), dataset)
        if is_due and connection.has_rows(dataset, node.target.properties):
            raise BadData(
                f"{quoted(dataset)} has rejected rows that may exist nowhere else, since an output replaces "
                f'the input {quoted(inputs[0])}; to keep them, set "mode: append" on "rejected" '
                "(run-local: give --rejected a new file), or else delete them yourself"
            )


def unchanged_check(job: Job, node: Delivery) -> Callable[[], None] | None:
    """The write's `require_unchanged`."""
    inputs = job.replaced.get(node.name)
    return partial(rereading.require_unchanged, job.graph, job.checkpoints, inputs) if inputs else None


def _check(job: Job, node: Delivery, target: Entry, counts: Mapping[str, NodeRecord]) -> str | None:
    from tidegate.runs import rejected_rows

    dataset, properties = node.target.dataset, node.target.properties
    with job.checkpoints.in_use(), closing(target.open()) as connection:
        if node.of_rejected:
            rejected_rows.unite(job.checkpoints, job.graph, job.order.id, _rows(job, node))
        elif objection := guards.objection(
            job.graph,
            node,
            counts,
            replaces_rows=replaces_rows(node.target.mode) and connection.has_rows(dataset, properties),
            rejected_by_input=lambda: rejected_rows.count_by_input(job.checkpoints, job.graph),
            causes_of=lambda each: rejected_rows.causes_of(job.checkpoints, job.graph, each),
        ):
            return objection
        connection.check_write(dataset, _write(job, node))
    return None


def write(job: Job, node: Delivery, target: Entry) -> None:
    """After `check`. It asks before it commits."""
    if job.graph.batch.warehouse:
        from tidegate.runs import in_warehouse

        in_warehouse.write(job, node, target)
        return
    with job.checkpoints.in_use(), closing(target.open()) as connection:
        leftovers.write(job.checkpoints, node.target, connection, _write(job, node))


def intact(checkpoints: Checkpoints, seals: Mapping[str, Seal], warehouse: Entry | None) -> set[str]:
    nodes = checkpoints.intact(seals)
    if warehouse:
        from tidegate.runs import in_warehouse

        return in_warehouse.intact(warehouse, checkpoints, nodes)
    return nodes


def identity(entry: Entry, dataset: str) -> Hashable:
    with closing(entry.open()) as connection:
        return connection.identity(dataset)


def last_write(target: Entry, dataset: str, configuration: str, output: str) -> Stamp | None:
    with closing(target.open()) as connection:
        return connection.last_write(dataset, configuration, output)


def _rows(job: Job, node: Delivery) -> Path:
    return job.checkpoints.file(node.name if node.of_rejected else node.reads[0], "output")


def stamp_of(job: Job, node: Delivery) -> Stamp:
    return Stamp(job.order.configuration_id, node.output, job.order.id, job.order.created)


def _write(job: Job, node: Delivery) -> Write:
    return Write(
        _rows(job, node),
        node.target.mode,
        stamp_of(job, node),
        node.target.properties,
        before_commit=lambda: ask("commit"),
        can_take_rows=job.graph.deliveries_of(node.reads[0]) == {node.name},
        require_unchanged=unchanged_check(job, node),
    )
