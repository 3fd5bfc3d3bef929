"""Works on the next items in other threads, while the consumer is busy with this one.

No generator here waits for its threads when it is closed. The garbage collector may close one at any moment,
even while `threading` holds a lock that a thread needs in order to end.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_LAST_ITEM_SECONDS = 10
"""An item that takes longer may be waiting for a server that has stalled."""


def mapped_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], *, threads: int, ahead: int
) -> Iterator[Result]:
    """Gives what `map` would. While the consumer has a result, the next `ahead` ones are under way."""
    pool, coming = ThreadPoolExecutor(threads, "ahead"), deque[Future[Result]]()
    try:
        for item in items:
            coming.append(pool.submit(function, item))
            if len(coming) > ahead:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def read_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Gives the items, of which none may be None. One thread makes them all, each a step before it is asked
    for."""
    pool = ThreadPoolExecutor(1, "ahead")
    try:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def lent(items: Iterator[Item]) -> Iterator[Iterator[Item]]:
    """Lets other threads take the items, of which none may be None, until the block ends. Its end waits for
    an item that is under way, so that what the items come from can then be closed."""
    taking, has_ended = threading.Lock(), threading.Event()

    def take() -> Item | None:
        with taking:
            return None if has_ended.is_set() else next(items, None)

    def taken() -> Iterator[Item]:
        while (item := take()) is not None:
            yield item

    try:
        yield taken()
    finally:
        has_ended.set()
        if taking.acquire(timeout=_LAST_ITEM_SECONDS):
            taking.release()
