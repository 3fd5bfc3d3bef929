"""Background tasks, a signal that wakes them, and a time limit for a wait."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from tidegate.schema.errors import TimedOut


class Tasks(set[asyncio.Task[None]]):
    """Holds each task until it ends, which the event loop does not."""

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self.add(task)
        task.add_done_callback(self.discard)
        return task


class Signal:
    """Wakes the tasks that are waiting when it is sent. Unlike an event, it does not stay set."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def send(self) -> None:
        self._event.set()
        self._event = asyncio.Event()

    def wait(self) -> Coroutine[Any, Any, object]:
        """The wait counts from this call, even if it is awaited later."""
        return self._event.wait()


@asynccontextmanager
async def within(seconds: float, late: str) -> AsyncIterator[None]:
    """Raises `TimedOut` if the block takes longer. `late` says what did not happen."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise TimedOut(f"{late} within {seconds} s") from None
