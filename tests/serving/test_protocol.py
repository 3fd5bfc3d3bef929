import asyncio
import http.client
import socket
from contextlib import closing, suppress

import pytest
import uvloop

from tidegate.serving import connections, protocol, server
from tidegate.serving.asgi import HungUp, Response, problem, read_body

OFFER = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAEAAEAA\r\n"
LAST = b"POST / HTTP/1.1\r\nConnection: close\r\nContent-Length: 4\r\n\r\nlast"


async def echo(scope, receive, send):
    with suppress(HungUp):
        await Response(b"<%b>" % await read_body(receive, None, 1 << 20))(scope, receive, send)


def heard_after(*pieces, app=echo):
    """All that the server says until it closes the connection."""

    async def talk():
        listener, heard = server.listen("127.0.0.1", 0), b""
        async with server.serving(app, listener, None), asyncio.timeout(30):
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


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connections, "LOOK_SECONDS", 0.02)
    monkeypatch.setattr(connections, "IDLE_SECONDS", 0.2)
    monkeypatch.setattr(protocol, "HEAD_SECONDS", 0.2)
    monkeypatch.setattr(protocol, "STALLED_SECONDS", 0.2)


def test_a_silent_connection_is_closed(impatient):
    assert heard_after(b"") == b""
    assert heard_after(b"GET / HTTP/1.1\r\n\r\n").endswith(b"<>")


async def dripping(start, drop, drops):
    listener = server.listen("127.0.0.1", 0)
    async with server.serving(echo, listener, None), asyncio.timeout(30):
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        writer.write(start)
        heard = asyncio.create_task(reader.readline())
        while drops and not (await asyncio.wait([heard], timeout=0.01))[0]:
            writer.write(drop)
            drops -= 1
        await heard
        writer.close()
    return heard.result(), drops


@pytest.mark.parametrize(
    "start", [b"GET / HTTP/1.1\r\nA: ", b"POST / HTTP/1.1\r\nContent-Length: 5000\r\n\r\n"]
)
def test_a_request_that_drips_is_refused_while_it_still_drips(start, impatient):
    heard, left = uvloop.run(dripping(start, b"a", 2000))
    assert heard.startswith(b"HTTP/1.1 408") and left


def test_a_slow_upload_that_keeps_moving_is_served(impatient):
    start = b"POST / HTTP/1.1\r\nContent-Length: 60000\r\n\r\n"
    assert uvloop.run(dripping(start, b"a" * 1000, 60))[0].startswith(b"HTTP/1.1 200")


def test_an_answer_that_is_never_read_is_dropped(impatient):
    async def talk():
        ended = asyncio.Event()

        async def large(scope, receive, send):
            await Response(bytes(32 << 20))(scope, receive, send)
            ended.set()

        listener = server.listen("127.0.0.1", 0)
        async with server.serving(large, listener, None), asyncio.timeout(30):
            with socket.create_connection(listener.getsockname()) as caller:
                caller.sendall(b"GET / HTTP/1.1\r\n\r\n")
                await ended.wait()
                return len(await asyncio.to_thread(caller.makefile("rb").read))

    assert 0 < uvloop.run(talk()) < 32 << 20


@pytest.mark.parametrize(
    ("sent", "status"),
    [(b"GET / HTTP/1.1\r\n" + b"a:\r\n" * 300 + end, b"431") for end in (b"", b"\r\n")]
    + [(b"GET / HTTP/1.1\r\n\r\n" * 1000, b"429")],
    ids=["unfinished headers", "headers", "pipelined requests"],
)
def test_many_small_things_are_refused(sent, status, caplog):
    assert heard_after(sent).startswith(b"HTTP/1.1 " + status)
    assert not caplog.records


def test_connections_past_the_limit_hear_503_until_idle_ones_have_made_room(monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 8)

    async def talk():
        listener, writers = server.listen("127.0.0.1", 0), []

        async def ask(path=b"/"):
            reader, writer = await asyncio.open_connection(*listener.getsockname())
            writers.append(writer)
            writer.write(b"GET %b HTTP/1.1\r\n\r\n" % path)
            return await reader.readuntil(b"\r\n\r\n")

        async with server.serving(echo, listener, None), asyncio.timeout(30):
            heads = [await ask() for _ in range(9)]
            assert b"200 OK" in await ask(b"/healthz")
            while b"200 OK" not in await ask():
                await asyncio.sleep(0.1)
            for writer in writers:
                writer.close()
        return heads

    *served, refused = uvloop.run(talk())
    assert all(b"200 OK" in each for each in served)
    assert refused.startswith(b"HTTP/1.1 503") and b"retry-after: 1" in refused


@pytest.mark.parametrize("when", ["asked", "stopping"])
def test_an_answer_that_ends_the_connection_reaches_a_caller_who_is_still_sending(when):
    def call(address):
        with closing(http.client.HTTPConnection(*address, timeout=30)) as caller:
            caller.request("POST", "/", bytes(16 << 20), {"Connection": "close"} if when == "asked" else {})
            answer = caller.getresponse()
            return answer.status, answer.headers["retry-after"], answer.headers["connection"]

    async def talk():
        async def refuse(scope, receive, send):
            if when == "stopping":
                served.retire()
            await problem(503, "full").send(send)

        listener = server.listen("127.0.0.1", 0)
        served = connections.Connections(refuse, listener, None)
        serving = asyncio.create_task(served.serve())
        try:
            return await asyncio.to_thread(call, listener.getsockname())
        finally:
            serving.cancel()
            await served.drain()

    assert uvloop.run(talk()) == (503, "1", "close")


def test_a_caller_who_never_sends_the_rest_of_a_refused_body_is_let_go(impatient):
    head = b"POST / HTTP/1.1\r\nConnection: close\r\nContent-Length: 9\r\n\r\n"
    assert heard_after(head, app=problem(503, "full")).startswith(b"HTTP/1.1 503")
