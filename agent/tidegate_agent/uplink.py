"""Keeps one stream open to each replica of the gateway."""

import asyncio
import logging
import random
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import grpc

from tidegate.serving.connections import DRAIN_SECONDS
from tidegate.site.site import Site
from tidegate.tasks import Signal, Tasks
from tidegate.tunnel.greeting import Hello, Revocation, Welcome
from tidegate.tunnel.host import SiteHost
from tidegate_agent.dialling import dial, route
from tidegate_agent.identity import Identity

log = logging.getLogger(__name__)

_FIRST_WAIT, _LONGEST_WAIT, _RARE_WAIT = 0.1, 2.5, 30
_ADMISSION_SECONDS = 20
_START_SECONDS = 3
_JOIN_AGAIN = "stop it, invite it again, and run `tidegate agent join --replace`"


class Uplinks:
    """Each address has a task that dials it for as long as a replica there has no stream. Replicas may share
    an address, since one that has a stream already turns the next away."""

    def __init__(self, only_address: str | None, identity: Identity, site: Site, url: str) -> None:
        """`only_address` stands in for every address that the gateway gives."""
        self._only, self._identity, self._site = only_address, identity, site
        self._first = only_address or identity.enrolment.tunnel
        route(self._first)  # A wrong proxy setting fails the start.
        self._hello = Hello(url=url, process=secrets.token_hex(8))
        self._hosts: dict[str, SiteHost] = {}
        """By replica."""
        self._diallers: dict[str, asyncio.Task[None]] = {}
        self._tasks = Tasks()
        self._drains = list[asyncio.Task[None]]()
        self._changed = Signal()
        self._said: dict[str, str] = {}
        self._has_failed = self._is_revoked = self._is_leaving = False

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        """Entered once every replica can send calls, or one cannot be reached. So an instance that is ready
        is one that can take over from the next to be restarted."""
        self._tasks.spawn(self._keep_diallers())
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_START_SECONDS):
                    while not self._has_failed and not self._is_whole():
                        await asyncio.sleep(0.01)
            yield
            self.leave()
            if self._drains:
                await asyncio.wait(self._drains, timeout=DRAIN_SECONDS)
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def leave(self) -> None:
        """Asks the replicas for no new calls. `open` ends when they have their answers."""
        if not self._is_leaving:
            self._is_leaving = True
            for task in self._diallers.values():
                task.cancel()
            self._drains = [self._tasks.spawn(host.drain()) for host in self._hosts.values()]

    def _is_whole(self) -> bool:
        followed = {replica for replica, host in self._hosts.items() if host.has_followed}
        return bool(followed) and all(each.id in followed for each in self._site.replicas if each.is_live)

    async def _keep_diallers(self) -> None:
        replicas = self._site.replicas
        while not self._is_leaving:
            addresses = {self._first, *(self._only or each.tunnel for each in replicas)}
            for task in self._diallers.values():
                task.cancel()
            self._diallers = {
                address: self._tasks.spawn(self._keep_dialling(address)) for address in addresses
            }
            replicas = await self._site.other_replicas_than(replicas)

    async def _keep_dialling(self, address: str) -> None:
        wait, last = _FIRST_WAIT, time.monotonic()
        while True:
            await self._until_wanted(address)
            wait = _FIRST_WAIT if time.monotonic() - last > 10 else min(wait * 2, _LONGEST_WAIT)
            last, answered = time.monotonic(), asyncio.Event()
            self._tasks.spawn(self._link(address, answered))
            await answered.wait()
            await asyncio.sleep((_RARE_WAIT if self._is_revoked else wait) * random.uniform(0.5, 1))

    async def _until_wanted(self, address: str) -> None:
        """A replica that is said to be down is tried now and then, since it may be back."""
        while self._hosts:
            here = [each for each in self._site.replicas if (self._only or each.tunnel) == address]
            unlinked = [each for each in here if each.id not in self._hosts]
            if any(each.is_live for each in unlinked):
                return
            try:
                await asyncio.wait_for(self._changed.wait(), _RARE_WAIT if unlinked else None)
            except TimeoutError:
                return

    async def _link(self, address: str, answered: asyncio.Event) -> None:
        """One attempt, and the stream that comes of it."""
        hello = replace(self._hello, linked=",".join(self._hosts))
        try:
            async with dial(address, self._identity, hello) as call:
                with suppress(grpc.aio.AioRpcError, asyncio.InvalidStateError, TimeoutError):
                    async with asyncio.timeout(_ADMISSION_SECONDS):
                        welcome = Welcome.read(await call.initial_metadata())
                    if not welcome.replica:
                        await call.code()
                    elif not self._is_leaving:
                        self._say(address, f"connected to the gateway at {_where(address)}", logging.INFO)
                        await self._host(welcome.replica, call, answered)
                if not call.done():
                    self._failed(address, "the stream ended")
                elif (code := await call.code()) == grpc.StatusCode.PERMISSION_DENIED:
                    self._has_failed = self._is_revoked = True
                    self._say(address, f"{await call.details()}, and serves nothing: {_JOIN_AGAIN}")
                    state = Revocation.read(await call.trailing_metadata())
                    for other in self._hosts.values():  # Their replicas may have lost the store.
                        other.stream.cancel()
                    await self._site.accept_revocation(int(state.epoch), int(state.revision))
                elif code != grpc.StatusCode.ALREADY_EXISTS:
                    self._failed(address, await call.details() or "the gateway ended the stream")
        except Exception:
            log.exception("the link to the gateway failed")
        finally:
            answered.set()

    async def _host(self, replica: str, call: Any, answered: asyncio.Event) -> None:
        host = self._hosts[replica] = SiteHost(call, self._site, self._identity)
        self._is_revoked = False
        answered.set()
        try:
            with self._site.listened_to():
                await host.run()
        finally:
            if self._hosts.get(replica) is host:
                del self._hosts[replica]
            self._changed.send()

    def _failed(self, address: str, details: str) -> None:
        self._has_failed = True
        if (expires := self._identity.expires) < datetime.now(UTC):
            self._say(
                address, f"this agent's certificate expired on {expires:%Y-%m-%d %H:%M} UTC: {_JOIN_AGAIN}"
            )
        else:
            cause = details.rpartition("last error: ")[2].removeprefix("UNKNOWN: ")
            self._say(address, f"no link to the gateway at {_where(address)}, trying again: {cause}")

    def _say(self, address: str, message: str, level: int = logging.WARNING) -> None:
        if message != self._said.get(address):
            log.log(level, "%s", message)
        self._said[address] = message


def _where(address: str) -> str:
    target, _ = route(address)
    return address if target == address else f"{address} through the proxy {target}"
