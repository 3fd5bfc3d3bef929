"""How many calls a service has had at one instance, how many failed, and how long they took."""

from collections.abc import Iterable

from msgspec import Struct, field

BOUNDS = tuple(1e-5 * 1.25**power for power in range(80))
"""Seconds, from 10 µs to over 7 minutes, each a quarter more than the last."""


class CallCounts(Struct, gc=False):
    errors: int = 0
    by_time: list[int] = field(default_factory=lambda: [0] * (len(BOUNDS) + 1))
    """Calls that took up to each of `BOUNDS`, and then longer."""

    @property
    def calls(self) -> int:
        return sum(self.by_time)

    def seconds_within(self, share: float) -> float | None:
        """The least bound that this share of the calls kept to."""
        left = share * self.calls
        for bound, calls in zip((*BOUNDS, BOUNDS[-1]), self.by_time, strict=True):
            if calls and (left := left - calls) <= 0:
                return bound
        return None


def total(counts: Iterable[CallCounts]) -> CallCounts:
    every = [CallCounts(), *counts]
    by_time = [sum(calls) for calls in zip(*(each.by_time for each in every), strict=True)]
    return CallCounts(sum(each.errors for each in every), by_time)
