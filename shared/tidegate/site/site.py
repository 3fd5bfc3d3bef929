"""One instance of a site. The gateway's `cloud` and an agent are both this class."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import msgspec

from tidegate.connections.catalog import Catalog
from tidegate.disk import write_private
from tidegate.schema.errors import Invalid, Problem
from tidegate.site.checks import problems_of
from tidegate.site.messages import ConnectionSummary, Deployment, News, Proposal, Signature, SiteState, Trust
from tidegate.site.services import Services

log = logging.getLogger(__name__)

STATE_FILE = "state.json"
_LOOK_EVERY_SECONDS = 0.5


class Site:
    """Implements `SiteLink`. It keeps the gateway's last word on disk, and serves from that when alone."""

    def __init__(self, home: Path) -> None:
        self._state_file = home / STATE_FILE
        self._state = SiteState()
        self._catalog = Catalog(home)
        self._services = Services(home, self._catalog)
        self._saving, self._reconciling = asyncio.Lock(), asyncio.Lock()
        self._connections: list[ConnectionSummary] = []
        self._catalog_fault = ""
        self._cursor = 1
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
            yield
        finally:
            upkeep.cancel()
            self._services.close()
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

    async def news(self, cursor: int) -> News:
        while cursor == self._cursor:
            await self._changed.wait()
        return News(self._cursor, self._connections)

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
