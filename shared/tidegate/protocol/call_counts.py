"""A service's calls at one process: how many are in progress, how they ended, and how long they took."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import Struct, field

from tidegate.schema.errors import Overloaded
from tidegate.spec.service import CONCURRENCY

CALLER_LEFT = 499

BOUNDS = tuple(1e-5 * 1.25**power for power in range(80))
"""Seconds, from 10 µs to over 7 minutes, each a quarter more than the last."""


class CallCounts(Struct, gc=False):
    by_status: dict[int, int] = {}
    by_time: list[int] = field(default_factory=lambda: [0] * (len(BOUNDS) + 1))
    """Calls that took up to each of `BOUNDS`, and then longer. Those that were never let in are left out."""
    seconds: float = 0
    rejected: int = 0
    """How many rows the calls rejected."""
    in_flight: int = 0

    def begin(self, service: Mapping[str, Any]) -> None:
        """Lets a call in, within the limit of the service's document. `end` must follow."""
        if self.in_flight >= service.get("concurrency", CONCURRENCY):
            raise Overloaded(
                "concurrency",
                f'the service is overloaded: {self.in_flight} calls are in progress, its "concurrency"',
            )
        self.in_flight += 1

    def end(self, status: int, seconds: float, answer: bytes) -> None:
        self.in_flight -= 1
        self.by_status[status] = self.by_status.get(status, 0) + 1
        self.by_time[bisect_left(BOUNDS, seconds)] += 1
        self.seconds += seconds
        # The rejections come after the records, and in JSON's strings every quote is escaped.
        if status == 200 and not answer.endswith(b'"rejected":[],"filtered":[]}'):
            self.rejected += answer.count(b'{"index":', answer.rfind(b'"rejected":['))

    def refuse(self, status: int) -> None:
        self.by_status[status] = self.by_status.get(status, 0) + 1

    @property
    def errors(self) -> int:
        return self.calls - self.by_status.get(200, 0)

    @property
    def calls(self) -> int:
        return sum(self.by_status.values())

    def seconds_within(self, share: float) -> float | None:
        """Returns the least of `BOUNDS` within which this share of the calls ended."""
        left = share * sum(self.by_time)
        for bound, calls in zip((*BOUNDS, BOUNDS[-1]), self.by_time, strict=True):
            if calls and (left := left - calls) <= 0:
                return bound
        return None


def total(counts: Iterable[CallCounts]) -> CallCounts:
    every = [CallCounts(), *counts]
    by_time = [sum(calls) for calls in zip(*(each.by_time for each in every), strict=True)]
    return CallCounts(sum((Counter(each.by_status) for each in every), Counter[int]()), by_time)
