"""The interface of an engine.

An `EngineKind` is what a package registers. It imports neither Polars nor a driver, so a site's own process
can ask it what the engine cannot do. In a run's worker it opens an `Engine`, which handles the rows.
"""

# ruff: noqa: B027 - an engine that leaves nothing in its connection needs only the empty defaults.

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from tidegate.connections.base import Connection, Stamp, Write
from tidegate.connections.catalog import Catalog, Entry
from tidegate.engines.accounting import Counts
from tidegate.engines.batch.causes import Cause
from tidegate.engines.batch.checkpoints import Checkpoints, Seal
from tidegate.engines.batch.graph import Computation, Delivery, Graph
from tidegate.engines.program import Program
from tidegate.plan.model import Plan
from tidegate.plan.service import Binding
from tidegate.spec.dataset import Dataset
from tidegate.spec.service import Service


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

    def replaces(self, input_: str | None) -> bool:
        return any(input_ in inputs for inputs in self.replaced.values())

    def stamp(self, node: Delivery) -> Stamp:
        return Stamp(self.configuration_id, node.output, self.run, self.created)


class Commit(NamedTuple):
    """Holds the runner's two checks, which a write calls as `Write` describes."""

    before_commit: Callable[[], None]
    require_unchanged: Callable[[], None] | None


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
    def check(self, node: Delivery, target: Entry, commit: Commit, guards: Guards) -> str | None:
        """Returns what the guards have against the write. Raises if the target cannot take the rows."""

    @abstractmethod
    def write(self, node: Delivery, target: Entry, commit: Commit) -> None:
        """Writes an output, or the rejected rows of all nodes, with the run's stamp. It follows `check`."""

    @abstractmethod
    def digest(self, input_: str, source: Entry) -> str:
        """Reads an input again, and returns the digest that `compute` would keep of it now."""

    def intact(self, seals: Mapping[str, Seal]) -> set[str]:
        """Returns the nodes whose checkpoints a resume can still use."""
        return self.checkpoints.intact(seals)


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
