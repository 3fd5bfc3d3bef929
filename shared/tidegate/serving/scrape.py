"""Which metrics a token is shown."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from itertools import chain

from tidegate.protocol import requests
from tidegate.protocol.call_counts import CallCounts
from tidegate.protocol.requests import SiteLink
from tidegate.serving.asgi import Response
from tidegate.serving.protocol import Serving
from tidegate.serving.tokens import Grant

Gauge = tuple[str, str, float | Mapping[str, float], str]
"""A name, its meaning, a value or one for each value of a label, and that label."""
Gauges = Callable[[], Awaitable[Iterable[Gauge]]]


class Scrape:
    """`site` is the one in this process. `gauges` are those that only a gateway or only an agent has."""

    def __init__(self, site: SiteLink | None = None, gauges: Gauges | None = None) -> None:
        self._site, self._gauges = site, gauges
        self._turn = asyncio.Lock()

    async def page(
        self, grant: Grant, services: list[str], counts: Mapping[str, CallCounts], serving: Serving, held: int
    ) -> Response:
        """A token that is limited to some services sees nothing else."""
        from tidegate.serving import metrics  # A server that nobody scrapes need not load the library.

        async with self._turn:
            shown = [name for name in ("", *services) if grant.covers(name)]
            taken = {name: counts[name] for name in shown if name in counts}
            parts = [metrics.of_calls("", "made at this address", taken)]
            if self._site:
                at_site = {name: await self._site.ask(requests.CALL_COUNTS, name) for name in shown}
                called = {name: each for name, each in at_site.items() if each.by_status or each.in_flight}
                parts.append(metrics.of_calls("site_", "run by this instance", called))
            if grant.services is None:
                parts.append(metrics.of_server(serving.refusals, len(serving.connections), held))
                parts.append(metrics.gauge(*each) for each in (await self._gauges() if self._gauges else ()))
            return await asyncio.to_thread(metrics.page, chain(*parts))
