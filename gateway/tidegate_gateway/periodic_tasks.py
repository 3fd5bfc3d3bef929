"""Work that the gateway repeats for as long as it runs."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from tidegate.schema.errors import Unavailable

log = logging.getLogger(__name__)

PeriodicTask = tuple[Callable[[], Awaitable[object]], float]
"""The work, and the seconds between two rounds of it."""


@contextmanager
def repeating(*periodic: PeriodicTask) -> Iterator[None]:
    tasks = [asyncio.create_task(_repeat(*each)) for each in periodic]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()


async def _repeat(work: Callable[[], Awaitable[object]], pause: float) -> None:
    while True:
        try:
            await work()
        except Unavailable:
            pass
        except Exception:
            log.exception("the gateway's upkeep failed")
        await asyncio.sleep(pause)
