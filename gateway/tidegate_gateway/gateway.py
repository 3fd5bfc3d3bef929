"""The gateway's parts, and how it attends to an instance of a site."""

import asyncio
from dataclasses import dataclass

from tidegate.schema.errors import Unavailable
from tidegate.site.messages import ConnectionSummary
from tidegate_gateway.auth.authority import Authority
from tidegate_gateway.auth.issuer import Issuer
from tidegate_gateway.batches.dispatcher import Dispatcher
from tidegate_gateway.registry.deployer import Deployer
from tidegate_gateway.registry.verdicts import Verdicts
from tidegate_gateway.router import Attached, Router
from tidegate_gateway.store import connections, runs
from tidegate_gateway.store.database import Database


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

    async def attend(self, instance: Attached) -> None:
        """Routes to the instance and stores its news, until cancelled."""
        with self.router.attach(instance):
            if instance.following:
                await asyncio.shield(instance.following)
            cursor = 0
            known: list[ConnectionSummary] | None = None
            while True:
                try:
                    news = await instance.link.news(cursor)
                    if news.runs:
                        await self.database.write(runs.take_reports, instance.id, news.runs)
                    if news.connections != known:
                        await self.database.write(connections.report, instance.site, news.connections)
                        await self.verdicts.renew_all(site=instance.site)
                    cursor, known = news.cursor, news.connections
                except Unavailable:
                    await asyncio.sleep(1)
