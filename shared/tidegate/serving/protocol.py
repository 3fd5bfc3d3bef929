"""uvicorn's HTTP/1.1, made fit to face callers with no proxy before it."""

import asyncio

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from tidegate.serving.asgi import problem

MAX_HEAD_BYTES = 64 << 10


class HttpProtocol(HttpToolsProtocol):
    """Bounds the memory and the time that an unfinished request may take, and declines offers to upgrade.

    Java's client offers HTTP/2 by default. The parser then skips the request's body, so the request is parsed
    again without the offer.
    """

    _unparsed = 0
    _head_without_offer = b""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._close_if_silent()

    def connection_lost(self, exc: Exception | None) -> None:
        self._unset_keepalive_if_required()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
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
                return self._refuse(400, "the request is not valid HTTP/1.1")
        if self._unparsed > MAX_HEAD_BYTES:
            return self._refuse(431, f"the request's headers are over {MAX_HEAD_BYTES >> 10} KiB")
        cycle = self.cycle
        if cycle is None or cycle.response_complete or (cycle.more_body and not self.pipeline):
            self._close_if_silent()
        return None

    def on_headers_complete(self) -> None:
        self._unparsed = 0
        if not self.parser.should_upgrade():
            super().on_headers_complete()
        elif (method := self.parser.get_method()) != b"CONNECT":
            lines = [b"%b %b HTTP/%b" % (method, self.url, self.parser.get_http_version().encode())]
            lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
            self._head_without_offer = b"\r\n".join([*lines, b"", b""])

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        super().on_body(body)

    def _should_upgrade(self) -> bool:
        """uvicorn ignores the rest of a message for which this holds."""
        return True

    def _close_if_silent(self) -> None:
        self.timeout_keep_alive_task = self.loop.call_later(
            self.timeout_keep_alive, self.timeout_keep_alive_handler
        )

    def _refuse(self, status: int, detail: str) -> None:
        response = problem(status, detail, ((b"connection", b"close"),))
        headers = (*response.headers, (b"content-length", b"%d" % len(response.body)))
        head = b"".join(b"%b: %b\r\n" % header for header in headers)
        self.transport.write(STATUS_LINE[status] + head + b"\r\n" + response.body)
        self.transport.close()
