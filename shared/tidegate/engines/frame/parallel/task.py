"""Calls a pure Python function on many rows, on every core once that pays."""

import math
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from tidegate.expressions.batched import call_on_rows

if TYPE_CHECKING:
    from tidegate.engines.frame.parallel.pool import Pool

Rows = Sequence[tuple[Any, ...]]

_START_AFTER_SECONDS = 1.0
"""A step process takes about half of this to start and to import its libraries."""
_SHORTEST_CHUNK_SECONDS, _LONGEST_CHUNK_SECONDS = 0.02, 0.1
_LEAST_SENT_SECONDS = 0.003
"""Less work than this is done before another process would have answered."""
_SAMPLE_ROWS, _MOST_ROWS = 50, 20_000


class _LargeRuns:
    """Counts the runs in this process that may use step processes, which then share one pool."""

    def __init__(self) -> None:
        self._lock, self.count, self.python_seconds = threading.Lock(), 0, 0.0
        self._pool: Pool | None = None

    @contextmanager
    def every_core(self) -> Iterator[None]:
        """Lets tasks use step processes until the block ends. None outlives the last such block."""
        with self._lock:
            self.count += 1
        try:
            yield
        finally:
            with self._lock:
                self.count -= 1
                if not self.count:
                    pool, self._pool, self.python_seconds = self._pool, None, 0
                    if pool:
                        pool.close()

    def pool(self) -> "Pool | None":
        """Gives the pool, once the runs have spent enough time in Python, if the machine has room for one."""
        # The executable of a frozen program is that program, and no interpreter.
        if os.name != "posix" or not sys.executable or getattr(sys, "frozen", False):
            return None
        with self._lock:
            if not self.count or self.python_seconds < _START_AFTER_SECONDS:
                return None
            if self._pool is None or self._pool.is_closed:
                from tidegate.engines.frame.parallel import pool, share  # Few runs need their imports.

                # Polars counts the cores within the affinity and a container's quota.
                most = share.most_processes(pl.thread_pool_size(), share.memory_limit())
                self._pool = pool.Pool(most) if most > 1 else None
            if self._pool:
                self._pool.keep_open()
            return self._pool

    def are_working_elsewhere(self) -> bool:
        """Tells whether a step process is computing, which this process's CPU time does not show."""
        return bool((pool := self._pool) and pool.is_working)


_runs = _LargeRuns()
every_core, are_working_elsewhere = _runs.every_core, _runs.are_working_elsewhere


class Task:
    """Gives a function's result for each row of arguments, in order. Threads may share a task.

        Task(partial(meaning, expression))([("a",), ("b",)])

    `make` returns the function, and is called again in each step process. So the function must keep no state
    from row to row. It stays in this process if `make` cannot be pickled, or if computing a row takes hardly
    longer than sending it.
    """

    def __init__(self, make: Callable[[], Callable[..., Any]]) -> None:
        self._make, self._function = make, make()
        self._is_warm, self._rows, self._seconds, self._sending_seconds = False, 0, 0.0, math.inf

    def __call__(self, rows: Rows) -> list[Any]:
        if not _runs.count:
            return call_on_rows(self._function, rows)
        results: list[Any] = []
        while (start := len(results)) < len(rows):
            if self._is_worth_sending(len(rows) - start) and (pool := _runs.pool()) and pool.size:
                results += self._spread(pool, rows[start:])
            else:
                results += self._timed(rows[start : start + self._rows_in(_LONGEST_CHUNK_SECONDS)])
        return results

    def _rows_in(self, seconds: float) -> int:
        if not self._seconds:
            return _SAMPLE_ROWS
        return min(_MOST_ROWS, math.ceil(seconds * self._rows / self._seconds))

    def _timed(self, rows: Rows) -> list[Any]:
        """The first chunk is not counted, since it waits for the function to import its library."""
        was_warm, before = self._is_warm, time.thread_time()
        results = call_on_rows(self._function, rows)
        self._is_warm, seconds = True, time.thread_time() - before
        if was_warm:
            self._rows += len(rows)
            self._seconds += seconds
            _runs.python_seconds += seconds
            if self._sending_seconds == math.inf and _runs.python_seconds >= _START_AFTER_SECONDS:
                self._sending_seconds = self._time_to_send(rows[:_SAMPLE_ROWS], results[:_SAMPLE_ROWS])
        return results

    def _time_to_send(self, rows: Rows, results: list[Any]) -> float:
        before = time.thread_time()
        pickle.loads(pickle.dumps((rows, results)))
        return (time.thread_time() - before) / len(rows)

    def _is_worth_sending(self, rows: int) -> bool:
        each = self._seconds / max(1, self._rows)
        return each > 3 * self._sending_seconds and each * rows > _LEAST_SENT_SECONDS and bool(self._pickled)

    @cached_property
    def _pickled(self) -> bytes:
        try:
            return pickle.dumps(self._make)
        except Exception:  # An object that cannot be pickled may raise any kind of error.
            return b""

    def _spread(self, pool: "Pool", rows: Rows) -> list[Any]:
        """Computes the rows in step processes, and here those that they give back."""
        even = math.ceil(len(rows) / max(1, pool.size))
        size = min(self._rows_in(_LONGEST_CHUNK_SECONDS), max(even, self._rows_in(_SHORTEST_CHUNK_SECONDS)))
        chunks = [rows[start : start + size] for start in range(0, len(rows), size)]
        answers, results = [pool.submit(self._pickled, chunk) for chunk in chunks], []
        try:
            for chunk, answer in zip(chunks, answers, strict=True):
                if (computed := answer.result()) is None:
                    # The function does not work there, as when only this process has its module.
                    if pool.size:
                        self._pickled = b""
                    computed = self._timed(chunk)
                results += computed
        finally:
            for answer in answers:
                answer.cancel()
        return results
