"""The services that a site is serving, and how it switches between their versions."""

import asyncio
import logging
import time
from pathlib import Path

from tidegate.connections.catalog import Catalog
from tidegate.schema.errors import Failed, NotFound, TidegateError
from tidegate.schema.names import quoted
from tidegate.site.messages import Deployment, Proposal, Signature, SiteState
from tidegate.site.service import START_SECONDS, StartedService
from tidegate.workers.pool import Pool

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 30
_RETRY_SECONDS = 10


class Services:
    """A switch starts the new version, swaps, and lets the old one drain.

    Through the gateway a call names its deployment, and a prepared or draining one answers too. So it does
    not matter whether the gateway or the site hears of a switch first.
    """

    def __init__(self, home: Path, catalog: Catalog, workers: Pool) -> None:
        self.deployments: dict[str, Deployment] = {}
        self._home, self._catalog = home, catalog
        self._workers = workers
        self._started: dict[str, StartedService] = {}
        self._kept_until: dict[str, float] = {}
        self._failures: dict[str, tuple[float, str]] = {}

    def start(self, proposal: Proposal) -> StartedService:
        return StartedService(proposal, self._home, self._catalog, self._workers)

    async def prepare(self, proposal: Proposal) -> Signature:
        await self._start(proposal, warm=True)
        return self._started[proposal.id].signature

    async def _start(self, proposal: Proposal, *, warm: bool) -> None:
        service = await asyncio.to_thread(self.start, proposal)
        try:
            if warm:
                await service.warm()
        except BaseException:
            service.close()
            raise
        self._started[proposal.id] = service
        self._kept_until[proposal.id] = time.monotonic() + START_SECONDS + _DRAIN_SECONDS

    async def call(self, identifier: str, deployment: str, body: bytes, timeout: float) -> bytes:
        service = self._started.get(deployment)
        if service is None:
            current = self.deployments.get(identifier)
            if current is None:
                raise NotFound(f"no service {quoted(identifier)}")
            service = self._started.get(current.id)
            if service is None:
                raise Failed(f"the service cannot start: {self._failures[current.id][1]}")
        return await service.call(body, timeout)

    async def reconcile(self, state: SiteState) -> None:
        """Called again and again, it retries what failed to start and drops what has drained."""
        wanted = {deployment.identifier: deployment for deployment in state.deployments}
        self.deployments = {name: each for name, each in self.deployments.items() if name in wanted}
        for identifier, deployment in wanted.items():
            current = self.deployments.get(identifier)
            has_fallback = current is not None and current.id in self._started
            retry_at, _ = self._failures.get(deployment.id, (0, ""))
            if deployment.id not in self._started and retry_at <= time.monotonic():
                proposal = Proposal(deployment.id, deployment.service, state.pipelines[deployment.digest])
                try:
                    # With nothing to fall back on, a data source that is down fails calls and not the start.
                    await self._start(proposal, warm=has_fallback)
                except TidegateError as error:
                    log.error("version %d of %s cannot start: %s", deployment.version, identifier, error)
                    self._failures[deployment.id] = time.monotonic() + _RETRY_SECONDS, str(error)
            if deployment.id in self._started or not has_fallback:
                self.deployments[identifier] = deployment
        self._drop_unused()

    def _drop_unused(self) -> None:
        now = time.monotonic()
        for deployment in self.deployments.values():
            if deployment.id in self._started:
                self._kept_until[deployment.id] = now + _DRAIN_SECONDS
        for unused in [each for each, until in self._kept_until.items() if until < now]:
            del self._kept_until[unused]
            self._started.pop(unused).close()

    def close(self) -> None:
        for service in self._started.values():
            service.close()
