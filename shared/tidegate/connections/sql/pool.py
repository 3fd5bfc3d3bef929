"""The sessions that a connection keeps open for its lookups."""

import threading
from collections import Counter
from collections.abc import Callable
from typing import Any

from tidegate.connections.caller import Caller
from tidegate.connections.sql.database.session import DatabaseSession, Search
from tidegate.schema.errors import TimedOut
from tidegate.schema.names import fold, quoted

POOL_SIZE = 16
TABLE_SHARE = 8
_LOOK_SECONDS = 0.1


class Pooled:
    def __init__(self, session: DatabaseSession[Any], generation: int) -> None:
        self.session = session
        self.generation = generation
        self.searches: dict[str, tuple[Search, object]] = {}
        """Each lookup's statements, with the shape of the table that they were made for."""


class Pool:
    """The lookups in one table share at most `TABLE_SHARE` sessions. A table that has none gets one even
    when the pool is full, so that tables that are locked or slow hold up no other."""

    def __init__(self, connect: Callable[[], DatabaseSession[Any]]) -> None:
        self._connect = connect
        self._lock = threading.Condition()
        self._busy = Counter[str]()
        self._idle: list[Pooled] = []
        self._generation = 0

    def take(self, dataset: str, caller: Caller) -> Pooled:
        table = fold(dataset)
        with self._lock:
            while (held := self._busy[table]) and (held >= TABLE_SHARE or self._busy.total() >= POOL_SIZE):
                if caller.seconds_left() <= 0:
                    raise TimedOut(f"all {held} sessions for {quoted(dataset)} stayed busy")
                self._lock.wait(_LOOK_SECONDS)
            self._busy[table] += 1
            if self._idle:
                return self._idle.pop()
            generation = self._generation
        try:
            return Pooled(self._connect(), generation)
        except BaseException:
            self._release(dataset)
            raise

    def give_back(self, dataset: str, pooled: Pooled, *, healthy: bool) -> None:
        with self._lock:
            if kept := healthy and pooled.generation == self._generation and len(self._idle) < POOL_SIZE:
                self._idle.append(pooled)
            self._release(dataset)
        if not kept:
            pooled.session.close()

    def _release(self, dataset: str) -> None:
        with self._lock:
            self._busy[fold(dataset)] -= 1
            self._lock.notify_all()

    def clear(self) -> None:
        """Closes the idle sessions now, and the busy ones as they come back."""
        with self._lock:
            idle, self._idle = self._idle, []
            self._generation += 1
        for pooled in idle:
            pooled.session.close()
