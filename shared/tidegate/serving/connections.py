"""Accepts connections, bounds their number, and lets go of them without failing a call.

uvicorn's own server would not do: `limit_concurrency` counts a connection only after its TLS handshake and
also refuses health checks, and its shutdown closes connections on which a request may be on its way.
"""

import asyncio
import logging
import resource
import socket
import ssl
import sys
import time
from contextlib import suppress
from email.utils import formatdate
from typing import cast

import uvicorn

from tidegate.serving import protocol, tls
from tidegate.serving.asgi import App, Message, Receive, Send, problem
from tidegate.serving.backoff import Attempt, Backoff
from tidegate.serving.protocol import REPORTS, HttpProtocol, Serving
from tidegate.serving.proxies import Proxies
from tidegate.tasks import Tasks

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 8192
"""Well above a service's `concurrency`, so that one service's refused callers leave room for the others."""
IDLE_SECONDS = 75
"""Longer than the 60 s that nginx and most balancers keep a connection, so that they close it first."""
GRACE_SECONDS = 1
"""How long a connection may be idle while the server drains or is full."""
DRAIN_SECONDS = 30
LOOK_SECONDS = 1.0
_DRAINING_LOOK_SECONDS = 0.05
_SO_BINDTOIFINDEX = 62
_HANDSHAKES_AT_ONCE = 32


def _most_connections() -> int:
    """Half of the files that the process may open stay free for data sources, agents and workers."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 4 * MAX_CONNECTIONS if hard == resource.RLIM_INFINITY else min(4 * MAX_CONNECTIONS, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return MAX_CONNECTIONS if soft == resource.RLIM_INFINITY else min(MAX_CONNECTIONS, soft // 2)


class Connections:
    """Past the limit, some more are accepted only to be told 503. The rest wait in the kernel's queue."""

    def __init__(self, app: App, listener: socket.socket, context: ssl.SSLContext | None) -> None:
        self._config = uvicorn.Config(
            app, ws="none", interface="asgi3", access_log=False, log_config=None, proxy_headers=False
        )
        self._app, self._listener, self._tls = app, listener, context
        self._loop, self._serving = asyncio.get_running_loop(), Serving()
        self._open = cast(set[HttpProtocol], self._serving.connections)
        self._opening, self._backoff = Tasks(), Backoff()
        self._most = _most_connections()
        self._handshakes = asyncio.Semaphore(_HANDSHAKES_AT_ONCE)
        listener.setblocking(False)
        listener.listen(MAX_CONNECTIONS)
        self._look(0)

    def _count(self) -> int:
        return len(self._open) + len(self._opening)

    def _accept(self) -> None:
        while self._count() < self._most * 9 // 8 + 1:
            try:
                accepted, _ = self._listener.accept()
            except BlockingIOError:
                return
            except ConnectionError:
                continue
            except OSError as error:
                log.error("a connection cannot be accepted: %s", error.strerror)
                break
            self._opening.spawn(self._begin(accepted, self._count() >= self._most))
        self._loop.remove_reader(self._listener.fileno())
        self._loop.call_later(_DRAINING_LOOK_SECONDS, self._listen)

    def _listen(self) -> None:
        if self._listener.fileno() >= 0:
            self._loop.add_reader(self._listener.fileno(), self._accept)

    async def _begin(self, accepted: socket.socket, is_extra: bool) -> None:
        made = HttpProtocol(self._config, self._serving, {"serving": self._serving}, self._loop)
        if is_extra:
            made.app, made.deadline = self._turn_away, 0
        try:
            accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                await self._wait_to_shake_hands(accepted)
                await tls.accept(accepted, made, self._tls, protocol.HEAD_SECONDS)
            else:
                await self._loop.connect_accepted_socket(lambda: made, accepted)
        except OSError:
            accepted.close()

    async def _wait_to_shake_hands(self, accepted: socket.socket) -> None:
        """A TLS handshake takes a millisecond or more, so thousands in one turn of the event loop would stop
        every call for seconds. A caller queues once it has spoken, so that silent ones hold up nobody."""
        has_spoken = asyncio.Event()
        self._loop.add_reader(accepted.fileno(), has_spoken.set)
        try:
            await asyncio.wait_for(has_spoken.wait(), protocol.HEAD_SECONDS)
        finally:
            self._loop.remove_reader(accepted.fileno())
        async with self._handshakes:
            await asyncio.sleep(0)

    async def _turn_away(self, scope: Message, receive: Receive, send: Send) -> None:
        """A full server is still alive, and worth watching."""
        if scope["path"] in REPORTS:
            return await self._app(scope, receive, send)
        self._serving.refusals["connections"] += 1
        refusal = problem(503, "the server has too many connections")
        return await self._backoff.refuse(Attempt(scope, Proxies()), refusal, send)

    def _look(self, seconds: float) -> None:
        self._serving.default_headers = [(b"date", formatdate(usegmt=True).encode())]
        is_pressed = self._listener.fileno() < 0 or self._count() >= self._most
        for connection in list(self._open):
            connection.check_deadline(seconds, GRACE_SECONDS if is_pressed else IDLE_SECONDS)
            if is_pressed:
                connection.hang_up_if_finished()

    async def serve(self) -> None:
        """Until cancelled. Time in which this process did not run is held against no caller."""
        self._listen()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._tick())
            while True:
                await asyncio.sleep(LOOK_SECONDS)
                self._look(LOOK_SECONDS)

    async def _tick(self) -> None:
        while True:
            began, used = time.monotonic(), time.thread_time()
            await asyncio.sleep(protocol.TICK_SECONDS)
            self._serving.ticks += 1
            self._serving.busy = (time.thread_time() - used) / (time.monotonic() - began)

    def retire(self) -> None:
        """From now on the server is not ready, and each answer closes its connection."""
        self._serving.lame_duck = True
        for connection in self._open:
            connection.retire(0)

    async def _close_listener(self) -> None:
        """Closing a listener resets the connections in its queue, whose callers may have sent a request.
        Bound to an interface that does not exist, it refuses new ones and keeps those."""
        if sys.platform == "linux":
            with suppress(OSError):
                self._listener.setsockopt(socket.SOL_SOCKET, _SO_BINDTOIFINDEX, 2**31 - 1)
        await asyncio.sleep(_DRAINING_LOOK_SECONDS)  # For handshakes that have begun.
        self._most += MAX_CONNECTIONS
        self._accept()
        self._loop.remove_reader(self._listener.fileno())
        self._listener.close()

    async def drain(self) -> None:
        await self._close_listener()
        for connection in self._open:
            connection.reset_deadline()
        deadline, calls = time.monotonic() + DRAIN_SECONDS, self._serving.tasks
        while (self._count() or calls) and time.monotonic() < deadline:
            await asyncio.sleep(_DRAINING_LOOK_SECONDS)
            self._look(_DRAINING_LOOK_SECONDS)
        if calls:
            log.error("%d requests were cut off after %d s", len(calls), DRAIN_SECONDS)
        for connection in list(self._open):
            connection.transport.abort()
        for task in (*calls, *self._opening):
            task.cancel()
