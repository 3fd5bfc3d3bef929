"""The interface of an engine.

An `EngineKind` is what a package registers. It imports neither Polars nor a driver, so a site's own process
can ask it what the engine cannot do. In a run's worker it opens an `Engine`, which handles the rows.
"""

# ruff: noqa: B027 - an engine that leaves nothing in its connection needs only the empty defaults.

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from tidegate.connections.arrow_types import type_name
from tidegate.connections.base import Connection, Read, Stamp, Write
from tidegate.connections.catalog import Catalog, Entry
from tidegate.connections.upsert import Changes, Upsert
from tidegate.engines.accounting import Counts
from tidegate.engines.batch.causes import Cause
from tidegate.engines.batch.checkpoints import Checkpoints, Seal
from tidegate.engines.batch.graph import Computation, Delivery, Graph
from tidegate.engines.program import Program
from tidegate.plan.model import Plan
from tidegate.plan.service import Binding
from tidegate.schema.errors import BadData
from tidegate.schema.names import fold
from tidegate.spec.batch import DEFAULT_MAX_DELETED
from tidegate.spec.dataset import Dataset, replaces_rows
from tidegate.spec.service import Service

ONLY_COPY = " [its source is replaced]"
"""Ends the reason of a rejected row that leaves its input, since an output replaces that input."""


@dataclass(frozen=True)
class Job:
    """Describes a run to its engine."""

    run: str
    configuration_id: str
    created: datetime
    graph: Graph
    checkpoints: Checkpoints
    connection: Entry | None = None
    """The connection that computes, or None for the site's own engine."""
    replaced: dict[str, dict[str, Entry]] = field(default_factory=dict)
    """For each write that replaces inputs, those inputs with their connections."""
    incomplete: frozenset[str] = frozenset()
    """The writes whose rows are not a full snapshot, since rows were rejected on the way to them."""
    progress_targets: dict[str, Entry] = field(default_factory=dict)
    """The connection of each output, and of the rejected rows, if its kind can store progress."""

    def replaces(self, input_: str | None) -> bool:
        return any(input_ in inputs for inputs in self.replaced.values())

    @property
    def consumed_inputs(self) -> set[str]:
        """The inputs that a write replaces, apart from those in which steps only look things up. An
        upsert consumes none, since it leaves a rejected row in its table."""
        writes = (name for name in self.replaced if replaces_rows(self.graph.deliveries[name].target.mode))
        return {input_ for name in writes for input_ in self.replaced[name]} & self.graph.delivered_inputs

    def reason_suffix(self, node: Computation) -> str:
        """Returns what follows the reason of each row that the node rejects."""
        return ONLY_COPY if node.origins & self.consumed_inputs else ""

    def stamp(self, node: Delivery) -> Stamp:
        return Stamp(self.configuration_id, node.output, self.run, self.created)

    def upsert(self, node: Delivery) -> Upsert | None:
        """Returns the settings of the write if it is an upsert. A rejected row is not absent from its source,
        so an incomplete write spares its key. Unless `check` has found all those keys, it deletes nothing."""
        target = None if node.is_report else self.graph.batch.outputs[node.output]
        if target is None or target.key is None:
            return None
        upsert = Upsert(tuple(target.key), target.newest_by, False, target.max_deleted or DEFAULT_MAX_DELETED)
        if node.name not in self.incomplete:
            return replace(upsert, deletes_absent=target.deletes_absent)
        spared = self.checkpoints.file(node.name, "spared")
        return replace(upsert, deletes_absent=True, spared=spared) if spared.exists() else upsert


class Commit(NamedTuple):
    """Holds the runner's functions that a write calls as `Write` describes."""

    before_commit: Callable[[], None]
    require_unchanged: Callable[[], None] | None
    on_counted: Callable[[Changes], None]


class Findings(NamedTuple):
    """Answers the guards' questions about a write. Each may cost a query, so it is asked only if needed."""

    target_has_rows: Callable[[], bool]
    rejected_by_input: Callable[[], Mapping[frozenset[str], int]]
    """Counts each input's rejected rows once, in however many branches they were rejected. A row that was
    made of several has no number, and counts under all the inputs of its node."""
    causes_of: Callable[[Computation], Sequence[Cause]]


Guards = Callable[[Findings], str | None]
"""Returns why a write must not happen, or None."""


class Engine(ABC):
    """Does a run's work on rows, in a worker. The runner computes every node, checks every write, and then
    writes. Any call may be in another worker, so only checkpoints last from one call to the next."""

    def __init__(self, job: Job) -> None:
        self.job, self.graph, self.checkpoints = job, job.graph, job.checkpoints

    @abstractmethod
    def compute(
        self, node: Computation, source: Entry | None, on_rows: Callable[[int], None], *, sealed: bool
    ) -> tuple[Counts, Seal]:
        """Computes the node into its checkpoints. `source` is its input's connection, and `on_rows` may be
        told how many rows have been read. Unless `sealed`, the checkpoints need not outlast a crash."""

    @abstractmethod
    def findings(self) -> AbstractContextManager[Findings]:
        """Answers questions about the computed nodes. There is no target here, so none has rows."""

    @abstractmethod
    def check(self, node: Delivery, target: Entry, commit: Commit, guards: Guards) -> str | None:
        """Returns what the guards have against the write. Raises if the target cannot take the rows."""

    @abstractmethod
    def write(self, node: Delivery, target: Entry, commit: Commit) -> None:
        """Writes an output, the rejected rows or the warnings, with the run's stamp. It follows `check`."""

    @abstractmethod
    def digest(self, input_: str, source: Entry) -> str:
        """Reads an input again, and returns the digest that `compute` would keep of it now."""

    def has_reason_ending(self, rejected: Delivery, target: Entry, ending: str) -> bool:
        """Tells whether the dataset of rejected rows already has a row whose `_reason` ends in this way."""
        request = Read(rejected.target.dataset, rejected.target.properties, only="_reason")
        # A dataset that cannot be read is not one that a run has written.
        with closing(target.open()) as connection, suppress(BadData), connection.read(request) as source:
            if "_reason" in (names := [*map(fold, source.schema.names)]):
                columns = (batch.column(names.index("_reason")) for batch in source.batches)
                return any(str(reason).endswith(ending) for each in columns for reason in _distinct(each))
        return False

    def intact(self, seals: Mapping[str, Seal]) -> set[str]:
        """Returns the nodes whose checkpoints a resume can still use."""
        return self.checkpoints.intact(seals)


def _distinct(cells: Any) -> list[object]:
    """Lists the values of an Arrow array. Texts are listed once each, since many rows share a reason."""
    values: list[object] = (cells.unique() if type_name(cells.type) == "text" else cells).to_pylist()
    return values


class BoundService(NamedTuple):
    """Describes a service to its engine."""

    plan: Plan
    binding: Binding
    service: Service
    catalog: Catalog
    replan: Callable[[], Plan] | None
    """Makes the plan anew in another Python, if it has plug-ins."""
    seconds_left: Callable[[], float]
    """Tells how long the caller of this thread's call will still wait."""


class EngineKind(ABC):
    """Describes an engine. Its entry point has the name of the kind of connection in which it computes."""

    title: str
    runs_python = True
    """Whether it can run plug-ins."""

    @abstractmethod
    def open(self, job: Job) -> Engine: ...

    @abstractmethod
    def program(self, bound: BoundService) -> Program:
        """Returns what answers the service's calls."""

    def within(self, connection: Entry) -> "EngineKind":
        """Returns the engine as this connection has it, which may be able to do less."""
        return self

    def refusals(self, plan: Plan, nodes: Iterable[str]) -> list[str]:
        """Returns a sentence for each step of these nodes that the engine cannot run."""
        return []

    def require_target(self, connection: Entry, dataset: str) -> None:
        """Raises `Invalid` for a name that no output can have in its connection. It connects to nothing."""

    def receive(self, checkpoints: Checkpoints, target: Dataset, connection: Connection, rows: Write) -> None:
        """Writes rows that the site's own engine has computed into one of this engine's connections."""
        connection.write(target.dataset, rows)

    def end_session(self, connection: Entry, note: Path) -> None:
        """Stops the session in a `SessionNote` that the engine has left, and drops what it was writing."""

    def drop_checkpoints(self, connection: Entry, run: str) -> None:
        """Drops what a run keeps in the connection that `Checkpoints.engine_note` names."""
