"""The port that agents dial. It takes mutual TLS only."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import grpc

from tidegate.network import base_url, host_of
from tidegate.schema.errors import Failed, Invalid, TidegateError, Unavailable
from tidegate.serving.server import listen
from tidegate.tunnel import stream
from tidegate.tunnel.remote import RemoteSite
from tidegate.tunnel.tunnel_pb2 import Frames
from tidegate_gateway.auth.authority import instance_of, requested_key
from tidegate_gateway.gateway import Gateway
from tidegate_gateway.router import Attached
from tidegate_gateway.store import agents

log = logging.getLogger(__name__)

Context = grpc.aio.ServicerContext[Frames, Frames]

_REVOKED = "this agent has been revoked"
_COPIED = "another process has connected with this certificate; each instance must join with its own token"


class _Tunnel:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._newest: dict[str, Attached] = {}

    def dismiss_all(self) -> None:
        for attached in self._newest.values():
            attached.dismissed.set()

    async def connect(self, _: Any, context: Context) -> None:
        instance, expires = await self._admit(context)
        await context.send_initial_metadata((("tidegate-protocol", stream.PROTOCOL),))
        site = RemoteSite(instance.agent)
        attached = self._newest[instance.id] = Attached(instance.agent, instance.id, site, instance.url)
        log.info("agent %s connected (instance %s)", instance.agent, instance.id)
        tasks = [
            asyncio.create_task(site.run(context)),
            asyncio.create_task(self._gateway.attend(attached)),
            asyncio.create_task(self._keep_certified(instance, site, expires)),
            asyncio.create_task(attached.dismissed.wait()),
        ]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                if not task.cancelled() and (error := task.exception()):
                    log.warning("the stream of agent %s failed: %r", instance.agent, error)
        finally:
            superseded = self._newest.get(instance.id) is not attached
            if not superseded:
                del self._newest[instance.id]
            for task in tasks:
                task.cancel()
            log.info("agent %s disconnected (instance %s)", instance.agent, instance.id)
            with suppress(Unavailable):
                await self._gateway.database.write(agents.seen, instance.id, str(instance.url))
        if not self._gateway.router.is_enrolled(instance.id):
            await context.abort(grpc.StatusCode.PERMISSION_DENIED, _REVOKED)
        if superseded:
            await context.abort(grpc.StatusCode.ABORTED, _COPIED)

    async def _admit(self, context: Context) -> tuple[agents.Instance, datetime]:
        identity, expires = instance_of(next(iter(context.auth_context()["x509_pem_cert"])))
        metadata = dict(context.invocation_metadata() or ())
        try:
            if (protocol := metadata.get("tidegate-protocol")) != stream.PROTOCOL:
                raise Invalid(
                    f"the gateway speaks protocol {stream.PROTOCOL}, the agent {protocol!s}; upgrade one"
                )
            url = base_url(str(metadata.get("tidegate-url")))
            instance = await self._gateway.database.write(agents.seen, identity, url)
            await self._gateway.router.refresh()
        except TidegateError as error:
            await context.abort(grpc.StatusCode.FAILED_PRECONDITION, str(error))
        if instance is None:
            await context.abort(grpc.StatusCode.PERMISSION_DENIED, _REVOKED)
        return instance, expires

    async def _keep_certified(self, instance: agents.Instance, site: RemoteSite, expires: datetime) -> None:
        """Renews the certificate once a third of its life has passed, so that an agent may be away for the
        rest. Returns if it expires all the same, since TLS checks that only at the handshake."""
        authority = self._gateway.authority
        while (left := (expires - datetime.now(UTC)).total_seconds()) > 0:
            early = left - authority.agent_lifetime.total_seconds() * 2 / 3
            if early > 0:
                await asyncio.sleep(min(early, 3600))
                continue
            try:
                async with asyncio.timeout(min(left, 60)):
                    key = requested_key(await site.new_key())
                    certificate = authority.for_agent(instance.id, instance.hostnames, key)
                    await site.use_certificate(certificate)
                expires = instance_of(certificate)[1]
            except (TidegateError, TimeoutError) as error:
                log.warning("the certificate of agent %s was not renewed: %r", instance.agent, error)
                await asyncio.sleep(min(left / 2 + 0.1, 600))


@asynccontextmanager
async def accepting_agents(gateway: Gateway, address: str) -> AsyncIterator[None]:
    # gRPC does not say why it cannot listen, and is content with one of a name's addresses.
    listen(host_of(address), int(address.rpartition(":")[2]), "--tunnel-port").close()
    stream.configure_grpc()
    tunnel = _Tunnel(gateway)
    handler: Any = grpc.stream_stream_rpc_method_handler(
        tunnel.connect, Frames.FromString, Frames.SerializeToString
    )
    server = grpc.aio.server(
        handlers=[grpc.method_handlers_generic_handler(stream.SERVICE, {stream.METHOD: handler})],
        options=[*stream.KEEPALIVE, ("grpc.so_reuseport", 0)],
    )
    key, certificate = gateway.authority.for_gateway([stream.GATEWAY_NAME])
    credentials = grpc.ssl_server_credentials(
        [(key.encode(), certificate.encode())],
        gateway.authority.certificate.encode(),
        require_client_auth=True,
    )
    try:
        server.add_secure_port(address, credentials)
    except RuntimeError:
        raise Failed(f"cannot listen on {address}; --tunnel-port sets another port") from None
    await server.start()
    try:
        yield
    finally:
        # The grace refuses new streams, and lets the dismissed ones end in good order.
        asyncio.get_running_loop().call_soon(tunnel.dismiss_all)
        await server.stop(1)
