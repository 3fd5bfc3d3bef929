"""The agent's end of the tunnel: hands the gateway's requests to a site."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any, Protocol

import msgspec

from tidegate.logs import log_call, request_id
from tidegate.protocol.call_counts import CALLER_LEFT
from tidegate.protocol.messages import DatasetQuery, EngineTrial, Proposal, Registration, SiteLink, SiteState
from tidegate.protocol.previews import PreviewQuery
from tidegate.runs.record import RunOrder
from tidegate.schema.errors import TidegateError
from tidegate.tunnel import tunnel_pb2 as pb
from tidegate.tunnel.framing import Inbox, Outbox
from tidegate.tunnel.stream import Stream, drive

log = logging.getLogger(__name__)


class Renewable(Protocol):
    async def new_key(self) -> str: ...

    async def use_certificate(self, certificate: str) -> None: ...


class SiteHost:
    def __init__(self, site: SiteLink, identity: Renewable) -> None:
        self.has_followed = False
        self._site, self._released = site, asyncio.Event()
        self._outbox, self._inbox = Outbox(), Inbox()
        self._working: dict[int, asyncio.Task[None]] = {}
        self._loop = asyncio.get_running_loop()
        self._handlers: dict[int, tuple[Any, Callable[[Any], Awaitable[object]]]] = {
            pb.FOLLOW: (SiteState, self._follow),
            pb.CHECK: (Proposal, site.check),
            pb.PREPARE: (Proposal, site.prepare),
            pb.START_RUN: (RunOrder, lambda order: asyncio.shield(site.start_run(order))),
            pb.CANCEL_RUN: (str, lambda run: asyncio.shield(site.cancel_run(run))),
            pb.DISCARD_RUN: (str, lambda run: asyncio.shield(site.discard_run(run))),
            pb.DATASETS: (DatasetQuery, site.datasets),
            pb.PROFILE: (DatasetQuery, site.profile),
            pb.SUGGEST: (DatasetQuery, site.suggest),
            pb.EXPLAIN: (Proposal, site.explain),
            pb.TRY_ENGINE: (EngineTrial, site.try_engine),
            pb.STEPS: (None, lambda _: site.steps()),
            pb.REGISTERED: (Registration, site.registered),
            pb.PLUGIN_MODULES: (None, lambda _: site.plugin_modules()),
            pb.PREVIEW: (PreviewQuery, site.preview),
            pb.CALL_COUNTS: (str, site.call_counts),
            pb.NEWS: (int, site.news),
            pb.NEW_KEY: (None, lambda _: identity.new_key()),
            pb.CERTIFICATE: (str, identity.use_certificate),
        }

    async def run(self, stream: Stream) -> None:
        """Until the stream ends. Then work that nobody can hear of is stopped."""
        try:
            await drive(stream, self._outbox, self._receive)
        finally:
            self._released.set()
            for task in self._working.values():
                task.cancel()

    async def drain(self) -> None:
        """Returns once the gateway has the answer to every call that it sent, and will send no more."""
        self._outbox.put(pb.Frame(kind=pb.DRAIN), b"")
        await self._released.wait()

    async def _follow(self, state: SiteState) -> None:
        await self._site.follow(state)
        self.has_followed = True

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
                type_, handle = self._handlers[frame.kind]
                reply = msgspec.json.encode(await handle(msgspec.json.decode(body, type=type_)))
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
