"""Gives background work, such as a run, its share of a site whose cores are full of calls.

Background workers have the lowest priority, which leaves them a few percent of a busy core. A middling
priority is no cure: the kernel hands out that share in whole ticks of several milliseconds, and small calls
wait them out even at a site that has time to spare. Nor may a process without root raise a priority once it
is lowered. So the priority stays, and while background work is starved, calls take short pauses.

It reads Linux's /proc. Elsewhere calls never pause.
"""

import asyncio
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

SHARE = 0.25
"""What background work should get of each core that it could use."""
KEPT_FOR_CALLS = 0.5
"""Pauses grow only while calls have more than this part of the site's cores."""
FILLED = 0.75
"""And only while the site as a whole has more than this part. Otherwise pauses go to other programs."""
MOST_PAUSED = 0.8
"""Of a worker's time. Where workers share a core, one's pause goes to the next, so it must be long."""
_LOOP_MOST_PAUSED = 1 / 3
LONGEST_PAUSE_SECONDS = 1
_STEP = 0.05
_LOOK_SECONDS = 0.2
_STRETCH_SECONDS = 0.002
"""How long the event loop works between two of its pauses."""
_LONGEST_LOOP_PAUSE_SECONDS = 0.05


class Usage(NamedTuple):
    """How the site's cores were used since the last look."""

    cores: int
    calls: float
    """Cores used by the site's process and its other workers."""
    background: float
    runnable: int
    """Threads of background work that have a core or wait for one."""

    @property
    def is_starved(self) -> bool:
        """Whether calls keep background work from its share. A pause is no cure if other programs do."""
        is_short = self.background < SHARE * min(self.cores, self.runnable)
        is_filled = self.calls + self.background > self.cores * FILLED
        return is_short and is_filled and self.calls > self.cores * KEPT_FOR_CALLS


class FairShare:
    def __init__(self) -> None:
        self.paused = 0.0
        """The part of their time for which the event loop and each worker of calls must now be idle."""
        self.background, self.foreground = set[int](), set[int]()
        """The process ids of the living workers."""
        self.computing = set[int]()
        """Those that used a core since the last look. One that waits, say for a database, need not pause."""
        self._cpu_seconds: dict[int, float] = {}
        self._looked = 0.0

    def pause_after(self, busy_seconds: float, most: float = MOST_PAUSED) -> float:
        """Returns how long to stay idle after working for this long."""
        paused = min(self.paused, most)
        return min(busy_seconds * paused / (1 - paused), LONGEST_PAUSE_SECONDS)

    def adjust(self, usage: Usage) -> None:
        """Pauses grow faster than they shrink, so that the share is a floor rather than an average."""
        step = 2 * _STEP if usage.is_starved else -_STEP
        self.paused = min(max(self.paused + step, 0), MOST_PAUSED)

    async def keep(self) -> None:
        """Runs on the site's event loop until it is cancelled."""
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            try:
                while self.background and sys.platform == "linux":
                    pids = [os.getpid(), *self.foreground], list(self.background)
                    self.adjust(await asyncio.to_thread(self._measure, *pids))
                    await (self._pause_the_loop() if self.paused else asyncio.sleep(_LOOK_SECONDS))
            finally:
                self.paused, self._cpu_seconds = 0, {}

    async def _pause_the_loop(self) -> None:
        """Until the next look. Time in which the loop was idle anyway counts as a pause."""
        until = time.monotonic() + _LOOK_SECONDS
        while (began := time.monotonic()) < until:
            before = time.thread_time()
            await asyncio.sleep(_STRETCH_SECONDS)
            busy = time.thread_time() - before
            idle = time.monotonic() - began - busy
            if (owed := self.pause_after(busy, _LOOP_MOST_PAUSED) - idle) > 0:
                time.sleep(min(owed, _LONGEST_LOOP_PAUSE_SECONDS))

    def _measure(self, foreground: list[int], background: list[int]) -> Usage:
        background = [each for pid in background for each in _with_descendants(pid)]
        before, now = self._cpu_seconds, dict(_cpu_seconds([*foreground, *background]))
        seconds = time.monotonic() - self._looked
        self._cpu_seconds, self._looked = now, self._looked + seconds

        self.computing = {pid for pid in foreground if now.get(pid, 0) > before.get(pid, 0)}

        def cores_used(pids: list[int]) -> float:
            return sum(now[pid] - before[pid] for pid in pids if pid in now and pid in before) / seconds

        runnable = sum(_status(thread)[:1] == [b"R"] for pid in background for thread in _threads(pid))
        return Usage(len(os.sched_getaffinity(0)), cores_used(foreground), cores_used(background), runnable)


def _threads(pid: int) -> list[Path]:
    with suppress(OSError):
        return list(Path(f"/proc/{pid}/task").iterdir())
    return []


def _with_descendants(pid: int) -> Iterator[int]:
    yield pid
    for thread in _threads(pid):
        with suppress(OSError):
            for child in (thread / "children").read_bytes().split():
                yield from _with_descendants(int(child))


def _status(folder: Path) -> list[bytes]:
    """Returns the fields of `stat` from the state on, or none if the process or thread has ended."""
    with suppress(OSError):
        return (folder / "stat").read_bytes().rpartition(b")")[2].split()
    return []


def _cpu_seconds(pids: Iterable[int]) -> Iterator[tuple[int, float]]:
    for pid in pids:
        if fields := _status(Path(f"/proc/{pid}")):
            yield pid, (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


fair_share = FairShare()
"""One for the process, since all of its workers share the same cores."""
