"""The gateway's end of the tunnel: a `SiteLink` to one instance of an agent."""

import asyncio
import itertools

import msgspec

from tidegate.logs import request_id
from tidegate.protocol.requests import Message, Reply, Request
from tidegate.schema.errors import Failed, Unavailable, error_for
from tidegate.schema.names import quoted
from tidegate.tunnel import tunnel_pb2 as pb
from tidegate.tunnel.framing import Inbox, Outbox
from tidegate.tunnel.stream import Stream, drive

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

    async def ask(self, request: Request[Message, Reply], message: Message) -> Reply:
        body = await self.exchange(pb.Frame(kind=request.number), msgspec.json.encode(message))
        try:
            return msgspec.json.decode(body, type=request.reply)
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
