"""A started service, and where each of its calls runs."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from tidegate.connections.caller import Caller
from tidegate.connections.catalog import Catalog
from tidegate.schema.errors import TimedOut, Unavailable
from tidegate.site.messages import Proposal
from tidegate.site.responder import Responder, answer_in_worker, warm_in_worker
from tidegate.workers.pool import Pool

SMALL_CALL_BYTES = 32 << 10
START_SECONDS = 120
_THREADS = 8
_MAX_WAITING = 1024


class StartedService:
    def __init__(self, proposal: Proposal, home: Path, catalog: Catalog, workers: Pool) -> None:
        self._responder = Responder(proposal, catalog)
        self.signature = self._responder.signature
        self._light = self._responder.program.light
        self._references = list(self._responder.references.values())
        self._home, self._proposal = home, msgspec.json.encode(proposal)
        self._workers = workers
        # Its own threads, so that one slow database holds up no other service.
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="lookup")
        self._waiting = 0

    async def warm(self) -> None:
        try:
            async with asyncio.timeout(START_SECONDS):
                if self._light:
                    await asyncio.wrap_future(self._threads.submit(self._responder.warm, START_SECONDS))
                else:
                    await self._workers.run(warm_in_worker, self._home, self._proposal, START_SECONDS)
        except TimeoutError:
            raise TimedOut(f"the service did not start within {START_SECONDS} s") from None

    async def call(self, body: bytes, timeout: float) -> bytes:
        """The caller cancels this when `timeout` has passed or nobody waits any more."""
        if not self._light or len(body) > SMALL_CALL_BYTES:
            return await self._workers.run(answer_in_worker, self._home, self._proposal, body, timeout)
        if not self._references:
            return self._responder.answer(body, None)
        caller = Caller(timeout)
        if all(reference.at_hand() for reference in self._references):
            return self._responder.answer(body, caller)
        if self._waiting >= _MAX_WAITING:
            raise Unavailable("the service is overloaded: too many calls are waiting for its data source")
        self._waiting += 1
        try:
            return await asyncio.wrap_future(self._threads.submit(self._responder.answer, body, caller))
        except asyncio.CancelledError:
            asyncio.get_running_loop().run_in_executor(None, caller.leave)
            raise
        finally:
            self._waiting -= 1

    async def close(self) -> None:
        """Calls in progress finish first."""
        self._threads.shutdown(wait=False)
