"""A started service, and where each of its calls runs."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from tidegate.connections.caller import TooManyRows
from tidegate.connections.catalog import Catalog
from tidegate.engines.program import Found, Search
from tidegate.protocol.messages import Proposal
from tidegate.schema.errors import Unavailable
from tidegate.services.lookups.copies import FEW_BYTES, Copy
from tidegate.services.lookups.copy_sources import CopySources
from tidegate.services.lookups.searches import Searches
from tidegate.services.lookups.service_inputs import Paths, ServiceInputs, paths_of
from tidegate.services.masters import Masters, ServiceMasters
from tidegate.services.responder import Responder, answer_in_worker, compute_in_worker, warm_in_worker
from tidegate.tasks import within
from tidegate.workers.pool import Pool
from tidegate.workers.process import Arguments, Result

SMALL_CALL_BYTES = 32 << 10
START_SECONDS = 120
FIRST_INDEX_SECONDS = 100
"""How much of its start a service may wait for the indexes of its masters."""
_MAX_WAITING = 1024


class StartedService:
    """A small call is answered in the site's process for as long as its joins stay small too. Any other
    call goes to a worker, which can be killed."""

    def __init__(
        self, proposal: Proposal, catalog: Catalog, workers: Pool, sources: CopySources, masters: Masters
    ) -> None:
        self._responder = Responder(proposal, catalog)
        self.signature = self._responder.signature
        self._light, needs = self._responder.program.light, self._responder.needs
        self._has_inputs, self._computed = bool(needs.inputs or needs.masters), set(needs.computed)
        self._masters = ServiceMasters(masters, needs.masters, proposal, None) if needs.masters else None
        self._inputs, self._copies = ServiceInputs(needs, catalog, sources), sources.copies
        self._home, self._proposal = sources.copies.home, msgspec.json.encode(proposal)
        self._workers = workers
        self._searches = Searches(self._responder.live)
        self._waiting, self._closed = 0, False

    def begin(self) -> None:
        """Starts to index its masters in the background."""
        if self._masters:
            self._masters.begin()

    async def warm(self) -> None:
        async with within(START_SECONDS, "the service did not start"):
            indexes = await self._masters.warm(FIRST_INDEX_SECONDS) if self._masters else {}
            copies = await self._inputs.read(newest=True)
            await self._compute(copies)
            if not self._can_answer_here(copies):
                await self._in_worker(warm_in_worker, START_SECONDS, paths_of(copies | indexes))
                return
            for name, input_ in self._responder.needs.inputs.items():
                for columns in () if name in copies else input_.layout.keys:
                    await self._searches.find(time.monotonic() + START_SECONDS, (name, columns, {}))

    async def call(self, body: bytes, timeout: float) -> bytes:
        """The caller cancels this when `timeout` has passed or nobody waits any more."""
        is_small = len(body) <= SMALL_CALL_BYTES
        if not self._has_inputs:
            if self._light and is_small:
                return self._responder.answer(body, None)
            return await self._in_worker(answer_in_worker, body, timeout, {})
        if self._waiting >= _MAX_WAITING:
            raise Unavailable("the service is overloaded: too many calls are waiting for its data source")
        deadline = time.monotonic() + timeout
        self._waiting += 1
        try:
            indexes = await self._masters.read(timeout) if self._masters else {}
            copies = await self._inputs.read()
            if self._computed and self._inputs.add_computed(copies):
                await self._compute(copies)
            if is_small and self._can_answer_here(copies):
                with suppress(TooManyRows):
                    find = partial(self._find, copies, deadline)
                    return await self._responder.answer_async(body, find, FEW_BYTES)
            return await self._in_worker(
                answer_in_worker, body, deadline - time.monotonic(), paths_of(copies | indexes)
            )
        finally:
            self._waiting -= 1
            if self._closed:
                await self.close()

    def _can_answer_here(self, copies: dict[str, Copy]) -> bool:
        return self._light and self._computed.issubset(copies) and self._inputs.are_by_key(copies)

    async def _find(self, copies: dict[str, Copy], deadline: float, search: Search) -> Found:
        name, columns, keys = search
        if name in copies:
            return copies[name].file.find(columns, keys)
        return await self._searches.find(deadline, search)

    async def _compute(self, copies: dict[str, Copy]) -> None:
        """The work goes on if the call leaves, since it may take longer than any one call waits."""

        async def run(paths: Paths, targets: Paths) -> None:
            await self._copies.in_worker(compute_in_worker, self._home, self._proposal, paths, targets)

        work = asyncio.create_task(self._inputs.compute(copies, run))
        work.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
        await asyncio.shield(work)

    async def _in_worker(
        self, function: Callable[[Path, bytes, *Arguments], Result], *arguments: *Arguments
    ) -> Result:
        return await self._workers.run(function, self._home, self._proposal, *arguments, key=self)

    async def close(self) -> None:
        """Calls in progress finish first."""
        self._closed = True
        if not self._waiting:
            self._searches.close()
            self._inputs.close()
            if self._masters:
                self._masters.close()
