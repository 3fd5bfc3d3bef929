"""What the gateway and a site say to each other, in process or over the tunnel."""

from typing import Any, Literal, Protocol

from msgspec import Struct

from tidegate.profiling.model import Advice, Profile
from tidegate.protocol.call_counts import CallCounts
from tidegate.protocol.previews import Preview, PreviewQuery
from tidegate.runs.record import RunOrder, RunRecord
from tidegate.schema.errors import Problem

Json = dict[str, Any]


class Signature(Struct, frozen=True):
    """A service's columns with their types, as the site resolved them."""

    request: dict[str, str]
    answer: dict[str, str]
    passes_extra: bool


class Deployment(Struct, frozen=True):
    id: str
    """New with each deploy."""
    identifier: str
    site: str
    version: int
    digest: str
    """Of the pipeline's version."""
    service: Json
    timeout: float
    signature: Signature
    is_table: bool = False
    """Of the agent's settings files. It answers with the table as it has loaded it."""
    reference: dict[str, str] = {}
    """The hash of each reference dataset that it was deployed with."""
    is_repeatable: bool = False
    """It has built-in steps only, which change nothing outside, so a lost call may be made again."""

    @property
    def content(self) -> str:
        """Names the version with that data in it."""
        return " ".join([self.digest, *self.reference.values()])


class Trust(Struct, frozen=True):
    """All that it takes to check a token without asking the gateway."""

    public_keys: dict[str, str] = {}
    revoked: frozenset[str] = frozenset()
    """API keys whose tokens may not have expired yet."""


class Replica(Struct, frozen=True):
    """One of the gateway's processes."""

    id: str
    tunnel: str
    """The address that agents dial. Several may share one."""
    is_live: bool


class SiteState(Struct, frozen=True):
    """The whole of what a site should serve. A site ignores state older than its own."""

    epoch: int = 0
    revision: int = 0
    trust: Trust = Trust()
    deployments: list[Deployment] = []
    pipelines: dict[str, Json] = {}
    """By the `content` of a deployment."""
    replicas: list[Replica] = []


class Proposal(Struct, frozen=True):
    """A run configuration with the version of its pipeline."""

    id: str
    configuration: Json
    pipeline: Json


class ConnectionSummary(Struct, frozen=True):
    """All that the registry learns of a connection."""

    name: str
    kind: str
    allow: list[str]


class StepSummary(Struct, frozen=True):
    name: str
    summary: str = ""
    options: Json = {}
    """As JSON Schema."""
    manual: str = ""
    problem: str | None = None
    """Why it cannot be used."""


class TableOffer(Struct, frozen=True):
    """A table of an agent's settings files, as the documents to register. They hold no settings."""

    identifier: str
    pipeline: Json
    service: Json
    signature: Signature | None
    """None while it is starting. The registry then keeps what it has."""


class Registration(Struct, frozen=True):
    """What became of the tables in some news."""

    loads: int
    refused: dict[str, str]
    """The reason, by identifier."""


class News(Struct, frozen=True):
    cursor: int
    connections: list[ConnectionSummary]
    runs: list[RunRecord]
    """Those that have changed. Asking for the next news acknowledges them."""
    tables: list[TableOffer] = []
    loads: int = 0
    """How often the instance has reloaded its plug-ins and settings files."""


class DatasetQuery(Struct, frozen=True):
    connection: str
    dataset: str | None = None
    """With none, the connection's datasets are listed without their columns."""
    properties: Json = {}


class DatasetSummary(Struct, frozen=True):
    name: str
    columns: dict[str, str] | None = None


class Query(Struct, frozen=True):
    name: str
    """What later queries call its rows."""
    sql: str


class EngineTrial(Struct, frozen=True):
    """Asks for one step's examples to be run in a warehouse."""

    connection: str
    step: str


class ExampleResult(Struct, frozen=True):
    step: str
    example: str
    status: Literal["same", "differs", "refused", "failed"]
    details: list[str]


class SiteLink(Protocol):
    """One instance of a site: a `Site` itself, or one at the far end of a tunnel."""

    async def call(self, identifier: str, deployment: str, body: bytes, timeout: float) -> bytes:
        """Answered by that deployment if the site has it, and otherwise by what serves the identifier."""

    async def follow(self, state: SiteState) -> None: ...

    async def check(self, proposal: Proposal) -> list[Problem]: ...

    async def prepare(self, proposal: Proposal) -> Signature:
        """Starts a service and tries its datasets, ready for a state that names it by the proposal's id."""

    async def start_run(self, order: RunOrder) -> None: ...

    async def cancel_run(self, run: str) -> bool:
        """Whether the site knows the run."""

    async def discard_run(self, run: str) -> None:
        """Deletes the checkpoints of a run that can no longer be resumed."""

    async def datasets(self, query: DatasetQuery) -> list[DatasetSummary]: ...

    async def profile(self, query: DatasetQuery) -> Profile:
        """This and `suggest` give out cells, so the connection must allow previews."""

    async def suggest(self, query: DatasetQuery) -> Advice: ...

    async def steps(self) -> list[StepSummary]:
        """The named steps of its plug-ins."""

    async def plugin_modules(self) -> dict[str, list[str]]:
        """Each with the named steps that it seems to define."""

    async def preview(self, query: PreviewQuery) -> Preview: ...

    async def call_counts(self, identifier: str) -> CallCounts: ...

    async def registered(self, registration: Registration) -> None: ...

    async def explain(self, proposal: Proposal) -> list[Query]:
        """Of a valid run configuration on a warehouse's engine."""

    async def try_engine(self, trial: EngineTrial) -> list[ExampleResult]: ...

    async def news(self, cursor: int) -> News:
        """Waits until something has changed since `cursor`. The first cursor is 0."""
