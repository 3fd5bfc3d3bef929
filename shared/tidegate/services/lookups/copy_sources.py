"""Decides when the site's copy of a dataset is replaced. Services that bind it alike share one source."""

import asyncio
import logging
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import copy as duplicate
from typing import TypeVar

from tidegate.connections.base import Connection, SourceChanged
from tidegate.connections.kinds import kind_of
from tidegate.schema.errors import Failed, NotFound, TidegateError
from tidegate.schema.names import quoted
from tidegate.services.lookups.copies import Copies, Copy
from tidegate.services.lookups.further_inputs import BoundInput, copy_in_worker
from tidegate.spec.durations import seconds
from tidegate.tasks import Signal

log = logging.getLogger(__name__)
Result = TypeVar("Result")

LOOK_SECONDS = 0.25
QUIET_SECONDS = 2.0
"""How long a changed file must stay as it is before it is read."""
DOUBT_SECONDS = 10.0
"""How long the last copy stands in for a dataset that is missing, or for a file that looks half-written."""
WRITING_SECONDS = 20.0
"""How long a deploy, or a call with no copy, waits for a file that is being written."""


class CopySource(ABC):
    """One dataset of one connection, with its newest whole copy."""

    def __init__(self, copies: Copies, input_: BoundInput, connection: Connection) -> None:
        self.input, self.connection = input_, connection
        self.copy: Copy | None = None
        """It is None if each call reads the dataset itself."""
        self.is_keyed = False
        """Whether its database finds the rows of a call's keys."""
        self.users = 0
        self._copies, self._dataset = copies, input_.bound.dataset
        self._keep = seconds(input_.bound.cache) if input_.bound.cache else 0
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="lookup")
        self._task: asyncio.Task[None] | None = None

    @abstractmethod
    def is_ready(self) -> bool:
        """Whether a call that starts now can go on without `refresh`."""

    @abstractmethod
    async def refresh(self) -> None:
        """Waits until `copy` is up to date, or raises why it cannot be."""

    async def _ask(self, question: Callable[[str], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._thread, question, self._dataset)

    async def _read(self, previous: Copy | None) -> tuple[Copy, bool]:
        """Gives a new copy, and whether it looks partial beside the previous one."""
        copies, copy = self._copies, self._copies.new(self.input.layout)
        paths = copy.path, previous.path if previous else None
        try:
            return copy, await copies.in_worker(copy_in_worker, copies.home, self.input, *paths)
        finally:
            del copy, previous  # An error's traceback would keep their files.

    def close(self) -> None:
        if self._task:
            self._task.cancel()
        self._thread.shutdown(wait=False)
        self.copy = None


class CommittedSource(CopySource):
    """A table or an object, which changes all at once. A call sees all that was committed before it came."""

    _fingerprint: Hashable = None
    _checked = _expires = -math.inf
    _missing_since = math.inf
    _may_be_keyed = True

    def is_ready(self) -> bool:
        return self.is_keyed or time.monotonic() < self._expires

    async def refresh(self) -> None:
        """Calls that wait at the same moment share the work, and it goes on if they leave."""
        arrived = time.monotonic()
        while self._checked < arrived:
            if self._task is None or self._task.done():
                self._task = asyncio.create_task(self._check())
                self._task.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
            await asyncio.shield(self._task)
            if self._keep and self.is_ready():
                return

    async def _check(self) -> None:
        began = time.monotonic()
        if (self._may_be_keyed or self.is_keyed) and not self._keep:
            self.is_keyed = await self._ask(lambda _: self.input.is_keyed_in(self.connection))
            self._may_be_keyed = False
        if not self.is_keyed:
            try:
                await self._update()
            except NotFound:
                self._missing_since = min(self._missing_since, began)
                if self.copy is None or began - self._missing_since >= DOUBT_SECONDS:
                    self.copy = self._fingerprint = None
                    raise
            else:
                self._missing_since = math.inf
                self._expires = time.monotonic() + self._keep if self._keep else -math.inf
        self._checked = began

    async def _update(self) -> None:
        fingerprint = await self._ask(self.connection.fingerprint)
        if fingerprint is None and not self._keep and not self.copy:
            return  # Nothing would tell when a copy is out of date.
        if fingerprint is None or fingerprint != self._fingerprint:
            try:
                self.copy, _ = await self._read(None)
            except SourceChanged:
                if self.copy is None:
                    raise
            else:
                self._fingerprint = fingerprint


class FileSource(CopySource):
    """A file, which a program may write piece by piece. It is followed in the background, and calls use the
    last whole copy until the new content has stopped changing."""

    def __init__(self, copies: Copies, input_: BoundInput, connection: Connection) -> None:
        super().__init__(copies, input_, connection)
        self._failure: TidegateError | None = None
        self._checked = -math.inf
        self._has_checked, self._is_wanted = Signal(), asyncio.Event()
        self._task = asyncio.create_task(self._follow())

    def is_ready(self) -> bool:
        return self.copy is not None

    async def refresh(self) -> None:
        arrived = time.monotonic()
        while self._checked < arrived:
            self._is_wanted.set()
            await self._has_checked.wait()
        if self.copy is None:
            assert self._failure
            raise duplicate(self._failure)

    def _report(self, checked: float) -> None:
        self._checked = checked
        self._has_checked.send()

    async def _follow(self) -> None:
        taken: Hashable = object()
        while True:
            began = time.monotonic()
            self._is_wanted.clear()
            try:
                fingerprint = await self._ask(self.connection.fingerprint)
                if fingerprint != taken or (self._failure and self._failure.rerun_can_help):
                    taken = await self._take_once_still(fingerprint)
            except Exception as error:
                if not isinstance(error, TidegateError):
                    log.exception("following %s failed", quoted(self._dataset))
                    error = Failed(f"{quoted(self._dataset)} cannot be read; the site's log has the details")
                self.copy, self._failure, taken = None, duplicate(error), object()
            self._report(began)
            with suppress(TimeoutError):
                async with asyncio.timeout(QUIET_SECONDS if self._failure else self._keep or LOOK_SECONDS):
                    await self._is_wanted.wait()

    async def _take_once_still(self, fingerprint: Hashable) -> Hashable:
        """Sets the copy or the failure from the file's next lasting state, and gives its fingerprint."""
        began = changed = time.monotonic()
        if self.copy is None:
            age = await self._ask(self.connection.seconds_unchanged)
            changed -= math.inf if fingerprint is None else age
        outcome: Copy | TidegateError | None = None
        needed, has_warned = QUIET_SECONDS, False
        while True:
            if outcome is None and time.monotonic() - changed >= QUIET_SECONDS:
                outcome, is_doubtful = await self._try_reading()
                needed = DOUBT_SECONDS if is_doubtful else QUIET_SECONDS
            else:
                await asyncio.sleep(LOOK_SECONDS)
            now, latest = time.monotonic(), await self._ask(self.connection.fingerprint)
            if latest != fingerprint or isinstance(outcome, SourceChanged):
                fingerprint, changed, outcome = latest, now, None
                if now - began >= WRITING_SECONDS:
                    self._failure = SourceChanged(f"{quoted(self._dataset)} is still being written")
                    if not has_warned:
                        log.warning("%s, so services cannot use its new content yet", self._failure)
                    has_warned = True
                    self._report(now - WRITING_SECONDS)  # Lets go of whoever has waited that long.
            elif outcome is not None and now - changed >= needed:
                self.copy, self._failure = (outcome, None) if isinstance(outcome, Copy) else (None, outcome)
                return fingerprint

    async def _try_reading(self) -> tuple[Copy | TidegateError, bool]:
        """Gives the outcome, and whether a writer that has only paused could be its cause."""
        try:
            return await self._read(self.copy)
        except TidegateError as error:
            return duplicate(error), self.copy is not None


class CopySources:
    """A site's sources. Each lasts for as long as a service uses it."""

    def __init__(self, copies: Copies) -> None:
        self.copies = copies
        self._sources: dict[tuple[str, Connection], CopySource] = {}

    def take(self, input_: BoundInput, connection: Connection) -> CopySource:
        key = repr(input_), connection
        if key not in self._sources:
            kind = FileSource if kind_of(connection.url).changes_in_place else CommittedSource
            self._sources[key] = kind(self.copies, input_, connection)
        self._sources[key].users += 1
        return self._sources[key]

    def give_back(self, source: CopySource) -> None:
        source.users -= 1
        if not source.users:
            self._sources.pop((repr(source.input), source.connection)).close()
