"""Keeps a stream open to the gateway. The agent always dials; it opens no port for the gateway."""

import asyncio
import logging
import random
import time
from datetime import UTC, datetime

import grpc

from tidegate.network import proxy_for
from tidegate.schema.errors import Invalid
from tidegate.site.site import Site
from tidegate.tunnel import stream
from tidegate.tunnel.host import SiteHost
from tidegate.tunnel.tunnel_pb2 import Frames
from tidegate_agent.identity import Identity

log = logging.getLogger(__name__)

_FIRST_WAIT, _LONGEST_WAIT, _REFUSED_WAIT = 0.1, 2.5, 30
_JOIN_AGAIN = "stop it, invite it again, and run `tidegate agent join --replace`"

Options = list[tuple[str, int | str]]

_OPTIONS: Options = [
    *stream.KEEPALIVE,
    ("grpc.ssl_target_name_override", stream.GATEWAY_NAME),
    ("grpc.enable_http_proxy", 0),
    # Each attempt starts afresh, with no back-off of gRPC's own. The second is its time limit.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.min_reconnect_backoff_ms", 8000),
    ("grpc.service_config_disable_resolution", 1),
]


def _route(gateway: str) -> tuple[str, Options]:
    """The address to dial, and how. gRPC's own reading of the proxy variables knows only their lower-case
    names, takes 443 for a missing port, and drops a proxy whose password has an `@`."""
    proxy = proxy_for(gateway)
    if proxy is None:
        return gateway, _OPTIONS
    if proxy.scheme != "http":
        raise Invalid(
            "HTTPS_PROXY must be an http:// URL: the tunnel is encrypted inside the proxy's CONNECT"
        )
    headers = [("grpc.http_connect_headers", f"{name}:{value}") for name, value in proxy.headers.items()]
    return proxy.address, [*_OPTIONS, ("grpc.http_connect_server", gateway), *headers]


class Uplink:
    def __init__(self, address: str, identity: Identity, site: Site, url: str) -> None:
        stream.configure_grpc()
        self._identity, self._site = identity, site
        self._target, self._options = _route(address)
        self._where = address if self._target == address else f"{address} through the proxy {self._target}"
        self._metadata = (("tidegate-protocol", stream.PROTOCOL), ("tidegate-url", url))
        self._said = ""

    async def run(self) -> None:
        wait = _FIRST_WAIT
        while True:
            began = time.monotonic()
            code, details = await self._connect()
            wait = _FIRST_WAIT if time.monotonic() - began > 10 else min(wait * 2, _LONGEST_WAIT)
            if code == grpc.StatusCode.PERMISSION_DENIED:
                self._say(f"{details}, and serves nothing: {_JOIN_AGAIN}")
                await self._site.disown()
                wait = _REFUSED_WAIT
            elif (expires := self._identity.expires) < datetime.now(UTC):
                self._say(f"this agent's certificate expired on {expires:%Y-%m-%d %H:%M} UTC: {_JOIN_AGAIN}")
            else:
                cause = details.rpartition("last error: ")[2].removeprefix("UNKNOWN: ")
                self._say(f"no link to the gateway at {self._where}, trying again: {cause}")
            await asyncio.sleep(wait * random.uniform(0.5, 1))

    def _say(self, message: str, level: int = logging.WARNING) -> None:
        if message != self._said:
            log.log(level, "%s", message)
        self._said = message

    async def _connect(self) -> tuple[grpc.StatusCode, str]:
        """Returns why the stream ended."""
        pem = self._identity.pem
        credentials = grpc.ssl_channel_credentials(self._identity.authority, pem, pem)
        async with grpc.aio.secure_channel(f"dns:///{self._target}", credentials, self._options) as channel:
            call = channel.stream_stream(
                f"/{stream.SERVICE}/{stream.METHOD}", Frames.SerializeToString, Frames.FromString
            )(metadata=self._metadata)
            try:
                if (await call.initial_metadata()).get("tidegate-protocol"):
                    self._say(f"connected to the gateway at {self._where}", logging.INFO)
                await SiteHost(self._site, self._identity).run(call)
            except (grpc.aio.AioRpcError, asyncio.InvalidStateError):
                pass
            except Exception:
                log.exception("the link to the gateway failed")
            if not call.done():
                return grpc.StatusCode.UNAVAILABLE, "the stream ended"
            return await call.code(), await call.details() or "the gateway ended the stream"
