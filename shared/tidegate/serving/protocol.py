"""Extends uvicorn's HTTP/1.1, so that it can face callers with no proxy before it.

uvicorn has no option for a deadline on a request's head or body, nor for a limit on headers with its fast
parser. So this module uses its internals, and pyproject.toml bounds its version.
"""

import asyncio
import os
import socket
import time
import weakref
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from typing import cast

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle
from uvicorn.server import ServerState

from tidegate.serving.asgi import Message, problem

REPORTS = ("/healthz", "/readyz", "/metrics")
MAX_HEAD_BYTES = 64 << 10
MAX_HEADERS = 200
MAX_PIPELINED = 32
HEAD_SECONDS = 10
STALLED_SECONDS = 30
LEAST_BYTES_A_SECOND = 8 << 10
TICK_SECONDS = 0.1
_AT_ONCE_TICKS = 3


class Serving(ServerState):
    """What a server's connections share. `lame_duck` says that it drains."""

    def __init__(self) -> None:
        super().__init__()
        self.refusals = Counter[str]()
        """By cause."""
        self.ticks = 0
        """A clock that counts `TICK_SECONDS` as one, and a longer turn of the event loop as one too."""
        self.busy = 0.0
        """The part of a core that the event loop has used lately."""

    @staticmethod
    def of(scope: Message) -> "Serving":
        serving: Serving = scope["state"]["serving"]
        return serving


class _Lingering:
    """The transport of a request whose answer ends the connection. Closing a socket while a body is arriving
    resets it, and the caller would lose the answer. So `on_message_complete` closes it instead."""

    def __init__(self, cycle: RequestResponseCycle) -> None:
        self._cycle, self._close = weakref.proxy(cycle), cycle.transport.close
        self.write, self.is_closing = cycle.transport.write, cycle.transport.is_closing

    def close(self) -> None:
        if not (self._cycle.response_complete and self._cycle.more_body):
            self._close()


class HttpProtocol(HttpToolsProtocol):
    """Bounds the memory and the time that a caller may take, and declines offers to upgrade.

    Java's client offers HTTP/2 by default. The parser then skips the request's body, so the request is parsed
    again without the offer.
    """

    server_state: Serving

    _unparsed = _received = _answered = 0
    _head_without_offer = b""
    _refusal = 400, "the request is not valid HTTP/1.1"
    _seen, _position, _spent = ("", 0), 0, 0.0
    _held: RequestResponseCycle | None = None
    _told: Hashable = None
    _told_until, _told_at_tick = 0.0, 0

    @staticmethod
    def of(scope: Message) -> "HttpProtocol":
        connection: HttpProtocol = scope["state"]["connection"]
        return connection

    @property
    def is_new(self) -> bool:
        """Whether no request has been answered on it yet."""
        return not self._answered

    def tell_to_wait(self, caller: Hashable, seconds: float) -> None:
        """Remembers the last `Retry-After` that was sent on this connection, and to whom."""
        self._told, self._told_until = caller, time.monotonic() + seconds
        self._told_at_tick = self.server_state.ticks

    @property
    def should_be_waiting(self) -> Hashable:
        """The caller whose `Retry-After` has not passed, or None. At a very busy server, the time may pass
        before the refused body and the next request have been read, so the ticks count too."""
        is_at_once = self.server_state.ticks - self._told_at_tick < _AT_ONCE_TICKS
        return self._told if is_at_once or time.monotonic() < self._told_until else None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # Weak, so that a closed connection's buffers are freed without waiting for the collector.
        self.app_state["connection"] = weakref.proxy(self)

    def data_received(self, data: bytes) -> None:
        self._unparsed += len(data)
        while True:
            try:
                self.parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as upgrade:
                if not self._head_without_offer:
                    return self._refuse(400, "this server is not a proxy")
                data, self._head_without_offer = self._head_without_offer + data[upgrade.args[0] :], b""
                self.parser = httptools.HttpRequestParser(self)
            except httptools.HttpParserError:
                return self._refuse(*self._refusal)
        if self._unparsed > MAX_HEAD_BYTES or len(self.headers or ()) > MAX_HEADERS:
            self._refuse(
                431, f"the request has over {MAX_HEAD_BYTES >> 10} KiB of headers, or over {MAX_HEADERS}"
            )
        return None

    def on_headers_complete(self) -> None:
        self._unparsed = 0
        if len(self.headers) > MAX_HEADERS:
            self._refusal = 431, f"the request has over {MAX_HEADERS} headers"
            raise httptools.HttpParserError
        if len(self.pipeline) >= MAX_PIPELINED:
            self._refusal = 429, f"over {MAX_PIPELINED} requests were sent without waiting for an answer"
            raise httptools.HttpParserError
        if not self.parser.should_upgrade():
            super().on_headers_complete()
            if not self.cycle.keep_alive:
                self._linger()
        elif (method := self.parser.get_method()) != b"CONNECT":
            lines = [b"%b %b HTTP/%b" % (method, self.url, self.parser.get_http_version().encode())]
            lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
            self._head_without_offer = b"\r\n".join([*lines, b"", b""])

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        self._received += len(body)
        if self.cycle is not self._held:
            super().on_body(body)

    def on_message_complete(self) -> None:
        """Also of a request that was refused before its body came."""
        if not self.parser.should_upgrade():
            self.cycle.more_body = False
            self.cycle.message_event.set()
            if self.cycle.response_complete:
                self._told_at_tick = self.server_state.ticks
                if not self.cycle.keep_alive:
                    self.transport.close()

    def on_response_complete(self) -> None:
        """Sets no timer, which would cost every call. `check_deadline` keeps the deadlines."""
        self._answered += 1
        if self.transport.is_closing():
            return
        if self.pipeline:
            self._start_asgi_task(*self.pipeline.pop())
        else:
            self.cycle.body.clear()
        self.flow.resume_reading()

    def retire(self, within: float) -> None:
        super().retire(within)
        if self.cycle and not self.cycle.response_started:
            self._linger()
        if self._held:
            self._held.message_event.set()

    def _linger(self) -> None:
        self.cycle.transport = cast(asyncio.Transport, _Lingering(self.cycle))

    async def hold(self, seconds: float) -> None:
        """Waits before a refusal is sent, unless the caller leaves or the server stops. The request's body is
        dropped as it arrives: left unread, thousands of them would use up the system's memory for sockets."""
        if seconds <= 0 or self.transport.is_closing():
            return
        cycle = self.cycle
        if not self.pipeline:  # Otherwise the refused request has arrived whole, and `cycle` is a later one.
            self._held = cycle
            cycle.body.clear()
            self.flow.resume_reading()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while not (cycle.disconnected or self.server_state.lame_duck):
                        cycle.message_event.clear()
                        await cycle.message_event.wait()
        finally:
            self._held = None

    def _should_upgrade(self) -> bool:
        """uvicorn ignores the rest of a message for which this holds."""
        return True

    def _awaited(self) -> str:
        """Says what the server is waiting for the caller to do."""
        cycle = self.cycle
        if self.flow.write_paused or self.transport.is_closing():
            return "reading"
        if self.pipeline or self._held:
            return "nothing"
        if cycle and cycle.more_body:
            return "body"
        if cycle and not cycle.response_complete:
            return "nothing"
        return "request" if self.scope is (cycle and cycle.scope) else "headers"

    def check_deadline(self, seconds: float, idle_seconds: float) -> None:
        """Hangs up on a caller that is too slow. Each byte moved earns back some of the time spent."""
        awaited, cycle = self._awaited(), self.cycle
        unsent = self.transport.get_write_buffer_size() + (cycle.expected_content_length if cycle else 0)
        moved, self._position = self._received - unsent - self._position, self._received - unsent
        if self._seen != (awaited, self._answered):
            self._seen, self._spent = (awaited, self._answered), 0
            return
        self._spent = max(0, self._spent + seconds - max(0, moved) / LEAST_BYTES_A_SECOND)
        if awaited == "request":
            # A new connection's first request is on its way, and gets longer than a further one.
            if self._spent >= (idle_seconds if cycle else max(idle_seconds, HEAD_SECONDS / 3)):
                self.transport.close()
        elif awaited == "body" and cycle.response_complete and not cycle.keep_alive:
            if self._spent >= min(idle_seconds, STALLED_SECONDS):
                self.transport.close()
        elif awaited != "nothing" and self._spent >= (
            HEAD_SECONDS if awaited == "headers" else STALLED_SECONDS
        ):
            self.server_state.refusals["slow_caller"] += 1
            if awaited == "reading" or (awaited == "body" and cycle.response_started):
                self.transport.abort()
            else:
                self._refuse(408, f"the request's {awaited} came too slowly")

    def reset_deadline(self) -> None:
        """Gives the caller its whole time again."""
        self._spent = 0

    def hang_up_if_finished(self) -> None:
        """Closing TLS waits for the caller to close too, which an idle one never does. Ending only the
        reading side stops that wait, and still delivers what has been written."""
        if self.transport.is_closing() and (open_ := self.transport.get_extra_info("socket")):
            with suppress(OSError), socket.socket(fileno=os.dup(open_.fileno())) as copy:
                copy.shutdown(socket.SHUT_RD)

    def _refuse(self, status: int, detail: str) -> None:
        response = problem(status, detail, ((b"connection", b"close"),))
        headers = (*response.headers, (b"content-length", b"%d" % len(response.body)))
        head = b"".join(b"%b: %b\r\n" % header for header in headers)
        self.transport.write(STATUS_LINE[status] + head + b"\r\n" + response.body)
        self.transport.close()
        for cycle in (self.cycle, *(each for each, _ in self.pipeline)):
            if cycle:
                cycle.disconnected = True
