"""Workers that are started on demand and reused."""

import asyncio
from collections.abc import Callable

from tidegate.schema.errors import Unavailable
from tidegate.workers.process import Arguments, Result, Worker


class Pool:
    """Work starts in order of arrival. More than `queue` jobs waiting is `Unavailable`."""

    def __init__(self, size: int, queue: int) -> None:
        self._turns = asyncio.Semaphore(size)
        self._room = size + queue
        self._idle: list[Worker] = []
        self._closed = False

    async def run(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        if not self._room:
            raise Unavailable("the site is overloaded: too many calls are waiting for a worker")
        self._room -= 1
        try:
            async with self._turns:
                worker = self._take()
                try:
                    return await worker.run(function, *arguments)
                finally:
                    self._idle.append(worker)
                    if self._closed:
                        self.close()
        finally:
            self._room += 1

    def _take(self) -> Worker:
        while self._idle:
            worker = self._idle.pop()
            if worker.alive:
                return worker
            worker.kill()
        return Worker()

    def close(self) -> None:
        """Work in progress finishes first."""
        self._closed = True
        while self._idle:
            self._idle.pop().kill()
