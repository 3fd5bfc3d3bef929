"""Shares a pool's workers and its queue among callers, so that a slow one starves no other."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager

from tidegate.schema.errors import Unavailable

SPARE = 2
"""Turns beyond the size, for keys that hold none: a turn cannot be taken back from a slow one."""


class Turns:
    """A key that is alone has all `size` turns and the whole queue. A free turn goes to the key that holds
    the fewest, and a full queue refuses the latest job of the key that has the most waiting."""

    def __init__(self, size: int, queue: int) -> None:
        self._size, self._queue = size, queue
        self._held = Counter[Hashable]()
        self._lines: dict[Hashable, deque[asyncio.Future[bool]]] = {}
        """Holds no empty queue. The key that was served last comes last."""

    @asynccontextmanager
    async def turn(self, key: Hashable) -> AsyncIterator[None]:
        granted: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._lines.setdefault(key, deque()).append(granted)
        self._grant()
        self._refuse_excess(key)
        try:
            if not await asyncio.shield(granted):
                raise Unavailable("the site is overloaded: too many calls are waiting for a worker")
            yield
        finally:
            if not granted.done():
                self._leave(key, granted)
            elif granted.result():
                self._held -= Counter([key])
                self._grant()

    def _grant(self) -> None:
        while self._lines:
            key = min(self._lines, key=self._held.__getitem__)
            if self._held.total() >= self._size + (0 if self._held[key] else SPARE):
                return
            self._held[key] += 1
            line = self._lines.pop(key)
            line.popleft().set_result(True)
            if line:
                self._lines[key] = line

    def _refuse_excess(self, newcomer: Hashable) -> None:
        if sum(map(len, self._lines.values())) > self._queue:
            key = max(self._lines, key=lambda key: (len(self._lines[key]), key == newcomer))
            latest = self._lines[key][-1]
            self._leave(key, latest)
            latest.set_result(False)

    def _leave(self, key: Hashable, granted: asyncio.Future[bool]) -> None:
        self._lines[key].remove(granted)
        if not self._lines[key]:
            del self._lines[key]
