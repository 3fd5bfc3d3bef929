"""Hosts an ASGI app, and the process around it."""

import asyncio
import gc
import logging
import signal
import socket
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from pathlib import Path

import uvicorn
import uvloop

from tidegate.schema.errors import Failed, Invalid
from tidegate.serving.asgi import App

_DRAIN_SECONDS = 30


def listen(host: str | None, port: int) -> socket.socket:
    """With no host, on every interface."""
    try:
        if host is None and socket.has_dualstack_ipv6():
            return socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True)
        family = socket.AF_INET6 if ":" in (host or "") else socket.AF_INET
        return socket.create_server((host or "", port), family=family)
    except OSError as error:
        raise Failed(f"cannot listen on port {port}: {error.strerror}; --port sets another") from None


def server_context(certificate: Path, key: Path | None = None) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        wanted = "a PEM certificate with its unencrypted key"
        raise Invalid(f"{certificate} and {key or certificate} are not {wanted}: {error.strerror}") from None
    return context


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


@asynccontextmanager
async def serving(app: App, listener: socket.socket, tls: ssl.SSLContext | None) -> AsyncIterator[None]:
    """On the way out, calls in progress finish first."""
    config = uvicorn.Config(
        app,
        http="httptools",
        ws="none",
        lifespan="off",
        interface="asgi3",
        access_log=False,
        log_config=None,
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
        ssl_context_factory=(lambda *_: tls) if tls else None,
    )
    server = _Server(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await task


def run_until_signalled(server: AbstractAsyncContextManager[object]) -> None:
    async def main() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with server:
            # What start-up made is here to stay, and the collector need not walk it during calls.
            gc.freeze()
            await stop.wait()

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    for package in ("tidegate", "tidegate_gateway", "tidegate_agent"):
        logging.getLogger(package).setLevel(logging.INFO)
    uvloop.run(main())
