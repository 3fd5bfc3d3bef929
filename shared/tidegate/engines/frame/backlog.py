"""Keeps a quick source from running ahead of the file that its rows go to.

Polars feeds the branches of a query at the pace of the fastest, which only counts rows. What the slowest has
not taken yet, it holds in memory without a limit.
"""

import os
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sized
from pathlib import Path
from typing import TypeVar

import polars as pl

from tidegate.engines.frame.parallel.task import are_working_elsewhere

Batch = TypeVar("Batch", bound=Sized)

_MOST_THREADS = 4
"""So many can work on long rows at once."""
_WAIT_SECONDS, _MOST_WAITS = 0.5, 60


def reporting(frame: pl.LazyFrame, on_rows: Callable[[int], None]) -> pl.LazyFrame:
    """Returns the same rows, and tells `on_rows` the size of each batch as it passes."""

    def report(batch: pl.DataFrame) -> pl.DataFrame:
        on_rows(batch.height)
        return batch

    return frame.map_batches(report, streamable=True, projection_pushdown=False, validate_output_schema=False)


class Window:
    """Lets only a few batches of a source be on their way through the steps.

    Polars takes in a batch for each stage of a query before the first one comes out, and with long rows those
    would fill the memory.
    """

    def __init__(self) -> None:
        self._batches = 1 + min(os.cpu_count() or 1, _MOST_THREADS)
        self._passed, self._changed = 0, threading.Condition()

    def passed(self, rows: int) -> None:
        with self._changed:
            self._passed += rows
            self._changed.notify()

    def admitted(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        ends, sent = deque[int](), 0
        for batch in batches:
            while len(ends) >= self._batches:
                if self._wait_until_passed(ends[0]):
                    ends.popleft()
                else:  # A step holds batches of its own, and will go on doing so.
                    self._batches *= 2
            ends.append(sent := sent + len(batch))
            yield batch

    def _has_passed(self, rows: int) -> bool:
        return self._passed >= rows

    def _wait_until_passed(self, rows: int) -> bool:
        """Gives up once the process is doing no work."""
        with self._changed:
            for _ in range(_MOST_WAITS):
                before = time.process_time()
                if self._changed.wait_for(lambda: self._has_passed(rows), _WAIT_SECONDS):
                    return True
                if time.process_time() - before < _WAIT_SECONDS / 100 and not are_working_elsewhere():
                    break
        return False


class Backlog(Window):
    """Lets only a few batches be between a source and the sink of its live rows, or its slowest writer.

    It holds nothing back until the first rows reach the sink, since a step may need all of them before that.
    """

    def __init__(self) -> None:
        super().__init__()
        # To put batches back in order, Polars holds two for each thread but one. Each thread gets one more.
        threads = pl.thread_pool_size()
        self._batches = 2 * (threads - 1) + max(threads, 2)
        self._queued = Counter[Path]()

    def queued(self, file: Path, rows: int) -> None:
        """Notes that more rows wait for the file's writer, or fewer if `rows` is negative."""
        with self._changed:
            self._queued[file] += rows
            self._changed.notify()

    def _has_passed(self, rows: int) -> bool:
        return super()._has_passed(rows + max(self._queued.values(), default=0))

    def _wait_until_passed(self, rows: int) -> bool:
        return not self._passed or super()._wait_until_passed(rows)
