"""Background tasks, and a signal that wakes them."""

import asyncio
from collections.abc import Coroutine
from typing import Any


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
