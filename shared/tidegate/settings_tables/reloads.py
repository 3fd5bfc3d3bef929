"""`agent reload`, which ends when the gateway has said what became of the instance's tables."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from tidegate.protocol.messages import Json, Registration
from tidegate.services.services import Services
from tidegate.settings_tables.running import RunningTables

log = logging.getLogger(__name__)

_REGISTER_SECONDS = 30
_TEAR_DOWN_SECONDS = 3


class Reloads:
    def __init__(self, tables: RunningTables, services: Services, on_change: Callable[[], None]) -> None:
        self._tables, self._services, self._on_change = tables, services, on_change
        self.count = self._listeners = 0
        self._registration, self._registered = Registration(-1, {}), asyncio.Event()

    async def reload(self) -> Json:
        """Reloads the plug-ins and settings files, and says what is served. A failure changes nothing."""
        await self._tables.reload()
        self.count += 1
        self._on_change()
        with suppress(TimeoutError):
            async with asyncio.timeout(_REGISTER_SECONDS):
                while self._listeners and self._registration.loads < self.count:
                    self._registered.clear()
                    await self._registered.wait()
        await self._services.retired(_TEAR_DOWN_SECONDS)
        log.info("reloaded the plug-ins and settings files")
        refused = self._registration.refused if self._registration.loads == self.count else {}
        deployments = self._services.deployments
        tables = [
            {
                "identifier": name,
                "place": self._tables.place_of(name),
                "serving": name in deployments and deployments[name].is_table,
                "refused": refused.get(name),
            }
            for name in self._services.tables
        ]
        return {"tables": tables}

    def registered(self, registration: Registration) -> None:
        for identifier, reason in registration.refused.items():
            if self._registration.loads != registration.loads or identifier not in self._registration.refused:
                log.error("%s: %s; this is disabled", self._tables.place_of(identifier), reason)
        self._registration = registration
        self._registered.set()

    @contextmanager
    def listened_to(self) -> Iterator[None]:
        """Marks a replica as connected. Only then does a reload wait for its tables to be registered."""
        self._listeners += 1
        try:
            yield
        finally:
            self._listeners -= 1
            self._registered.set()
