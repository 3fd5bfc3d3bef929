"""The sessions that a connection keeps open between uses."""

import threading
from collections.abc import Callable
from typing import Generic

from tidegate.connections.sql.session import AnySession


class Pool(Generic[AnySession]):
    """Lends sessions to threads, and keeps up to `most_idle` of those that come back.

    A user takes `pool.take_idle() or pool.open()`, and ends with `pool.give_back(session, healthy=True)`.
    """

    def __init__(self, connect: Callable[[], AnySession], most_idle: int) -> None:
        self._connect, self._most_idle = connect, most_idle
        self._lock = threading.Lock()
        self._idle: list[AnySession] = []
        self._current: set[AnySession] = set()
        """The sessions, idle or lent, that were opened since the pool was last cleared."""

    def take_idle(self) -> AnySession | None:
        with self._lock:
            return self._idle.pop() if self._idle else None

    def open(self) -> AnySession:
        current = self._current  # If the pool is cleared while this connects, the session is not kept.
        session = self._connect()
        with self._lock:
            current.add(session)
        return session

    def give_back(self, session: AnySession, *, healthy: bool) -> None:
        with self._lock:
            if healthy and session in self._current and len(self._idle) < self._most_idle:
                self._idle.append(session)
                return
            self._current.discard(session)
        session.close()

    def clear(self) -> None:
        """Closes the idle sessions now, and the busy ones as they come back."""
        with self._lock:
            idle, self._idle, self._current = self._idle, [], set()
        for session in idle:
            session.close()
