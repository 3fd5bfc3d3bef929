"""Starts and stops a gateway."""

import asyncio
import json
import logging
import ssl
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from pathlib import Path

from tidegate.disk import hold, occupy, write_private
from tidegate.network import address, base_url, host_of, is_loopback
from tidegate.schema.errors import Invalid
from tidegate.schema.names import quoted
from tidegate.serving.app import ServicesApp
from tidegate.serving.certificates import first_certificate, following_files
from tidegate.serving.scrape import Scrape
from tidegate.serving.server import listen, server_context, serving
from tidegate.site.site import Site
from tidegate.spec.run_configuration import CLOUD
from tidegate_gateway.alerts.sending import alerting
from tidegate_gateway.api.app import management_app
from tidegate_gateway.auth.authority import Authority, check_hostname, new_authority
from tidegate_gateway.auth.certificates import OwnCertificate
from tidegate_gateway.auth.issuer import new_signing_key
from tidegate_gateway.auth.people import OidcSettings, is_granted
from tidegate_gateway.batches.upkeep import periodic_run_tasks
from tidegate_gateway.gateway import Addresses, Gateway
from tidegate_gateway.gauges import gauges
from tidegate_gateway.home_files import ADMIN_FILE, STORE_FILE
from tidegate_gateway.periodic_tasks import repeating
from tidegate_gateway.replica import among_replicas, replica_of
from tidegate_gateway.router import AttachedInstance
from tidegate_gateway.store import agents, keys, sessions, signing_keys, state
from tidegate_gateway.store.database import Database, Db
from tidegate_gateway.tunnel import accepting_agents

log = logging.getLogger(__name__)

_ONE_ON_SQLITE = "another gateway is using this SQLite store; replicas need PostgreSQL"


@dataclass(frozen=True)
class Settings:
    home: Path
    host: str
    port: int
    tunnel_port: int
    public_url: str | None
    tunnel_address: str | None
    tls: tuple[Path, Path] | None
    """The user's own certificate and key."""
    database: str | None
    agent_certificate_lifetime: timedelta
    runs_at_once: int
    keep_runs: timedelta
    notify: str | None
    """The URL that hears of failed runs."""
    behind_proxy: Sequence[str] = ()
    """The networks of proxies that end TLS."""
    drain_delay: float = 0
    proxy_ca: Path | None = None
    oidc: OidcSettings | None = None

    @property
    def encrypted(self) -> bool:
        return self.tls is not None or not (is_loopback(self.host) or self.behind_proxy)

    def url(self) -> str:
        if self.behind_proxy and not (self.public_url or "").startswith("https://"):
            raise Invalid("--behind-proxy needs --public-url, the proxy's https:// URL")
        if not self.public_url:
            if not is_loopback(self.host):
                raise Invalid(
                    f"a gateway on {self.host} needs --public-url, the https:// URL that callers use"
                )
            return f"{'https' if self.tls else 'http'}://{address(self.host, self.port)}"
        url = base_url(self.public_url)
        if self.encrypted and not url.startswith("https://"):
            raise Invalid("this gateway serves HTTPS, so --public-url must begin with https://")
        return url


def _secrets(db: Db, home: Path) -> state.Secrets:
    """At the first start it makes them, and the admin key. That key is on disk before it is in the store."""
    if secrets := state.secrets_of(db):
        return secrets
    secrets = state.Secrets(*new_authority())
    state.found(db, secrets)
    signing_keys.add(db, new_signing_key(), alone=True)
    write_private(home / ADMIN_FILE, json.dumps(vars(keys.create(db, "admin", "admin", []))) + "\n")
    log.info("the admin key is in %s", home / ADMIN_FILE)
    return secrets


@contextmanager
def _tls(settings: Settings, gateway: Gateway) -> Iterator[ssl.SSLContext | None]:
    if settings.tls or not settings.encrypted:
        yield server_context(*settings.tls) if settings.tls else None
        return
    hostnames = list(dict.fromkeys([check_hostname(host_of(settings.url())), "localhost", "127.0.0.1"]))
    own = OwnCertificate(gateway.authority, hostnames, lambda: gateway.router.snapshot.rotated)
    file = settings.home / "server.pem"
    write_private(file, own.key + own.certificate)
    context = server_context(file)

    async def renew() -> None:
        if own.renew_if_due():
            write_private(file, own.key + own.certificate)
            context.load_cert_chain(file)

    with repeating((renew, 1)):
        yield context


async def _open(settings: Settings, database: Database) -> Gateway:
    url = settings.url()
    hostname = check_hostname(host_of(url))
    await asyncio.to_thread(database.migrate)  # It may wait for another replica, and signals must be heard.
    secrets = await database.write(_secrets, settings.home)
    await database.write(state.begin_epoch)
    if holder := await database.read(agents.holder_of, hostname):
        raise Invalid(
            f"the hostname {hostname} belongs to the agent {quoted(holder)}; use another --public-url"
        )
    (settings.home / "ca.pem").write_text(secrets.ca_certificate)
    authority = Authority(secrets.ca_key, secrets.ca_certificate, settings.agent_certificate_lifetime)
    trusted = _trusted(settings, authority)
    tunnel = settings.tunnel_address or address(hostname, settings.tunnel_port)
    gateway = Gateway(
        database, authority, Addresses(url, tunnel, trusted), replica_of(settings.home), settings.oidc
    )
    await database.write(sessions.end_ungranted, partial(is_granted, settings.oidc))
    await gateway.router.refresh()
    return gateway


def _trusted(settings: Settings, authority: Authority) -> str:
    file = settings.proxy_ca or (settings.tls and settings.tls[0])
    return first_certificate(file) if file else authority.certificate


@asynccontextmanager
async def running_gateway(settings: Settings) -> AsyncIterator[None]:
    settings.url()
    async with AsyncExitStack() as stack:
        stack.enter_context(occupy(settings.home))
        database = Database(settings.database or settings.home / STORE_FILE)
        stack.callback(database.close)
        if database.file:
            stack.enter_context(hold(Path(f"{database.file.resolve()}.lock"), _ONE_ON_SQLITE))
        gateway = await _open(settings, database)
        tls = stack.enter_context(_tls(settings, gateway))
        # A caller whose connection is refused goes to another replica; one that is accepted must wait.
        listen(settings.host, settings.port).close()

        cloud = Site(settings.home, settings.runs_at_once, previews_all=True)
        await stack.enter_async_context(cloud.running())
        stack.callback(
            asyncio.create_task(
                gateway.listen_to(AttachedInstance(CLOUD, gateway.router.replica, cloud))
            ).cancel
        )
        await stack.enter_async_context(
            accepting_agents(gateway, address(settings.host, settings.tunnel_port))
        )
        await gateway.router.followed(CLOUD)
        await stack.enter_async_context(among_replicas(gateway))
        stack.enter_context(repeating(*periodic_run_tasks(gateway, settings.keep_runs)))
        await stack.enter_async_context(alerting(gateway, settings.notify))

        def renewed() -> None:
            gateway.addresses = replace(gateway.addresses, trusted=_trusted(settings, gateway.authority))

        stack.enter_context(following_files(tls, settings.tls, renewed))
        scrape = Scrape(cloud, partial(gauges, gateway))
        app = ServicesApp(gateway.router, management_app(gateway), settings.behind_proxy, scrape)
        gateway.router.expect_agents()  # Only now, so that a slow start uses up none of their time.
        listener = stack.enter_context(listen(settings.host, settings.port))
        await stack.enter_async_context(serving(app, listener, tls, settings.drain_delay))
        log.info("the gateway is at %s; agents dial %s", gateway.addresses.url, gateway.addresses.tunnel)
        yield
