"""The gateway's end of the tunnel: a `SiteLink` to one instance of an agent."""

import asyncio
import itertools
from typing import TypeVar

import msgspec

from tidegate.logs import request_id
from tidegate.profiling.model import Advice, Profile
from tidegate.protocol.call_counts import CallCounts
from tidegate.protocol.messages import (
    DatasetQuery,
    DatasetSummary,
    EngineTrial,
    ExampleResult,
    News,
    Proposal,
    Query,
    Registration,
    Signature,
    SiteState,
    StepSummary,
)
from tidegate.protocol.previews import Preview, PreviewQuery
from tidegate.runs.record import RunOrder
from tidegate.schema.errors import Failed, Problem, Unavailable, error_for
from tidegate.schema.names import quoted
from tidegate.tunnel import tunnel_pb2 as pb
from tidegate.tunnel.framing import Inbox, Outbox
from tidegate.tunnel.stream import Stream, drive

Reply = TypeVar("Reply")

_MAX_CALLS, _MAX_OTHERS = 8192, 1024
"""Under way at once. Counted apart, so that a flood of calls cannot hold up a revocation."""


class NotSent(Unavailable):
    """The instance has not seen the request."""


class Lost(Unavailable):
    """The stream ended with the request under way, so the instance may have acted on it."""


class RemoteSite:
    def __init__(self, name: str) -> None:
        self.leaving = asyncio.Event()
        """Set when the instance asks for no new calls."""
        self._name = quoted(name)
        self._outbox, self._inbox = Outbox(paces=True), Inbox()
        self._numbers = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[bytes]] = {}
        self._others, self._closed = 0, False
        self._loop = asyncio.get_running_loop()

    async def run(self, stream: Stream) -> None:
        """Until the stream ends. Then whoever still waits hears so at once."""
        try:
            await drive(stream, self._outbox, self._receive)
        finally:
            self._closed = True
            for reply in self._waiting.values():
                if not reply.done():
                    reply.set_exception(Lost(f"the agent {self._name} went offline before it answered"))

    def release(self) -> None:
        """Tells an instance that is leaving that no call is left."""
        self._outbox.put(pb.Frame(kind=pb.DRAIN), b"")

    def _receive(self, frame: pb.Frame) -> None:
        reply = self._waiting.get(frame.exchange)
        if reply is None and frame.kind == pb.DRAIN:
            self.leaving.set()
        if reply is None or reply.done() or (body := self._inbox.take(frame)) is None:
            return
        if frame.status:
            reply.set_exception(error_for(frame.status, body.decode(errors="replace")))
        else:
            reply.set_result(body)

    async def exchange(self, frame: pb.Frame, body: bytes) -> bytes:
        if self._closed:
            raise NotSent(f"the agent {self._name} is offline")
        if is_other := frame.kind != pb.CALL:
            is_full = self._outbox.overfull or self._others >= _MAX_OTHERS
        else:
            is_full = self._outbox.full or len(self._waiting) - self._others >= _MAX_CALLS
        if is_full:
            raise NotSent(f"the link to the agent {self._name} is overloaded")
        number = frame.exchange = next(self._numbers)
        reply: asyncio.Future[bytes] = self._loop.create_future()
        self._waiting[number] = reply
        self._others += is_other
        self._outbox.put(frame, body)
        try:
            return await reply
        except asyncio.CancelledError:
            self._outbox.withdraw(number)
            self._inbox.forget(number)
            self._outbox.put(pb.Frame(exchange=number, kind=pb.CANCEL), b"")
            raise
        finally:
            del self._waiting[number]
            self._others -= is_other

    async def _ask(self, kind: pb.Kind, message: object, reply: type[Reply]) -> Reply:
        body = await self.exchange(pb.Frame(kind=kind), msgspec.json.encode(message))
        try:
            return msgspec.json.decode(body, type=reply)
        except msgspec.DecodeError:
            raise Failed(f"the agent {self._name} sent a reply that cannot be read") from None

    async def call(self, identifier: str, deployment: str, body: bytes, timeout: float) -> bytes:
        frame = pb.Frame(
            kind=pb.CALL,
            identifier=identifier,
            deployment=deployment,
            timeout=timeout,
            request=request_id.get(),
        )
        return await self.exchange(frame, body)

    async def follow(self, state: SiteState) -> None:
        await self._ask(pb.FOLLOW, state, type(None))

    async def check(self, proposal: Proposal) -> list[Problem]:
        return await self._ask(pb.CHECK, proposal, list[Problem])

    async def prepare(self, proposal: Proposal) -> Signature:
        return await self._ask(pb.PREPARE, proposal, Signature)

    async def start_run(self, order: RunOrder) -> None:
        await self._ask(pb.START_RUN, order, type(None))

    async def cancel_run(self, run: str) -> bool:
        return await self._ask(pb.CANCEL_RUN, run, bool)

    async def discard_run(self, run: str) -> None:
        await self._ask(pb.DISCARD_RUN, run, type(None))

    async def datasets(self, query: DatasetQuery) -> list[DatasetSummary]:
        return await self._ask(pb.DATASETS, query, list[DatasetSummary])

    async def profile(self, query: DatasetQuery) -> Profile:
        return await self._ask(pb.PROFILE, query, Profile)

    async def suggest(self, query: DatasetQuery) -> Advice:
        return await self._ask(pb.SUGGEST, query, Advice)

    async def explain(self, proposal: Proposal) -> list[Query]:
        return await self._ask(pb.EXPLAIN, proposal, list[Query])

    async def try_engine(self, trial: EngineTrial) -> list[ExampleResult]:
        return await self._ask(pb.TRY_ENGINE, trial, list[ExampleResult])

    async def steps(self) -> list[StepSummary]:
        return await self._ask(pb.STEPS, None, list[StepSummary])

    async def plugin_modules(self) -> dict[str, list[str]]:
        return await self._ask(pb.PLUGIN_MODULES, None, dict[str, list[str]])

    async def preview(self, query: PreviewQuery) -> Preview:
        return await self._ask(pb.PREVIEW, query, Preview)

    async def call_counts(self, identifier: str) -> CallCounts:
        return await self._ask(pb.CALL_COUNTS, identifier, CallCounts)

    async def registered(self, registration: Registration) -> None:
        await self._ask(pb.REGISTERED, registration, type(None))

    async def news(self, cursor: int) -> News:
        return await self._ask(pb.NEWS, cursor, News)

    async def new_key(self) -> str:
        return await self._ask(pb.NEW_KEY, None, str)

    async def use_certificate(self, certificate: str) -> None:
        await self._ask(pb.CERTIFICATE, certificate, type(None))
