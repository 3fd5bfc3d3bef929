"""What the gateway and a site say to each other, in process or over the tunnel."""

from typing import Any, Protocol

from msgspec import Struct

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


class Trust(Struct, frozen=True):
    """All that it takes to check a token without asking the gateway."""

    public_keys: dict[str, str] = {}
    revoked: frozenset[str] = frozenset()
    """API keys whose tokens may not have expired yet."""


class SiteState(Struct, frozen=True):
    """The whole of what a site should serve. A site ignores state older than its own."""

    epoch: int = 0
    revision: int = 0
    trust: Trust = Trust()
    deployments: list[Deployment] = []
    pipelines: dict[str, Json] = {}
    """By digest."""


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


class News(Struct, frozen=True):
    cursor: int
    connections: list[ConnectionSummary]
    runs: list[RunRecord]
    """Those that have changed. Asking for the next news acknowledges them."""


class DatasetQuery(Struct, frozen=True):
    connection: str
    dataset: str | None = None
    """With none, the connection's datasets are listed without their columns."""
    properties: Json = {}


class DatasetSummary(Struct, frozen=True):
    name: str
    columns: dict[str, str] | None = None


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

    async def datasets(self, query: DatasetQuery) -> list[DatasetSummary]: ...

    async def news(self, cursor: int) -> News:
        """Waits until something has changed since `cursor`. The first cursor is 0."""
