"""What the gateway does about runs by itself: schedules, deadlines, notifications and retention."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import timedelta

import httpx

from tidegate.gateway_http import httpx_proxy
from tidegate.network import client_context
from tidegate.schema.errors import Unavailable
from tidegate_gateway.batches.dispatcher import Dispatcher
from tidegate_gateway.store import runs
from tidegate_gateway.store.database import Database

log = logging.getLogger(__name__)

_NOTIFY_TRIES = 10


class _Notifier:
    """Posts each failed or timed-out run at least once, also across a restart."""

    def __init__(self, database: Database, dispatcher: Dispatcher, url: str | None) -> None:
        self._database, self._dispatcher, self._url = database, dispatcher, url
        self._retries: dict[str, tuple[int, float]] = {}

    async def __call__(self) -> None:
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


async def _repeat(work: Callable[[], Awaitable[None]], pause: float) -> None:
    while True:
        try:
            await work()
        except Unavailable:
            pass
        except Exception:
            log.exception("the upkeep of runs failed")
        await asyncio.sleep(pause)


@asynccontextmanager
async def upkeep(
    database: Database, dispatcher: Dispatcher, keep: timedelta, notify: str | None
) -> AsyncIterator[None]:
    async def forget() -> None:
        await database.write(runs.forget_before, time.time() - keep.total_seconds())

    chores = ((dispatcher.tick, 1), (_Notifier(database, dispatcher, notify), 1), (forget, 3600))
    tasks = [asyncio.create_task(_repeat(work, pause)) for work, pause in chores]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
