import asyncio
from contextlib import suppress

import pytest
import uvloop

from tidegate.serving import server
from tidegate.serving.asgi import HungUp, Response, read_body

OFFER = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAEAAEAA\r\n"
LAST = b"POST / HTTP/1.1\r\nConnection: close\r\nContent-Length: 4\r\n\r\nlast"


async def echo(scope, receive, send):
    with suppress(HungUp):
        await Response(b"<%b>" % await read_body(receive, None, 1 << 20))(scope, receive, send)


def heard_after(*pieces):
    """All that the server says until it closes the connection."""

    async def talk():
        listener, heard = server.listen("127.0.0.1", 0), b""
        async with server.serving(echo, listener, None), asyncio.timeout(30):
            reader, writer = await asyncio.open_connection(*listener.getsockname())
            for piece in pieces:
                if piece is None:
                    heard += await reader.readuntil(b"\r\n\r\n")
                else:
                    writer.write(piece)
            heard += await reader.read()
            writer.close()
        return heard

    return uvloop.run(talk())


@pytest.mark.parametrize(
    "pieces",
    [
        [b"Content-Length: 5\r\n\r\nhello"],
        [b"Transfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n0\r\n\r\n"],
        [b"Expect: 100-continue\r\nContent-Length: 5\r\n\r\n", None, b"hello"],
    ],
)
def test_a_request_that_offers_http2_keeps_its_body_and_its_connection(pieces):
    heard = heard_after(b"POST / HTTP/1.1\r\n" + OFFER + pieces[0], *pieces[1:], LAST)
    assert heard.count(b"200 OK") == 2
    assert b"<hello>" in heard and heard.endswith(b"<last>")


def test_headers_without_end_are_refused():
    assert heard_after(b"GET / HTTP/1.1\r\nCookie: " + b"a" * (64 << 10)).startswith(b"HTTP/1.1 431")


def test_long_headers_and_bodies_do_not_add_up():
    body = b"b" * 500_000
    request = b"POST / HTTP/1.1\r\nCookie: %b\r\nContent-Length: 500000\r\n\r\n%b" % (b"a" * 60_000, body)
    assert heard_after(request, request, LAST).count(b"<%b>" % body) == 2


@pytest.mark.parametrize("sent", [b"hello\r\n\r\n", b"CONNECT localhost:1 HTTP/1.1\r\n\r\n"])
def test_what_is_no_request_gets_a_problem_document(sent):
    heard = heard_after(sent)
    assert heard.startswith(b"HTTP/1.1 400") and b"application/problem+json" in heard


@pytest.mark.parametrize("sent", [b"", b"POST / HT", b"POST / HTTP/1.1\r\nContent-Length: 5\r\n\r\nhe"])
def test_a_caller_that_falls_silent_is_hung_up_on(sent, monkeypatch):
    monkeypatch.setattr(server, "SILENT_SECONDS", 0.1)
    assert heard_after(sent) == b""
