"""TLS connections carry large bodies whole, and keep little memory afterwards."""

import http.client
import socket
import ssl
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from subprocess import PIPE, Popen

import pytest

from tests.agent.certificates import CompanyAuthority

ECHO = """
import sys
from contextlib import asynccontextmanager
from tidegate.serving import asgi, protocol, server

async def echo(scope, receive, send):
    await asgi.Response(await asgi.read_body(receive, None, 1 << 30)).send(send)

@asynccontextmanager
async def running():
    listener = server.listen("127.0.0.1", 0)
    async with server.serving(echo, listener, server.server_context(*sys.argv[1:])):
        print(listener.getsockname()[1], flush=True)
        yield

protocol.HEAD_SECONDS = 2
server.run_until_signalled(running())
"""


@pytest.fixture(scope="module")
def echo(tmp_path_factory):
    """The server's process id and port, and a context that trusts it."""
    authority = CompanyAuthority(tmp_path_factory.mktemp("tls"))
    with Popen([sys.executable, "-c", ECHO, *authority.options_for("localhost")[1::2]], stdout=PIPE) as child:
        try:
            yield child.pid, int(child.stdout.readline()), ssl.create_default_context(cafile=authority.root)
        finally:
            child.kill()


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_connection_keeps_little_of_a_large_body_and_its_answer(echo):
    pid, port, context = echo
    body, resident_kib = bytes(range(251)) * 4000, []
    with ExitStack() as stack:
        for _ in range(110):
            caller = http.client.HTTPSConnection("localhost", port, timeout=30, context=context)
            stack.enter_context(closing(caller)).request("POST", "/", body)
            assert caller.getresponse().read() == body
            status = Path(f"/proc/{pid}/status").read_text()
            resident_kib.append(int(status.partition("VmRSS:")[2].split()[0]))
    assert (resident_kib[-1] - resident_kib[9]) / 100 < 250


@pytest.mark.parametrize("sent", [b"GET / HTTP/1.1\r\n\r\n", b"\x16\x03"], ids=["not TLS", "unfinished"])
def test_a_failed_handshake_ends_its_connection(echo, sent):
    with socket.create_connection(("127.0.0.1", echo[1]), 30) as caller:
        caller.sendall(sent)
        assert b"HTTP" not in caller.makefile("rb").read()
