"""The workers of one run."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tidegate.schema.errors import Failed
from tidegate.workers.process import Worker

_MOST = 3
_PATIENCE_SECONDS = 2


class RunWorkers:
    """Quick jobs take turns on one worker, since that is faster than starting another. When a job is slow,
    the next one gets a worker of its own."""

    def __init__(self, first: Worker | None = None, *, background: bool = False) -> None:
        self._background = background
        self._turns, self._size = asyncio.Semaphore(1), 1
        self._idle = [first] if first else []

    @asynccontextmanager
    async def worker(self) -> AsyncIterator[Worker]:
        async with self._turns:
            while self._idle and not self._idle[-1].alive:
                self._idle.pop().kill()
            worker = self._idle.pop() if self._idle else self._new()
            growth = asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, self._grow)
            try:
                yield worker
            finally:
                growth.cancel()
                self._idle.append(worker)
                if not worker.alive:
                    await worker.close()

    def _new(self) -> Worker:
        try:
            return Worker(background=self._background)
        except OSError as error:
            raise Failed(f"cannot start a worker process: {error.strerror}") from None

    def _grow(self) -> None:
        if self._size < _MOST:
            self._size += 1
            self._turns.release()

    async def close(self) -> None:
        """Stops the workers. Call it when no job is under way."""
        while self._idle:
            await self._idle.pop().close()
