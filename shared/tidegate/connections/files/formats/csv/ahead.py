"""Works on the next blocks of a file in other threads, while the consumer is busy with this one."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def computed_ahead(
    function: Callable[[Item], Result], items: Iterator[Item], threads: int
) -> Iterator[tuple[Item, Result]]:
    """Yields each item with the function's result for it, in order."""
    pool, coming = ThreadPoolExecutor(threads, "csv"), deque[tuple[Item, Future[Result]]]()
    try:
        for item in items:
            coming.append((item, pool.submit(function, item)))
            if len(coming) >= threads:
                item, result = coming.popleft()
                yield item, result.result()
        for item, result in coming:
            yield item, result.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
