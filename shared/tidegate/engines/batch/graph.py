"""The nodes of a run: what each does, and which it waits for."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime

from tidegate.engines.failures import ROW_LIMIT
from tidegate.expressions.arguments import Arguments
from tidegate.plan.batch import WARNINGS
from tidegate.plugins.snapshot import Snapshot
from tidegate.schema.names import fold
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
    """Whether another node reads its result."""
    is_output: bool
    plugin_steps: tuple[str, ...] = ()
    """The names of its steps that run a plug-in."""
    repeats_rows: bool = False
    """Whether a join or a union in it can give one row of a source more than once."""
    reads_clock: bool = False


@dataclass(frozen=True)
class Delivery:
    """The write of an output, of the rejected rows, or of the warnings."""

    name: str
    output: str
    reads: tuple[str, ...]
    reruns: int
    target: Target
    inputs: tuple[str, ...] = ()
    """The inputs that an output depends on."""
    is_report: bool = False
    """True for the rejected rows and the warnings, which have one form and come from all nodes."""

    @property
    def of_warnings(self) -> bool:
        return self.is_report and self.output == WARNINGS


@dataclass(frozen=True)
class Graph:
    batch: Batch
    pipeline: Pipeline
    computations: dict[str, Computation]
    """Each comes after those that it reads."""
    deliveries: dict[str, Delivery]
    """The rejected rows and the warnings come first, so that no output stands without them."""
    main_input: str
    """The input at which the first output's `from` chain starts, or a `read: new` one united into it."""
    plugins: Snapshot | None
    arguments: Arguments = field(default_factory=Arguments)
    """The run's parameters and, once it has started, its time."""

    def at(self, started: datetime) -> "Graph":
        """Returns the graph of a run that first started at this time."""
        return replace(self, arguments=replace(self.arguments, now=started))

    @property
    def nodes(self) -> dict[str, Computation | Delivery]:
        return {**self.computations, **self.deliveries}

    def deliveries_of(self, node: str) -> set[str]:
        """Returns the writes that read the node's `output` checkpoint."""
        return {name for name, each in self.deliveries.items() if node in each.reads and not each.is_report}

    def wait_before(self, rerun: int) -> float:
        """Returns the seconds to wait before a rerun. Reruns count from 1."""
        return seconds(self.pipeline.rerun_delay) * (1 << (rerun - 1))

    @property
    def delivered_inputs(self) -> set[str]:
        """The inputs whose rows reach an output, unlike those that a join only looks in."""
        return {name for node in self.computations.values() if node.is_output for name in node.origins}

    @property
    def marks_lacking(self) -> bool:
        """Whether an upsert needs to know which cells are null only because their source lacked them."""
        return any(each.target.mode == "upsert" for each in self.deliveries.values())

    def row_offset(self, node: Computation) -> int | None:
        """Returns the multiple of `ROW_LIMIT` that tells the node's input from the others, once it is added
        to a row's number. Returns None below a union, where the rows have theirs already."""
        if node.input is None and len(node.origins) > 1:
            return None
        return ROW_LIMIT * (1 + sorted(self.batch.inputs).index(node.input or min(node.origins)))

    def input_at(self, offset: int) -> str:
        return sorted(self.batch.inputs)[offset // ROW_LIMIT - 1]

    def outputs_first(self) -> list[Computation]:
        """Returns the computations, with those over delivered inputs before the others."""
        delivered = self.delivered_inputs
        return sorted(self.computations.values(), key=lambda node: not node.origins <= delivered)


def rejected_columns(columns: Iterable[str]) -> dict[str, str]:
    """Unites the columns of rejected rows, and returns each name by its folded form. Nodes that rejected
    nothing give their columns too, in the order of `outputs_first`, so that every run has the same ones."""
    names = {"_run": "_run"}
    for name in columns:
        names.setdefault(fold(name), name)
    return names
