"""Hosts an ASGI app, and the process around it."""

import asyncio
import errno
import gc
import logging
import os
import signal
import socket
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from pathlib import Path

import uvicorn
import uvloop

from tidegate.schema.errors import Failed, Invalid
from tidegate.serving.asgi import App
from tidegate.serving.protocol import HttpProtocol

SILENT_SECONDS = 75
_DRAIN_SECONDS = 30
_SIGNALS = signal.SIGINT, signal.SIGTERM


def listen(host: str | None, port: int, option: str = "--port") -> socket.socket:
    """With no host, or with `::`, on every interface by IPv4 and IPv6."""
    try:
        if host in (None, "::") and socket.has_dualstack_ipv6():
            return socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True)
        family = socket.AF_INET6 if ":" in (host or "") else socket.AF_INET
        return socket.create_server((host or "", port), family=family)
    except OSError as error:
        if error.errno in (errno.EADDRINUSE, errno.EACCES):
            cause = os.strerror(error.errno)
            raise Failed(f"cannot listen on port {port}: {cause}; {option} sets another") from None
        raise Failed(f"cannot listen on {host}: {error.strerror}; --host must name this machine") from None


def server_context(certificate: Path, key: Path | None = None) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        if getattr(error, "reason", None) == "KEY_VALUES_MISMATCH":
            raise Invalid(
                f"{key or certificate} is not the key of the first certificate in {certificate}"
            ) from None
        files = f"{certificate} and {key}" if key else certificate
        cause = "" if isinstance(error, ssl.SSLError) else f": {error.strerror}"
        raise Invalid(f"cannot read a PEM certificate and its unencrypted key from {files}{cause}") from None
    return context


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    def hang_up_on_finished_callers(self) -> None:
        """Closing TLS waits for the caller to close too, which an idle one never does. Ending only the
        reading side stops that wait, and still delivers what has been written."""
        for connection in self.server_state.connections:
            if connection.transport.is_closing() and (open_ := connection.transport.get_extra_info("socket")):
                with suppress(OSError), socket.socket(fileno=os.dup(open_.fileno())) as copy:
                    copy.shutdown(socket.SHUT_RD)


@asynccontextmanager
async def serving(app: App, listener: socket.socket, tls: ssl.SSLContext | None) -> AsyncIterator[None]:
    """On the way out, calls in progress finish first."""
    config = uvicorn.Config(
        app,
        http=HttpProtocol,
        ws="none",
        lifespan="off",
        interface="asgi3",
        access_log=False,
        log_config=None,
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=SILENT_SECONDS,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
        ssl_context_factory=(lambda *_: tls) if tls else None,
    )
    server = _Server(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        while not task.done():
            await asyncio.wait([task], timeout=0.1)
            server.hang_up_on_finished_callers()
        await task


def run_until_signalled(server: AbstractAsyncContextManager[object]) -> None:
    """SIGTERM or Ctrl-C stops it in good order. A second one ends the process at once."""

    async def main() -> None:
        stop = asyncio.Event()

        def signalled() -> None:
            stop.set()
            for number in _SIGNALS:
                signal.signal(number, signal.SIG_DFL)

        for number in _SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, signalled)
        async with server:
            # What start-up made is here to stay, and the collector need not walk it during calls.
            gc.freeze()
            await stop.wait()

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    for package in ("tidegate", "tidegate_gateway", "tidegate_agent"):
        logging.getLogger(package).setLevel(logging.INFO)
    uvloop.run(main())
