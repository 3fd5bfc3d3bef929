"""How a service in the site's own process waits for its datasets."""

import asyncio
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from tidegate.connections.caller import Caller
from tidegate.engines.program import Found, FurtherInput, Search
from tidegate.schema.cells import Row
from tidegate.services.lookups.copies import FEW_ROWS
from tidegate.services.lookups.further_inputs import caller

Result = TypeVar("Result")

THREADS = 8
MOST_SHARED_KEYS = 100


@dataclass(slots=True)
class _Query:
    name: str
    columns: tuple[str, ...]
    keys: set[Row] = field(default_factory=set)
    deadline: float = 0
    """The latest deadline among the calls that share it."""
    calls: list[asyncio.Future[Found | None]] = field(default_factory=list)
    """Each gets None if it has to search by itself."""
    task: asyncio.Task[None] = field(init=False)


class Searches:
    """Each service has threads of its own, so that a slow database holds up no other.

    Calls that wait at the same moment share a query. No call waits for others to arrive, and none joins a
    query that has begun, so each sees all that was committed before it came.
    """

    def __init__(self, further: Mapping[str, FurtherInput]) -> None:
        self._further = further
        self._threads = ThreadPoolExecutor(THREADS, thread_name_prefix="lookup")
        self._turns = asyncio.Semaphore(THREADS)
        self._joinable: dict[tuple[str, tuple[str, ...]], _Query] = {}

    async def _in_thread(self, work: Callable[[Caller], Result], deadline: float) -> Result:
        """Cancelling the wait stops the work's statement. A deadline is by `time.monotonic`."""
        loop, waiting = asyncio.get_running_loop(), Caller(deadline - time.monotonic(), FEW_ROWS)
        try:
            return await loop.run_in_executor(self._threads, work, waiting)
        except asyncio.CancelledError:
            loop.run_in_executor(None, waiting.leave)
            raise

    async def find(self, deadline: float, search: Search) -> Found:
        """Returns the rows of the search's keys, and perhaps those of other calls' keys too."""
        name, columns, keys = search
        query = self._joinable.get((name, columns))
        if query is None or len(query.keys) + len(keys) > MOST_SHARED_KEYS:
            query = self._joinable[name, columns] = _Query(name, columns)
            query.task = asyncio.create_task(self._run(query))
        query.keys.update(keys)
        query.deadline = max(query.deadline, deadline)
        call: asyncio.Future[Found | None] = asyncio.get_running_loop().create_future()
        query.calls.append(call)
        try:
            found = await call
        except asyncio.CancelledError:
            if all(each.cancelled() for each in query.calls):
                self._shut(query)
                query.task.cancel()
            raise
        if found is None:
            return await self._in_thread(partial(self._search, *search), deadline)
        return found

    def _search(self, name: str, columns: tuple[str, ...], keys: Collection[Row], waiting: Caller) -> Found:
        caller.set(waiting)
        return self._further[name].find(columns, keys)

    def _shut(self, query: _Query) -> None:
        if self._joinable.get((query.name, query.columns)) is query:
            del self._joinable[query.name, query.columns]

    async def _run(self, query: _Query) -> None:
        found, search = None, (query.name, query.columns, query.keys)
        try:
            async with self._turns:
                self._shut(query)
                found = await self._in_thread(partial(self._search, *search), query.deadline)
        except Exception as error:
            # Among several calls, the cause may be a row that only one of them wants.
            if len(query.calls) == 1 and not query.calls[0].done():
                query.calls[0].set_exception(error)
        for call in query.calls:
            if not call.done():
                call.set_result(found)

    def close(self) -> None:
        self._threads.shutdown(wait=False)
