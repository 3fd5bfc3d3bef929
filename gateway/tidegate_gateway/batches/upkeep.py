"""What the gateway does about runs by itself: schedules, deadlines, notifications and retention."""

import asyncio
import logging
import time
from datetime import timedelta

import httpx

from tidegate.gateway_http import httpx_proxy
from tidegate.network import client_context
from tidegate_gateway.gateway import Gateway
from tidegate_gateway.periodic_tasks import PeriodicTask
from tidegate_gateway.store import runs

log = logging.getLogger(__name__)

_NOTIFY_TRIES = 10


class _Notifier:
    """Posts each failed or timed-out run at least once, also across a restart. One replica does it."""

    def __init__(self, gateway: Gateway, url: str | None) -> None:
        self._database, self._dispatcher, self._router = gateway.database, gateway.dispatcher, gateway.router
        self._url = url
        self._retries: dict[str, tuple[int, float]] = {}

    async def __call__(self) -> None:
        if any(peer < self._router.replica for peer in self._router.peers):
            return
        for run in await self._database.read(runs.unnotified):
            tries, retry_at = self._retries.get(run.id, (0, 0))
            if retry_at > time.monotonic():
                continue
            if not self._url or await self._post(self._url, run) or tries + 1 == _NOTIFY_TRIES:
                await self._database.write(runs.notified, run)
                self._retries.pop(run.id, None)
            else:
                self._retries[run.id] = tries + 1, time.monotonic() + 2**tries

    async def _post(self, url: str, run: runs.Run) -> bool:
        body = {"event": "run_failed", "run": self._dispatcher.view(run)}
        verify = await asyncio.to_thread(client_context)
        try:
            async with httpx.AsyncClient(
                verify=verify, proxy=httpx_proxy(url), trust_env=False, timeout=10
            ) as client:
                (await client.post(url, json=body)).raise_for_status()
        except httpx.HTTPError as error:
            # The error's own words hold the URL, which is often a secret.
            log.warning("the notification of run %s failed: %s", run.id, type(error).__name__)
            return False
        return True


def periodic_run_tasks(gateway: Gateway, keep: timedelta, notify: str | None) -> list[PeriodicTask]:
    async def forget() -> None:
        await gateway.database.write(runs.forget_before, time.time() - keep.total_seconds())

    return [(gateway.dispatcher.tick, 1), (_Notifier(gateway, notify), 1), (forget, 3600)]
