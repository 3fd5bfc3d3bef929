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
_JOIN_AGAIN = "invite it again, and run `tidegate agent join --replace`"


def _options(address: str) -> list[tuple[str, int | str]]:
    """gRPC reads only lower-case proxy variables, and ignores an https:// proxy in silence."""
    proxy = proxy_for(address)
    if proxy and not proxy.startswith("http://"):
        raise Invalid(
            "HTTPS_PROXY must be an http:// URL: the tunnel is encrypted inside the proxy's CONNECT"
        )
    return [
        *stream.KEEPALIVE,
        ("grpc.ssl_target_name_override", stream.GATEWAY_NAME),
        ("grpc.http_proxy", proxy.rstrip("/")) if proxy else ("grpc.enable_http_proxy", 0),
        # Each attempt starts afresh, with no back-off of gRPC's own, and names resolve as for any program.
        ("grpc.use_local_subchannel_pool", 1),
        ("grpc.dns_enable_srv_queries", 0),
        ("grpc.service_config_disable_resolution", 1),
    ]


class Uplink:
    def __init__(self, address: str, identity: Identity, site: Site, url: str) -> None:
        self._address, self._identity, self._site = address, identity, site
        self._options = _options(address)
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
            elif (expires := self._identity.expires()) < datetime.now(UTC):
                self._say(f"this agent's certificate expired on {expires:%Y-%m-%d}: {_JOIN_AGAIN}")
            else:
                self._say(f"no link to the gateway at {self._address}, trying again: {details}")
            await asyncio.sleep(wait * random.uniform(0.5, 1))

    def _say(self, message: str, level: int = logging.WARNING) -> None:
        if message != self._said:
            log.log(level, "%s", message)
        self._said = message

    async def _connect(self) -> tuple[grpc.StatusCode, str]:
        """Returns why the stream ended."""
        pem = self._identity.pem()
        credentials = grpc.ssl_channel_credentials(self._identity.authority, pem, pem)
        async with grpc.aio.secure_channel(self._address, credentials, self._options) as channel:
            call = channel.stream_stream(
                f"/{stream.SERVICE}/{stream.METHOD}", Frames.SerializeToString, Frames.FromString
            )(metadata=self._metadata)
            try:
                if (await call.initial_metadata()).get("tidegate-protocol"):
                    self._say(f"connected to the gateway at {self._address}", logging.INFO)
                await SiteHost(self._site, self._identity).run(call)
            except (grpc.aio.AioRpcError, asyncio.InvalidStateError):
                pass
            except Exception:
                log.exception("the link to the gateway failed")
            if not call.done():
                return grpc.StatusCode.UNAVAILABLE, "the stream ended"
            return await call.code(), await call.details() or "the gateway ended the stream"
