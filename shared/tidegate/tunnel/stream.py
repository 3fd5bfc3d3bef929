"""What both ends of the tunnel agree on, and the loop that drives either."""

import asyncio
import os
from collections.abc import Callable
from typing import Any, Protocol

import grpc

from tidegate.tunnel.framing import Outbox
from tidegate.tunnel.tunnel_pb2 import Frame, Frames

PROTOCOL = "1"
SERVICE, METHOD = "tidegate.tunnel.Tunnel", "Connect"

GATEWAY_NAME = "gateway.tidegate.internal"
"""The name in the gateway's tunnel certificate. No agent's certificate can have it."""

KEEPALIVE: list[tuple[str, int | str]] = [
    ("grpc.keepalive_time_ms", 5000),
    ("grpc.keepalive_timeout_ms", 8000),
    ("grpc.http2.ping_timeout_ms", 8000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 2000),
]
"""Without these, a link that is dropped in silence goes unnoticed for minutes."""


def configure_grpc() -> None:
    """Comes before any other use of gRPC. Names then resolve as for any program on the machine, and gRPC
    writes no line of its own for each failed attempt: the agent says why, once."""
    os.environ.setdefault("GRPC_DNS_RESOLVER", "native")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")


class Stream(Protocol):
    async def read(self) -> Any: ...

    async def write(self, message: Frames, /) -> None: ...


async def drive(stream: Stream, outbox: Outbox, receive: Callable[[Frame], None]) -> None:
    """Returns when the other end closes the stream. `receive` must do no work of its own."""

    async def read() -> None:
        while (message := await stream.read()) is not grpc.aio.EOF:
            for frame in message.frames:
                receive(frame)

    tasks = [asyncio.create_task(read()), asyncio.create_task(outbox.pump(stream.write))]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for outcome in await asyncio.gather(*done, return_exceptions=True):
            if isinstance(outcome, Exception):
                raise outcome
    finally:
        for task in tasks:
            task.cancel()
