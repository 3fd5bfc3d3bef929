"""Every request that a stopping server has let a caller send gets its answer."""

import asyncio
import socket
import sys
import threading
from collections import Counter
from types import SimpleNamespace

import pytest
import uvloop

from tests.cluster import free_port
from tidegate.protocol.messages import Trust
from tidegate.serving import server
from tidegate.serving.app import ServicesApp

READY = b"GET /readyz HTTP/1.1\r\n\r\n"
HEALTH = b"GET /healthz HTTP/1.1\r\n\r\n"


def serving(listener, delay=0):
    directory = SimpleNamespace(trust=Trust({"key": ""}), deployments={})
    return server.serving(ServicesApp(directory), listener, None, delay)


async def ask(streams, request):
    streams[1].write(request)
    return await streams[0].readuntil(b"}")


def test_it_turns_unready_and_goes_on_taking_connections_for_the_delay():
    async def talk():
        listener = server.listen("127.0.0.1", 0)
        where, running = listener.getsockname(), serving(listener, 1)
        await running.__aenter__()
        kept = await asyncio.open_connection(*where)
        assert b"200 OK" in await ask(kept, READY)
        stopping = asyncio.create_task(running.__aexit__(None, None, None))
        unready = await ask(kept, READY)
        assert b" 503 " in unready and b"connection: close" in unready
        healthy = await ask(new := await asyncio.open_connection(*where), HEALTH)
        assert b"200 OK" in healthy and b"connection: close" in healthy
        await stopping
        kept[1].close(), new[1].close()

    uvloop.run(talk())


def test_idle_and_unused_connections_are_served_after_the_listener_has_closed():
    async def talk():
        listener = server.listen("127.0.0.1", 0)
        where, running = listener.getsockname(), serving(listener)
        await running.__aenter__()
        idle, forgotten, unused = [await asyncio.open_connection(*where) for _ in range(3)]
        await ask(idle, HEALTH), await ask(forgotten, HEALTH)
        stopping = asyncio.create_task(running.__aexit__(None, None, None))
        while listener.fileno() >= 0:
            await asyncio.sleep(0.01)
        assert b"200 OK" in await ask(idle, HEALTH) and b"200 OK" in await ask(unused, HEALTH)
        assert await forgotten[0].read() == b""
        await stopping
        for _, writer in (idle, forgotten, unused):
            writer.close()

    uvloop.run(asyncio.wait_for(talk(), 20))


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a closing listener resets its queue")
def test_a_connection_is_either_refused_or_answered():
    outcomes = Counter()

    def call_until_refused(where, begun):
        while True:
            try:
                with socket.create_connection(where, 20) as caller, caller.makefile("rb") as answer:
                    caller.sendall(HEALTH)
                    outcomes[answer.readline()] += 1
            except ConnectionRefusedError:
                return
            except OSError as error:
                outcomes[repr(error)] += 1
            begun.set()

    async def stop_under_load():
        listener, begun = server.listen("127.0.0.1", free_port()), threading.Event()
        async with serving(listener):
            where = listener.getsockname()
            callers = [
                asyncio.create_task(asyncio.to_thread(call_until_refused, where, begun)) for _ in range(4)
            ]
            await asyncio.to_thread(begun.wait)
        await asyncio.gather(*callers)

    for _ in range(10):
        uvloop.run(stop_under_load())
    assert list(outcomes) == [b"HTTP/1.1 200 OK\r\n"]
