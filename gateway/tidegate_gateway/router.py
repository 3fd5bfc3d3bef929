"""The instances that are in touch with this gateway, what each should serve, and calls to them."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from tidegate.schema.errors import NotFound, TidegateError, Unavailable
from tidegate.schema.names import quoted
from tidegate.site.messages import Deployment, SiteLink, SiteState, TableOffer, Trust
from tidegate.spec.run_configuration import CLOUD
from tidegate_gateway.store import state
from tidegate_gateway.store.database import Database

log = logging.getLogger(__name__)

_FOLLOW_SECONDS = 10


@dataclass(eq=False)
class Attached:
    """One instance of a site."""

    site: str
    id: str
    link: SiteLink
    url: str | None = None
    dismissed: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when its stream should end: it is revoked, has connected again, or does not follow."""
    calls: int = 0
    """In progress."""
    runs: int = 0
    """Given to it so far."""
    tables: dict[str, TableOffer] | None = None
    """Those of its settings files, by identifier, once it has said."""
    told: SiteState | None = None
    following: asyncio.Task[None] | None = None


class Router:
    """The gateway's `Directory`. A call reads nothing but memory."""

    def __init__(self, database: Database, public_keys: dict[str, str]) -> None:
        self.trust = Trust(public_keys)
        self.deployments: dict[str, Deployment] = {}
        self._database = database
        self._snapshot = state.Snapshot(0, 0, frozenset(), frozenset(), [], {})
        self._by_site: dict[str, list[Deployment]] = {}
        self._attached: dict[str, Attached] = {}
        self._online: dict[str, list[Attached]] = {}

    def online(self, site: str) -> list[Attached]:
        return self._online.get(site, [])

    def require_online(self, site: str) -> list[Attached]:
        if instances := self._online.get(site):
            return instances
        raise Unavailable(f"the agent {quoted(site)} is offline")

    def is_enrolled(self, instance: str) -> bool:
        return instance in self._snapshot.instances

    async def call(self, identifier: str, deployment: str, body: bytes, timeout: float) -> bytes:
        if identifier not in self.deployments:
            raise NotFound(f"no service {quoted(identifier)}")
        instances = self.require_online(self.deployments[identifier].site)
        if self.deployments[identifier].is_table:
            holders = [each for each in instances if identifier in (each.tables or ())]
            if not (instances := holders or [each for each in instances if each.tables is None]):
                raise Unavailable(f"no instance that has the table {quoted(identifier)} is online")
        instance = instances[0] if len(instances) == 1 else min(instances, key=lambda each: each.calls)
        instance.calls += 1
        try:
            return await instance.link.call(identifier, deployment, body, timeout)
        finally:
            instance.calls -= 1

    @contextmanager
    def attach(self, instance: Attached) -> Iterator[None]:
        """It gets calls once it has followed its state."""
        if stale := self._attached.get(instance.id):
            stale.dismissed.set()
        self._attached[instance.id] = instance
        self._tell(instance)
        try:
            yield
        finally:
            if self._attached.get(instance.id) is instance:
                del self._attached[instance.id]
            self._online[instance.site] = [
                each for each in self.online(instance.site) if each is not instance
            ]

    async def refresh(self) -> None:
        """Takes up the store's state, and tells each instance whose share of it has changed."""
        snapshot = await self._database.read(state.snapshot)
        if (snapshot.epoch, snapshot.revision) <= (self._snapshot.epoch, self._snapshot.revision):
            return
        self._snapshot = snapshot
        self.trust = Trust(self.trust.public_keys, snapshot.revoked_keys)
        self.deployments = {each.identifier: each for each in snapshot.deployments}
        self._by_site = {}
        for deployment in snapshot.deployments:
            self._by_site.setdefault(deployment.site, []).append(deployment)
        for instance in self._attached.values():
            self._tell(instance)

    async def followed(self, *sites: str) -> None:
        """Waits until these sites have followed what they were told. One that is stuck catches up later."""
        tasks = [each.following for each in self._attached.values() if each.site in sites and each.following]
        if tasks:
            await asyncio.wait(tasks, timeout=_FOLLOW_SECONDS)

    def _tell(self, instance: Attached) -> None:
        if instance.site != CLOUD and not self.is_enrolled(instance.id):
            instance.dismissed.set()
            return
        snapshot, deployments = self._snapshot, self._by_site.get(instance.site, [])
        if instance.told and (instance.told.trust, instance.told.deployments) == (self.trust, deployments):
            return
        pipelines = {each.content: snapshot.pipelines[each.content] for each in deployments}
        instance.told = SiteState(snapshot.epoch, snapshot.revision, self.trust, deployments, pipelines)
        instance.following = asyncio.create_task(self._follow(instance, instance.told))

    async def _follow(self, instance: Attached, told: SiteState) -> None:
        try:
            await instance.link.follow(told)
        except TidegateError as error:
            log.warning("%s did not follow its state: %s", instance.site, error)
            instance.dismissed.set()
        else:
            if self._attached.get(instance.id) is instance and instance not in self.online(instance.site):
                self._online[instance.site] = [*self.online(instance.site), instance]
