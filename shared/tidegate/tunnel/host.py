"""The agent's end of the tunnel: hands the gateway's requests to a site."""

import asyncio
import logging
from typing import Any

import grpc
import msgspec

from tidegate.logs import log_call, request_id
from tidegate.protocol.call_counts import CALLER_LEFT
from tidegate.protocol.requests import BY_NUMBER, FOLLOW, Request, SiteLink
from tidegate.schema.errors import TidegateError
from tidegate.tunnel import tunnel_pb2 as pb
from tidegate.tunnel.framing import Inbox, Outbox
from tidegate.tunnel.stream import drive

log = logging.getLogger(__name__)


class SiteHost:
    """Answers the requests of one stream. The site and the agent's identity have the handlers."""

    def __init__(
        self, stream: "grpc.aio.StreamStreamCall[Any, Any]", site: SiteLink, identity: object
    ) -> None:
        self.stream, self.has_followed = stream, False
        self._site, self._identity, self._released = site, identity, asyncio.Event()
        self._outbox, self._inbox = Outbox(), Inbox()
        self._working: dict[int, asyncio.Task[None]] = {}
        self._loop = asyncio.get_running_loop()

    async def run(self) -> None:
        """Returns when the stream ends, and stops the work whose replies can no longer be sent."""
        try:
            await drive(self.stream, self._outbox, self._receive)
        finally:
            self._released.set()
            for task in self._working.values():
                task.cancel()

    async def drain(self) -> None:
        """Returns once the gateway has the answer to every call that it sent, and will send no more."""
        self._outbox.put(pb.Frame(kind=pb.DRAIN), b"")
        await self._released.wait()

    async def _handle(self, request: Request[Any, Any], body: bytes) -> bytes:
        owner = self._identity if request.is_for_identity else self._site
        work = request.handle(owner, msgspec.json.decode(body, type=request.message))
        reply = await (asyncio.shield(work) if request.always_finishes else work)
        self.has_followed |= request is FOLLOW
        return msgspec.json.encode(reply)

    def _receive(self, frame: pb.Frame) -> None:
        if frame.kind == pb.CANCEL:
            self._inbox.forget(frame.exchange)
            self._outbox.withdraw(frame.exchange)
            if task := self._working.pop(frame.exchange, None):
                task.cancel()
        elif frame.kind == pb.DRAIN:
            self._released.set()
        elif (body := self._inbox.take(frame)) is not None:
            self._working[frame.exchange] = self._loop.create_task(self._reply(frame, body))

    async def _reply(self, frame: pb.Frame, body: bytes) -> None:
        status, is_call = 0, frame.kind == pb.CALL
        request_id.set(frame.request)
        try:
            if self._outbox.full if is_call else self._outbox.overfull:
                status, reply = 503, b"the agent's link to the gateway is overloaded"
            elif not is_call:
                reply = await self._handle(BY_NUMBER[frame.kind], body)
            else:
                reply = await self._site.call(frame.identifier, frame.deployment, body, frame.timeout)
        except TidegateError as error:
            status, reply = error.status, str(error).encode()
        except asyncio.CancelledError:
            if is_call:
                log_call(
                    frame.identifier, CALLER_LEFT, "its time was over, or its caller or the link was gone"
                )
            raise
        except Exception:
            log.exception("a request from the gateway failed")
            status, reply = 502, b"the site failed; its log has the details"
        if is_call:
            log_call(frame.identifier, status, reply.decode() if status else "")
        self._working.pop(frame.exchange, None)
        self._outbox.put(pb.Frame(exchange=frame.exchange, status=status), reply)
