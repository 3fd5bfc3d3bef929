"""The gateway's parts, and how it attends to an instance of a site."""

import asyncio
import logging
from dataclasses import dataclass

from tidegate.schema.errors import Unavailable
from tidegate.site.messages import News, Registration
from tidegate.spec.run_configuration import CLOUD
from tidegate_gateway.auth.authority import Authority
from tidegate_gateway.auth.issuer import Issuer
from tidegate_gateway.batches.dispatcher import Dispatcher
from tidegate_gateway.registry import tables
from tidegate_gateway.registry.deployer import Deployer
from tidegate_gateway.registry.verdicts import Verdicts
from tidegate_gateway.router import Attached, Router
from tidegate_gateway.store import connections, runs
from tidegate_gateway.store.database import Database

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Addresses:
    url: str
    tunnel: str
    trusted: str
    """Certificates, in PEM, that verify `url`."""


class Gateway:
    def __init__(
        self, database: Database, authority: Authority, issuer: Issuer, addresses: Addresses
    ) -> None:
        self.database, self.authority, self.issuer, self.addresses = database, authority, issuer, addresses
        self.router = Router(database, issuer.public_keys)
        self.verdicts = Verdicts(database, self.router)
        self.deployer = Deployer(database, self.router, self.verdicts)
        self.dispatcher = Dispatcher(database, self.router, self.verdicts)
        self._registering = asyncio.Lock()

    async def attend(self, instance: Attached) -> None:
        """Routes to the instance and stores its news, until cancelled."""
        with self.router.attach(instance):
            if instance.following:
                await asyncio.shield(instance.following)
            known = News(0, [], [], loads=-1)
            while True:
                try:
                    news = await instance.link.news(known.cursor)
                    if news.runs:
                        await self.database.write(runs.take_reports, instance.id, news.runs)
                    is_reloaded = news.loads != known.loads
                    if instance.site != CLOUD and (is_reloaded or news.tables != known.tables):
                        await self._register(instance, news)
                    if is_reloaded or news.connections != known.connections:
                        await self.database.write(connections.report, instance.site, news.connections)
                        await self.verdicts.renew_all(site=instance.site)
                    if is_reloaded:
                        await self.verdicts.learn_steps(instance.site)
                    known = news
                except Unavailable:
                    await asyncio.sleep(1)

    async def _register(self, instance: Attached, news: News) -> None:
        """An agent has the tables of all its instances, and where they differ, those of the last to speak."""
        instance.tables = {offer.identifier: offer for offer in news.tables}
        async with self._registering:
            every = [*self.router.online(instance.site), instance]
            offers = {name: offer for each in every for name, offer in (each.tables or {}).items()}
            refused = await self.database.write(tables.register, instance.site, offers)
        for identifier, reason in refused.items():
            log.warning("the table %r of the agent %s is disabled: %s", identifier, instance.site, reason)
        await self.router.refresh()
        await self.router.followed(instance.site)
        own = {name: reason for name, reason in refused.items() if name in instance.tables}
        await instance.link.registered(Registration(news.loads, own))
