"""Works on a few frames at once, since Polars leaves cores idle in much of the work on one frame."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_THREADS = 2
"""Each holds a frame and what is computed from it, so the number does not grow with the cores."""

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Gives what `map` would, and takes only a few items ahead."""
    with ThreadPoolExecutor(_THREADS, "profile") as pool:
        coming = deque[Future[Result]]()
        for item in items:
            coming.append(pool.submit(work, item))
            if len(coming) > _THREADS:
                yield coming.popleft().result()
        yield from (each.result() for each in coming)
