"""The port that agents dial. It takes mutual TLS only."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, NoReturn

import grpc

from tidegate.network import base_url, host_of
from tidegate.schema.errors import Failed, Invalid, Unavailable
from tidegate.serving.server import listen
from tidegate.tasks import Tasks
from tidegate.tunnel import stream
from tidegate.tunnel.greeting import Hello, Revocation, Welcome
from tidegate.tunnel.remote import RemoteSite
from tidegate.tunnel.tunnel_pb2 import Frames
from tidegate_gateway.auth.authority import Certified
from tidegate_gateway.auth.certificates import OwnCertificate, keep_certified
from tidegate_gateway.gateway import Gateway
from tidegate_gateway.router import AttachedInstance
from tidegate_gateway.store import agents

log = logging.getLogger(__name__)

Context = grpc.aio.ServicerContext[Frames, Frames]

_COPIED = "another process has connected with this certificate; each instance must join with its own token"


class _Tunnel:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._router = gateway, gateway.router
        self._newest: dict[str, AttachedInstance] = {}
        self._last_seen_writes = Tasks()

    def dismiss_all(self) -> None:
        for attached in self._newest.values():
            attached.dismissed.set()

    async def connect(self, _: Any, context: Context) -> None:
        held = Certified.by(next(iter(context.auth_context()["x509_pem_cert"])))
        hello = Hello.read(context.invocation_metadata())
        instance = await self._admit(held, hello, context)
        try:
            url = None if hello.probe else base_url(hello.url)
        except Invalid as error:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
        welcome = Welcome(replica=self._router.replica, time=str(time.time()))
        if hello.probe:
            # gRPC may drop the initial metadata of a stream that ends at once.
            context.set_trailing_metadata(welcome.metadata())
            return
        await context.send_initial_metadata(welcome.metadata())
        site = RemoteSite(instance.agent)
        attached = self._newest[instance.id] = AttachedInstance(
            instance.agent, instance.id, site, url, hello.process
        )
        log.info("agent %s connected (instance %s)", instance.agent, instance.id)
        certifying = keep_certified(
            self._gateway.authority, instance, site, held, lambda: self._router.snapshot.rotated
        )
        works = [site.run(context), self._gateway.listen_to(attached), certifying, attached.dismissed.wait()]
        tasks = list(map(asyncio.create_task, works))
        draining = asyncio.create_task(self._drain(attached, site))
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                if not task.cancelled() and (failure := task.exception()):
                    log.warning("the stream of agent %s failed: %r", instance.agent, failure)
        finally:
            successor = self._newest.get(instance.id)
            if successor is attached:
                del self._newest[instance.id]
            for task in (*tasks, draining):
                task.cancel()
            log.info("agent %s disconnected (instance %s)", instance.agent, instance.id)
            self._last_seen_writes.spawn(self._note_departure(attached))
        if instance.id not in self._router.snapshot.instances:
            await self._refuse_revoked(context)
        if successor and successor is not attached:
            if successor.process != attached.process:
                await context.abort(grpc.StatusCode.ABORTED, _COPIED)
            await context.abort(grpc.StatusCode.ALREADY_EXISTS)

    async def _admit(self, held: Certified, hello: Hello, context: Context) -> agents.Instance:
        """From memory, so that agents connect while the store is down. Only the store can say "revoked"."""
        if hello.protocol != stream.PROTOCOL:
            mismatch = f"the gateway speaks protocol {stream.PROTOCOL} and the agent {hello.protocol[:20]}"
            log.warning("instance %s was refused: %s", held.instance, mismatch)
            await context.abort(
                grpc.StatusCode.FAILED_PRECONDITION, f"{mismatch}; install the gateway's release on the agent"
            )
        if held.instance not in self._router.snapshot.instances:
            try:
                await self._router.refresh()
            except Unavailable as error:
                await context.abort(grpc.StatusCode.UNAVAILABLE, str(error))
        if (instance := self._router.snapshot.instances.get(held.instance)) is None:
            await self._refuse_revoked(context)
        if self._router.replica in hello.linked.split(","):
            await context.abort(grpc.StatusCode.ALREADY_EXISTS)
        return instance

    async def _refuse_revoked(self, context: Context) -> NoReturn:
        state = Revocation(
            epoch=str(self._router.snapshot.epoch), revision=str(self._router.snapshot.revision)
        )
        await context.abort(
            grpc.StatusCode.PERMISSION_DENIED, "this agent has been revoked", state.metadata()
        )

    async def _drain(self, attached: AttachedInstance, site: RemoteSite) -> None:
        await site.leaving.wait()
        self._router.stop_routing_to(attached)
        while attached.calls:
            await asyncio.sleep(0.01)
        site.release()

    async def _note_departure(self, attached: AttachedInstance) -> None:
        with suppress(Unavailable):
            await self._gateway.database.write(agents.seen, attached.id, attached.url)
            await self._gateway.review(attached.site)


def _credentials(gateway: Gateway) -> grpc.ServerCredentials:
    """gRPC asks before each handshake whether the certificate has changed. Open streams go on."""
    own = OwnCertificate(gateway.authority, [stream.GATEWAY_NAME], lambda: gateway.router.snapshot.rotated)

    def current() -> grpc.ServerCertificateConfiguration:
        pair = own.key.encode(), own.certificate.encode()
        return grpc.ssl_server_certificate_configuration([pair], gateway.authority.certificate.encode())

    def changed() -> Any:
        return current() if own.renew_if_due() else None

    return grpc.dynamic_ssl_server_credentials(current(), changed, require_client_authentication=True)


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
        options=[*stream.KEEPALIVE, ("grpc.so_reuseport", 0), ("grpc.max_concurrent_streams", 4)],
    )
    try:
        server.add_secure_port(address, _credentials(gateway))
    except RuntimeError:
        raise Failed(f"cannot listen on {address}; --tunnel-port sets another port") from None
    await server.start()
    try:
        yield
    finally:
        # The grace refuses new streams, and lets the dismissed ones end in good order.
        asyncio.get_running_loop().call_soon(tunnel.dismiss_all)
        await server.stop(1)
