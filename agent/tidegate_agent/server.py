"""Starts and stops an agent."""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from tidegate.disk import occupy
from tidegate.network import address, base_url, is_loopback
from tidegate.schema.errors import Invalid
from tidegate.serving.app import ServicesApp
from tidegate.serving.certificates import following_files
from tidegate.serving.scrape import Scrape
from tidegate.serving.server import listen, server_context, serving
from tidegate.site.site import Site
from tidegate_agent.control import control_socket, reloading
from tidegate_agent.identity import Identity
from tidegate_agent.uplink import Uplinks

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    home: Path
    host: str | None
    port: int
    public_url: str | None
    tls: tuple[Path, Path] | None
    """The user's own certificate and key, for direct calls."""
    tunnel_address: str | None
    runs_at_once: int
    behind_proxy: Sequence[str] = ()
    """The networks of proxies that end TLS."""
    drain_delay: float = 0


def _default_host(hostnames: list[str]) -> str | None:
    """Every interface, unless nobody else could name this machine."""
    if not all(map(is_loopback, hostnames)):
        return None
    return "127.0.0.1" if hostnames[0] == "localhost" else hostnames[0]


@asynccontextmanager
async def running_agent(settings: Settings) -> AsyncIterator[None]:
    identity = Identity(settings.home)
    enrolment = identity.enrolment
    url = base_url(settings.public_url or f"https://{address(enrolment.hostnames[0], settings.port)}")
    if not url.startswith("https://") or not url.isascii():
        raise Invalid("an agent's --public-url must begin with https://, and be ASCII")
    if settings.behind_proxy and not settings.public_url:
        raise Invalid("--behind-proxy needs --public-url, the proxy's https:// URL")
    tls = server_context(*settings.tls) if settings.tls else None if settings.behind_proxy else identity.tls
    async with AsyncExitStack() as stack:
        stack.enter_context(occupy(settings.home))
        control = stack.enter_context(control_socket(settings.home))
        host = settings.host or _default_host(enrolment.hostnames)
        listen(host, settings.port).close()  # A port that is taken fails the start at once.
        site = Site(settings.home, settings.runs_at_once, has_settings=True)
        uplinks = Uplinks(settings.tunnel_address, identity, site, url)
        await stack.enter_async_context(site.running())
        # The gateway shows an agent as online once its tunnel is open, so the port listens before that.
        # Early callers wait in the port's backlog until the site has the gateway's current state.
        listener = stack.enter_context(listen(host, settings.port))
        await stack.enter_async_context(uplinks.open())
        stack.enter_context(following_files(tls, settings.tls))
        app = ServicesApp(site, None, settings.behind_proxy, Scrape(site))
        await stack.enter_async_context(serving(app, listener, tls, settings.drain_delay))
        stack.callback(uplinks.leave)
        await stack.enter_async_context(reloading(control, site.reloads.reload))
        log.info("agent %s answers direct calls at %s", enrolment.agent, url)
        yield
