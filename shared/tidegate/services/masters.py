"""Keeps the index of each master that a service links to, and builds it again when the master changes.

A task follows the master's datasets, so a call waits neither for a copy nor for an index once there is one.
"""

import asyncio
import hashlib
import logging
import math
import time
import traceback
from collections.abc import Hashable, Mapping
from contextlib import suppress
from copy import copy as duplicate
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from tidegate.connections.catalog import Catalog
from tidegate.plugins.snapshot import Snapshot
from tidegate.protocol.messages import Proposal
from tidegate.schema.errors import Failed, TidegateError, TimedOut, Unavailable
from tidegate.schema.names import quoted
from tidegate.services.lookups.copies import Copy, KeptFile
from tidegate.services.lookups.copy_sources import CopySources
from tidegate.services.lookups.further_inputs import LookupNeeds, MasterNeeds
from tidegate.services.lookups.service_inputs import ServiceInputs, paths_of
from tidegate.services.responder import index_in_worker
from tidegate.tasks import Signal, within
from tidegate.workers.process import Worker

log = logging.getLogger(__name__)

LOOK_SECONDS = 1.0
RETRY_SECONDS = 5.0
INDEXING_SECONDS = 1800
TABLE_CACHE = "5m"
"""How often a table is read again if its database cannot tell when it changes, and it has no `cache`."""
KEPT_SECONDS = 600
"""How long an index waits for another deploy, after the one that asked for it has run out of time."""


@dataclass(frozen=True)
class _Recipe:
    """What a worker needs to plan a service's pipeline, and find one master in it."""

    proposal: Proposal
    plugins: Snapshot | None
    name: str

    @property
    def key(self) -> Hashable:
        """Is equal for two deployments that would build the same index."""
        documents = msgspec.json.encode([self.proposal.pipeline, self.proposal.configuration.get("inputs")])
        return documents, self.plugins and self.plugins.digest, self.name


class _FollowedMaster:
    """One master, with its newest index."""

    def __init__(self, recipe: _Recipe, needs: MasterNeeds, catalog: Catalog, sources: CopySources) -> None:
        self.key, self.users, self.title = recipe.key, 0, quoted(needs.title)
        self.index: KeptFile | None = None
        self._recipe, self._catalog, self._sources = recipe, catalog, sources
        self._bound = dict(needs.inputs)
        self._inputs = ServiceInputs(LookupNeeds(self._bound, {}), catalog, sources)
        self._copies: dict[str, Copy] = {}
        self._digests: list[bytes] = []
        self._built: KeptFile | TidegateError | None = None
        """The index of those copies, or why they cannot have one."""
        self._failure: TidegateError | None = None
        self._checked = self._wanted = -math.inf
        self._has_checked, self._is_wanted = Signal(), asyncio.Event()
        self._task = asyncio.create_task(self._follow())

    async def read(self, *, newest: bool = False) -> KeptFile:
        """With `newest`, it waits until the index has what the datasets hold now."""
        for each in self._bound.values():
            each.open(self._catalog)  # The site's owner may have withdrawn the connection.
        if newest:
            arrived = self._wanted = time.monotonic()
            self._is_wanted.set()
            while self._checked < arrived:
                await self._has_checked.wait()
        while self.index is None and self._failure is None:
            await self._has_checked.wait()
        if self._failure and (newest or self.index is None):
            raise duplicate(self._failure)
        assert self.index
        return self.index

    async def _follow(self) -> None:
        while True:
            began, pause = time.monotonic(), LOOK_SECONDS
            self._is_wanted.clear()
            try:
                self.index, self._failure = await self._index_of(await self._read_inputs()), None
            except Exception as error:
                if not isinstance(error, TidegateError):
                    log.exception("indexing %s failed", self.title)
                    error = Failed(f"{self.title} cannot be indexed; the site's log has the details")
                self._fail(error)
                pause = RETRY_SECONDS
            self._checked = began
            self._has_checked.send()
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._is_wanted.wait()

    def _fail(self, error: TidegateError) -> None:
        """The old index outlasts an outage, but not a master that is missing or unsound."""
        if str(error) != str(self._failure):
            log.error("%s cannot be indexed: %s", self.title, str(error))
        self._failure = _without_frames(error)
        if not error.rerun_can_help:
            self.index = None

    async def _read_inputs(self) -> dict[str, Copy]:
        copies = await self._inputs.read(newest=self._wanted > self._checked)
        if uncopied := self._bound.keys() - copies.keys():
            for name in uncopied:
                cached = self._bound[name].bound.model_copy(update={"cache": TABLE_CACHE})
                self._bound[name] = replace(self._bound[name], bound=cached)
            self._inputs.close()
            self._inputs = ServiceInputs(LookupNeeds(self._bound, {}), self._catalog, self._sources)
            copies = await self._inputs.read()
        return copies

    async def _index_of(self, copies: dict[str, Copy]) -> KeptFile:
        if copies != self._copies:
            # A table is copied again when its time is over, whether it has changed or not.
            digests = [await asyncio.to_thread(_digest, each.path) for each in copies.values()]
            if digests != self._digests:
                try:
                    self._built = await self._build(copies)
                except TidegateError as error:
                    if error.rerun_can_help:
                        raise
                    self._built = _without_frames(error)
            self._copies, self._digests = copies, digests
        assert self._built
        if isinstance(self._built, TidegateError):
            raise duplicate(self._built)
        return self._built

    async def _build(self, copies: Mapping[str, Copy]) -> KeptFile:
        """The worker ends with the work, which frees its memory. It yields the CPU to calls."""
        recipe, files, began = self._recipe, self._sources.copies, time.monotonic()
        index, worker = files.new_index(), Worker(background=self.index is not None)
        arguments = files.home, recipe.proposal, recipe.plugins, recipe.name, paths_of(copies), index.path
        try:
            async with within(INDEXING_SECONDS, f"{self.title} was not indexed"):
                await worker.run(index_in_worker, *arguments)
        finally:
            worker.kill()
        log.info("indexed %s in %.1f s", self.title, time.monotonic() - began)
        return index

    def close(self) -> None:
        self._task.cancel()
        del self._task  # Its frames refer to files, which would last as long as it does.
        self._inputs.close()
        self.index, self._built, self._copies = None, None, {}
        self._failure, self._checked = Unavailable("the service has stopped"), math.inf
        self._has_checked.send()


def _without_frames(error: TidegateError) -> TidegateError:
    """Gives a copy of the error to keep. Its traceback would keep the files that its frames refer to."""
    traceback.clear_frames(error.__traceback__)
    return duplicate(error)


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


class Masters:
    """A site's masters. Deployments of one pipeline with the same datasets share theirs."""

    def __init__(self, catalog: Catalog, sources: CopySources) -> None:
        self._catalog, self._sources = catalog, sources
        self._followed: dict[Hashable, _FollowedMaster] = {}
        self._endings: dict[Hashable, asyncio.TimerHandle] = {}

    def take(self, recipe: _Recipe, needs: MasterNeeds) -> _FollowedMaster:
        key = recipe.key
        if ending := self._endings.pop(key, None):
            ending.cancel()
        if key not in self._followed:
            self._followed[key] = _FollowedMaster(recipe, needs, self._catalog, self._sources)
        self._followed[key].users += 1
        return self._followed[key]

    def give_back(self, master: _FollowedMaster, *, keep: bool) -> None:
        """With `keep`, the indexing goes on for a while even if no service uses the master."""
        master.users -= 1
        if not master.users and keep:
            self._endings[master.key] = asyncio.get_running_loop().call_later(
                KEPT_SECONDS, self._end, master.key
            )
        elif not master.users:
            self._end(master.key)

    def _end(self, key: Hashable) -> None:
        if ending := self._endings.pop(key, None):
            ending.cancel()
        if master := self._followed.pop(key, None):
            master.close()

    def close(self) -> None:
        for key in list(self._followed):
            self._end(key)


class ServiceMasters:
    """Gives each call of one service the indexes of its masters."""

    def __init__(
        self, shared: Masters, needs: Mapping[str, MasterNeeds], proposal: Proposal, plugins: Snapshot | None
    ) -> None:
        self._shared, self._needs, self._proposal, self._plugins = shared, needs, proposal, plugins
        self._taken: dict[str, _FollowedMaster] | None = None
        self._is_late = False

    def begin(self) -> dict[str, _FollowedMaster]:
        """Starts the indexing, unless it has been started."""
        if self._taken is None:
            self._taken = {
                name: self._shared.take(_Recipe(self._proposal, self._plugins, name), needs)
                for name, needs in self._needs.items()
            }
        return self._taken

    async def warm(self, seconds: float) -> dict[str, KeptFile]:
        """Waits for indexes of what the datasets hold now."""
        try:
            async with asyncio.timeout(seconds):
                return {name: await each.read(newest=True) for name, each in self.begin().items()}
        except TimeoutError:
            self._is_late = True
            raise TimedOut(
                f"indexing {self._titles()} takes over {seconds:g} s; "
                f"the site goes on with it, so deploy again within {KEPT_SECONDS // 60} minutes"
            ) from None

    async def read(self, timeout: float) -> dict[str, KeptFile]:
        """A call that finds no index yet waits for half of its time, so that it can still be told why."""
        try:
            async with asyncio.timeout(timeout / 2):
                indexes = {name: await each.read() for name, each in self.begin().items()}
        except TimeoutError:
            raise Unavailable(f"the service is still indexing {self._titles()}; try again shortly") from None
        if len(indexes) < len(self._needs):
            raise Unavailable("the service has stopped")
        return indexes

    def _titles(self) -> str:
        return " and ".join(dict.fromkeys(quoted(each.title) for each in self._needs.values()))

    def close(self) -> None:
        taken, self._taken = self._taken or {}, {}
        for master in taken.values():
            self._shared.give_back(master, keep=self._is_late)
