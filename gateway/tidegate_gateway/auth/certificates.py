"""Replaces certificates while they are in use: when a third of their life has passed, or on request."""

import asyncio
import logging
import time
from collections.abc import Callable

from tidegate.protocol import requests
from tidegate.schema.errors import TidegateError
from tidegate.tunnel.remote import RemoteSite
from tidegate_gateway.auth.authority import GATEWAY_LIFETIME, Authority, Certified, requested_key
from tidegate_gateway.store.agents import Instance

log = logging.getLogger(__name__)

_LOOK_EVERY_SECONDS = 2


class OwnCertificate:
    """One that the gateway has issued to itself."""

    def __init__(self, authority: Authority, hostnames: list[str], rotated: Callable[[], float]) -> None:
        self._authority, self._hostnames, self._rotated = authority, hostnames, rotated
        self._issue()

    def _issue(self) -> None:
        self.key, self.certificate = self._authority.for_gateway(self._hostnames)
        self._due, self._last_rotation = time.time() + GATEWAY_LIFETIME.total_seconds() / 3, self._rotated()

    def renew_if_due(self) -> bool:
        if is_due := time.time() > self._due or self._rotated() != self._last_rotation:
            self._issue()
        return is_due


async def keep_certified(
    authority: Authority, instance: Instance, site: RemoteSite, held: Certified, rotated: Callable[[], float]
) -> None:
    """An agent may thus be away for two thirds of its certificate's life. Returns if the certificate expires
    all the same, since TLS checks that only at the handshake."""
    renewed_for = held.issued
    while (left := held.expires - time.time()) > 0:
        early, rotation = left - authority.agent_lifetime.total_seconds() * 2 / 3, rotated()
        if early > 0 and rotation <= renewed_for:
            await asyncio.sleep(min(early, _LOOK_EVERY_SECONDS))
            continue
        try:
            async with asyncio.timeout(min(left, 60)):
                key = requested_key(await site.ask(requests.NEW_KEY, None))
                certificate = authority.for_agent(instance.id, instance.hostnames, key)
                await site.ask(requests.CERTIFICATE, certificate)
            held, renewed_for = Certified.by(certificate.encode()), rotation
        except (TidegateError, TimeoutError) as error:
            log.warning("the certificate of agent %s was not renewed: %r", instance.agent, error)
            await asyncio.sleep(min(left / 2 + 0.1, 600))
