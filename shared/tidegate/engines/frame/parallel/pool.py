"""The step processes of one worker, or of one program that uses the library."""

import logging
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import Any

from tidegate.engines.frame.parallel.process import StepProcess
from tidegate.engines.frame.parallel.share import Share
from tidegate.schema.errors import Failed

_REVIEW_SECONDS = 0.5
_IDLE_SECONDS = 10

log = logging.getLogger(__name__)


class Pool:
    """Starts step processes as chunks of rows arrive, up to this process's share of `most`.

    It follows that share as other runs come and go. It closes itself once it has had no work for a while, so
    that the rest of a long run holds neither the memory nor the share.
    """

    def __init__(self, most: int) -> None:
        self._most, self._share = most, Share(most)
        self._threads = ThreadPoolExecutor(most, "step process")
        self._changed = threading.Condition()
        self._idle, self._busy, self._starting = list[StepProcess](), set[StepProcess](), 0
        self._last_wanted = time.monotonic()
        self.is_closed = False
        self.size = 0
        """How many processes it may have now. It is never 1, since that would be no quicker than none."""
        self._resize()
        threading.Thread(target=self._review, name="step processes", daemon=True).start()

    @property
    def is_working(self) -> bool:
        return bool(self._busy or self._starting)

    @property
    def _count(self) -> int:
        return len(self._busy) + self._starting + len(self._idle)

    def keep_open(self) -> None:
        """Says that the run still has Python to compute, even if its share is nothing for now."""
        self._last_wanted = time.monotonic()

    def submit(self, pickled_maker: bytes, rows: Sequence[tuple[Any, ...]]) -> Future[list[Any] | None]:
        """The result is None if the caller must compute these rows itself."""
        with self._changed:
            if not self.is_closed:
                try:
                    return self._threads.submit(self._compute, pickled_maker, rows)
                except RuntimeError:  # The main thread has ended, or the system allows no more threads.
                    self._do_without()
        (refused := Future[list[Any] | None]()).set_result(None)
        return refused

    def _compute(self, pickled_maker: bytes, rows: Sequence[tuple[Any, ...]]) -> list[Any] | None:
        if (process := self._take()) is None:
            return None
        is_sound = False
        try:
            results, is_sound = process.compute(pickled_maker, rows), True
        except Failed:
            if self.is_closed:
                return None
            raise
        finally:
            self._give_back(process, is_sound)
        return results

    def _take(self) -> StepProcess | None:
        with self._changed:
            self._changed.wait_for(lambda: not self.size or len(self._busy) + self._starting < self.size)
            if not self.size:
                return None
            if self._idle:
                self._busy.add(process := self._idle.pop())
                return process
            self._starting += 1
        try:
            started = StepProcess()
        except OSError as error:
            log.warning("a step process did not start, so the run goes on without them: %s", error)
            started = None
        with self._changed:
            self._starting -= 1
            if started:
                self._busy.add(started)
            else:
                self._do_without()
        return started

    def _give_back(self, process: StepProcess, is_sound: bool) -> None:
        with self._changed:
            self._busy.remove(process)
            if is_sound and self._count < self.size:
                self._idle.append(process)
            else:
                process.close()
            self._changed.notify_all()

    def _resize(self) -> None:
        with self._changed:
            share = self._share.size() if self._most else 0
            self.size = share if share > 1 else 0
            while self._idle and self._count > self.size:
                self._idle.pop().close()
            self._changed.notify_all()

    def _do_without(self) -> None:
        """Leaves all further rows to their callers, and this process's share to other runs."""
        self._most = 0
        self._resize()
        self._share.close()

    def _review(self) -> None:
        with closing(self):
            while not self.is_closed and time.monotonic() - self._last_wanted < _IDLE_SECONDS:
                time.sleep(_REVIEW_SECONDS)
                self._resize()
                if self.is_working:
                    self.keep_open()

    def close(self) -> None:
        """Returns once no process is left. Their callers compute the chunks that were under way."""
        with self._changed:
            self._do_without()
            self.is_closed = True
            for process in self._busy:
                process.kill()
        self._threads.shutdown()
