"""Tells a lookup how long its caller will wait, and when the caller has left."""

import math
import threading
import time
from collections.abc import Callable

from tidegate.schema.errors import BadData

MAX_JOINED_ROWS = 1_000_000
"""The most rows that one join may find or make in one call."""


class TooManyRows(BadData):
    """A join matches more rows than the process that runs it may hold."""

    @classmethod
    def found(cls, most: int) -> "TooManyRows":
        return cls(f"the call's keys match more than {most:,} rows in a join; send fewer records a call")


class Caller:
    """It waits until its deadline, unless another thread says that it has left."""

    __slots__ = ("_deadline", "_interrupt", "_lock", "most_rows")

    def __init__(self, seconds: float, most_rows: int = MAX_JOINED_ROWS) -> None:
        self.most_rows = most_rows
        """A lookup that finds more raises `TooManyRows`."""
        self._deadline = time.monotonic() + seconds
        self._interrupt: Callable[[], None] | None = None
        self._lock = threading.Lock()

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def on_leaving(self, interrupt: Callable[[], None] | None) -> None:
        """Sets what stops the statement. Once this returns, the interrupt that was set before is not running
        and never will."""
        with self._lock:
            self._interrupt = interrupt

    def leave(self) -> None:
        """Ends the wait and stops the statement, which may mean waiting for a database server."""
        with self._lock:
            self._deadline = -math.inf
            if self._interrupt:
                self._interrupt()
