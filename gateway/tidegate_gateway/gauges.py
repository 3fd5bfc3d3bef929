"""The metrics that only a gateway has."""

import asyncio
from contextlib import suppress

from tidegate.schema.errors import Unavailable
from tidegate.serving.scrape import Gauge
from tidegate_gateway.gateway import Gateway
from tidegate_gateway.store import agents, runs
from tidegate_gateway.store.database import Db

_STORE_SECONDS = 2


def _stored(db: Db) -> tuple[list[str], dict[str, int]]:
    return agents.unrevoked(db), runs.count_by_status(db)


async def gauges(gateway: Gateway) -> list[Gauge]:
    """Those that need the store are left out while it is down, so that the others can still be read."""
    is_reachable = gateway.router.is_current
    found: list[Gauge] = [
        ("database_reachable", "Whether the store answered when last asked.", is_reachable, "")
    ]
    if is_reachable:
        with suppress(Unavailable, TimeoutError):
            names, by_status = await asyncio.wait_for(gateway.database.read(_stored), _STORE_SECONDS)
            online = {name: len(gateway.router.online(name)) for name in names}
            found += [
                ("agents_online", "Agents connected here.", sum(map(bool, online.values())), ""),
                ("agent_instances_online", "Instances connected here.", online, "agent"),
                ("runs", "Runs in the history.", by_status, "status"),
            ]
    return found
