"""One instance of a site. The gateway's `cloud` and an agent are both this class."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import msgspec

from tidegate.connections.catalog import Catalog
from tidegate.disk import write_private
from tidegate.runs.record import RunOrder
from tidegate.runs.runs import Runs
from tidegate.schema.errors import Invalid, Problem
from tidegate.site.checks import problems_of
from tidegate.site.datasets import describe
from tidegate.site.messages import (
    ConnectionSummary,
    DatasetQuery,
    DatasetSummary,
    Deployment,
    News,
    Proposal,
    Signature,
    SiteState,
    Trust,
)
from tidegate.site.services import Services
from tidegate.workers.pool import Pool

log = logging.getLogger(__name__)

STATE_FILE = "state.json"
_LOOK_EVERY_SECONDS = 0.5


class Site:
    """Implements `SiteLink`. It keeps the gateway's last word on disk, and serves from that when alone."""

    def __init__(self, home: Path, runs_at_once: int = 2) -> None:
        self._home = home
        self._state_file = home / STATE_FILE
        self._state = SiteState()
        self._catalog = Catalog(home)
        self._workers = Pool(size=max(2, os.cpu_count() or 1), queue=64)
        self._services = Services(home, self._catalog, self._workers)
        self._runs = Runs(home, self._catalog, self._announce, at_once=runs_at_once)
        self._saving, self._reconciling = asyncio.Lock(), asyncio.Lock()
        self._connections: list[ConnectionSummary] = []
        self._catalog_fault = ""
        self._cursor = 1
        self._last_news: News | None = None
        self._changed = asyncio.Event()
        self.call = self._services.call

    @property
    def trust(self) -> Trust:
        return self._state.trust

    @property
    def deployments(self) -> dict[str, Deployment]:
        return self._services.deployments

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        if self._state_file.exists():
            try:
                self._state = msgspec.json.decode(self._state_file.read_bytes(), type=SiteState)
            except msgspec.DecodeError as error:
                log.error("%s is damaged (%s); waiting for the gateway to replace it", STATE_FILE, error)
        self._look_at_connections()
        await self._reconcile()
        upkeep = asyncio.create_task(self._keep_up())
        try:
            async with self._runs.running():
                yield
        finally:
            upkeep.cancel()
            self._services.close()
            self._workers.close()
            self._catalog.close()

    async def follow(self, state: SiteState) -> None:
        if (state.epoch, state.revision) < (self._state.epoch, self._state.revision):
            return
        # A revocation holds from here on, however long the rest takes.
        self._state = state
        try:
            async with self._saving:
                await asyncio.to_thread(write_private, self._state_file, msgspec.json.encode(self._state))
        except OSError as error:
            log.error("%s cannot be saved, so a restart would serve older state: %s", STATE_FILE, error)
        await self._reconcile()

    async def disown(self) -> None:
        """Serves nothing and accepts no token, also after a restart."""
        await self.follow(SiteState(self._state.epoch, self._state.revision))

    async def check(self, proposal: Proposal) -> list[Problem]:
        return await asyncio.to_thread(problems_of, proposal, self._catalog)

    async def prepare(self, proposal: Proposal) -> Signature:
        return await self._services.prepare(proposal)

    async def start_run(self, order: RunOrder) -> None:
        await self._runs.start(order)

    async def cancel_run(self, run: str) -> bool:
        return await self._runs.cancel(run)

    async def datasets(self, query: DatasetQuery) -> list[DatasetSummary]:
        return await self._workers.run(describe, self._home, query)

    async def news(self, cursor: int) -> News:
        if self._last_news and self._last_news.cursor == cursor:
            self._runs.reported(self._last_news.runs)
        while cursor == self._cursor:
            await self._changed.wait()
        self._last_news = News(self._cursor, self._connections, self._runs.unreported())
        return self._last_news

    def _announce(self) -> None:
        self._cursor += 1
        self._changed.set()
        self._changed = asyncio.Event()

    async def _reconcile(self) -> None:
        async with self._reconciling:
            await self._services.reconcile(self._state)

    async def _keep_up(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY_SECONDS)
            try:
                self._look_at_connections()
                await self._reconcile()
            except Exception:
                log.exception("the site's upkeep failed")

    def _look_at_connections(self) -> None:
        try:
            entries, self._catalog_fault = self._catalog.entries(), ""
        except Invalid as error:
            if str(error) != self._catalog_fault:
                log.error("%s", error)
            entries, self._catalog_fault = {}, str(error)
        found = [ConnectionSummary(name, entry.kind(), list(entry.allow)) for name, entry in entries.items()]
        if found != self._connections:
            self._connections = found
            self._announce()
