"""Whoever waits for a lookup."""

import math
import threading
import time
from collections.abc import Callable


class Caller:
    """It waits until its deadline, unless another thread says that it has left."""

    __slots__ = ("_deadline", "_interrupt", "_lock")

    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        self._interrupt: Callable[[], None] | None = None
        self._lock = threading.Lock()

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def on_leaving(self, interrupt: Callable[[], None] | None) -> None:
        """Once this returns, the interrupt that was set before is not running and never will."""
        with self._lock:
            self._interrupt = interrupt

    def leave(self) -> None:
        """May wait for a database server."""
        with self._lock:
            self._deadline = -math.inf
            if self._interrupt:
                self._interrupt()
