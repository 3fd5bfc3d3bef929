"""A call that takes the short ways behaves as one that does not."""

import asyncio
import re
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
import uvloop

from tidegate.protocol.messages import Trust
from tidegate.serving import server
from tidegate.serving.app import ServicesApp
from tidegate.serving.tokens import Grant, TokenChecker


class Echo:
    """Never answers the body `wait`."""

    def __init__(self):
        self.trust, self.begun, self.stopped = Trust(), asyncio.Event(), asyncio.Event()
        self.deployments = {"echo": SimpleNamespace(id="1", timeout=600, service={})}

    async def call(self, identifier, deployment, body, timeout):
        if body == b"wait":
            self.begun.set()
            try:
                await asyncio.Event().wait()
            finally:
                self.stopped.set()
        return b"{%b}" % body


@pytest.fixture(autouse=True)
def any_token(monkeypatch):
    monkeypatch.setattr(TokenChecker, "check", lambda *_: Grant("key", "call", None, 0))


@asynccontextmanager
async def connected():
    listener, echo = server.listen("127.0.0.1", 0), Echo()
    async with server.serving(ServicesApp(echo), listener, None), asyncio.timeout(30):
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        yield echo, reader, writer
        writer.close()


def request(body, header=b""):
    head = b"POST /v1/api/services/echo HTTP/1.1\r\nX-Request-Id: r\r\n%bContent-Length: %d\r\n\r\n"
    return head % (header, len(body)) + body


def test_pipelined_calls_get_their_own_answers_with_the_same_headers_by_either_way():
    async def talk():
        async with connected() as (_, reader, writer):
            writer.write(request(b"1") + request(b"2") + request(b"3", b"Connection: close\r\n"))
            return re.sub(rb"date: [^\r]+ GMT", b"date", await reader.read())

    head = b"HTTP/1.1 200 OK\r\ndate\r\ncontent-type: application/json\r\n"
    head += b"content-length: 3\r\nx-request-id: r\r\n"
    assert uvloop.run(talk()) == b"%b\r\n{1}%b\r\n{2}%bconnection: close\r\n\r\n{3}" % (head, head, head)


@pytest.mark.parametrize("seconds", [b"0.01", b"0.15"])
def test_a_call_ends_at_its_deadline_and_its_connection_serves_on(seconds):
    async def talk():
        async with connected() as (_, reader, writer):
            writer.write(request(b"wait", b"Request-Timeout: %b\r\n" % seconds))
            assert b"longer than %b s" % seconds in await reader.readuntil(b"}")
            writer.write(request(b"1"))
            assert (await reader.readuntil(b"}")).endswith(b"{1}")

    uvloop.run(talk())


def test_a_call_is_stopped_when_its_caller_hangs_up():
    async def talk():
        async with connected() as (echo, _, writer):
            writer.write(request(b"wait"))
            await echo.begun.wait()
            writer.close()
            await echo.stopped.wait()

    uvloop.run(talk())
