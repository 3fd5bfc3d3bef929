"""The gateway's parts, and how it attends to an instance of a site."""

import asyncio
import hashlib
import logging
from dataclasses import dataclass

import msgspec

from tidegate.protocol.messages import News, Registration
from tidegate.schema.errors import Unavailable
from tidegate.spec.run_configuration import CLOUD
from tidegate_gateway.auth.authority import Authority
from tidegate_gateway.auth.issuer import Issuer
from tidegate_gateway.batches.dispatcher import Dispatcher
from tidegate_gateway.registry import settings_tables
from tidegate_gateway.registry.deployer import Deployer
from tidegate_gateway.registry.validation import Validator
from tidegate_gateway.router import AttachedInstance, Router
from tidegate_gateway.store import agents, connections, runs
from tidegate_gateway.store.database import Database

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Addresses:
    url: str
    tunnel: str
    trusted: str
    """Certificates, in PEM, that verify `url`."""


class Gateway:
    def __init__(self, database: Database, authority: Authority, addresses: Addresses, replica: str) -> None:
        self.database, self.authority, self.addresses = database, authority, addresses
        self.router = Router(database, replica)
        self.validator = Validator(database, self.router)
        self.deployer = Deployer(database, self.router, self.validator)
        self.dispatcher = Dispatcher(database, self.router, self.validator)

    @property
    def issuer(self) -> Issuer:
        return self.router.issuer

    async def attend(self, instance: AttachedInstance) -> None:
        """Routes to the instance and stores its news, until cancelled. Calls do not wait for the store."""
        with self.router.attach(instance):
            if instance.following:
                await asyncio.shield(instance.following)
            known: News | None = None
            while True:
                try:
                    news = await instance.link.news(known.cursor if known else 0)
                    instance.tables = {offer.identifier for offer in news.tables}
                    if news.runs:
                        await self.database.write(runs.take_reports, instance.id, news.runs)
                    await self._store_changes(instance, known, news)
                    known = news
                except Unavailable:
                    await asyncio.sleep(1)
                except Exception:
                    if instance.site != CLOUD:
                        raise  # Its stream ends, and it dials again.
                    log.exception("the news of cloud cannot be stored")
                    await asyncio.sleep(1)

    async def _store_changes(self, instance: AttachedInstance, known: News | None, news: News) -> None:
        """Of its tables, connections and plug-ins. An instance that merely connects again has its run
        configurations left alone: hundreds may do so at once."""
        is_reloaded = known is None or news.loads != known.loads
        has_other_connections = known is None or news.connections != known.connections
        if instance.site != CLOUD and (is_reloaded or (known and news.tables != known.tables)):
            await self._register(instance, news, is_first=known is None)
        if not is_reloaded and not has_other_connections:
            return
        stock = msgspec.json.encode([instance.process, news.loads, news.connections])
        digest = hashlib.sha256(stock).hexdigest()
        if await self.database.write(agents.seen, instance.id, instance.url) == digest:
            await self.validator.revalidate_unchecked(instance.site)
            return
        await self.database.write(connections.report, instance.site, news.connections)
        await self.validator.revalidate_all(site=instance.site)
        if is_reloaded:
            await self.validator.learn_steps(instance.site)
        await self.database.write(agents.heard, instance.id, digest)

    async def _register(self, instance: AttachedInstance, news: News, *, is_first: bool) -> None:
        offers = {offer.identifier: offer for offer in news.tables}
        refused = await self.database.write(settings_tables.register, instance.site, instance.id, offers)
        for identifier, reason in refused.items():
            log.warning("the table %r of the agent %s is disabled: %s", identifier, instance.site, reason)
        if is_first:  # Hundreds may be connecting, and nobody waits for the other replicas.
            await self.router.refresh()
            await self.router.followed(instance.site)
        else:
            await self.router.publish(instance.site)
        await instance.link.registered(Registration(news.loads, refused))
