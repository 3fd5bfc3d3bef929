"""The tables of an agent's settings files: starting them, offering them to the gateway, and reloading."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tidegate.plugins.snapshot import Snapshot, take_snapshot
from tidegate.protocol.messages import Proposal, TableOffer
from tidegate.schema.errors import Invalid, Problem, TidegateError
from tidegate.schema.names import quoted
from tidegate.services.plugin_service import PluginService
from tidegate.services.services import Services, Started
from tidegate.settings_tables.files import SettingsFiles, read_settings
from tidegate.settings_tables.table import SettingsTable
from tidegate.validation.plugins import SitePlugins

log = logging.getLogger(__name__)


def _problems(error: TidegateError, service: Started) -> list[Problem]:
    """Returns the error's problems, and the text of the exceptions behind it."""
    faults = service.faults if isinstance(service, PluginService) else []
    found = error.problems if isinstance(error, Invalid) else [Problem(str(error))]
    return [*found, *map(Problem, dict.fromkeys(faults))]


class RunningTables:
    def __init__(
        self, home: Path, plugins: SitePlugins, services: Services, on_change: Callable[[], None]
    ) -> None:
        self._home, self._plugins, self._services, self._on_change = home, plugins, services, on_change
        self._tables: dict[str, SettingsTable] = {}
        self._starting = asyncio.Semaphore(8)

    def offers(self) -> list[TableOffer]:
        return [
            TableOffer(
                identifier,
                table.pipeline.as_written(),
                table.service.as_written(),
                self._services.tables[identifier].signature,
            )
            for identifier, table in self._tables.items()
        ]

    def place_of(self, identifier: str) -> str:
        return self._tables[identifier].written.place if identifier in self._tables else identifier

    async def open(self) -> asyncio.Future[list[None]]:
        """Reads the tables, and returns a future for their start. A broken one is logged and left out."""
        try:
            files, snapshot = await asyncio.to_thread(self._read)
        except Invalid as error:
            files, snapshot = SettingsFiles(problems=error.problems), self._plugins.loaded
        for problem in files.problems:
            log.error("%s; this is disabled", problem)
        self._adopt(files, snapshot, await self._make(files, snapshot))
        return asyncio.gather(*map(self._start, self._tables.values(), self._services.tables.values()))

    async def reload(self) -> None:
        """All or nothing: raises `Invalid`, for the site's owner alone, if anything cannot start."""
        files, snapshot = await asyncio.to_thread(self._read)
        if files.problems:
            raise Invalid(files.problems)
        tables = await self._make(files, snapshot)
        others = {old: self._services.make(old.proposal, snapshot) for old in self._services.with_plugins()}
        self._plugins.forget()
        try:
            found = await asyncio.gather(
                self._try_named_steps(),
                *(self._try(tables[name], table.locate) for name, table in files.tables.items()),
                *(self._try(new, _in_service(old.proposal)) for old, new in others.items()),
            )
            if any(found):
                raise Invalid(problem for problems in found for problem in problems)
        except BaseException:
            self._services.retire(*tables.values(), *others.values())
            raise
        self._services.replace(others)
        self._adopt(files, snapshot, tables)

    def _read(self) -> tuple[SettingsFiles, Snapshot]:
        files = read_settings(self._home)
        return files, replace(take_snapshot(self._home), tables=files.sections())

    async def _make(self, files: SettingsFiles, snapshot: Snapshot) -> dict[str, Started]:
        def make(table: SettingsTable) -> Started:
            proposal = Proposal("", table.service.as_written(), table.pipeline.as_written())
            return self._services.make(proposal, snapshot if table.pipeline.steps else None)

        return await asyncio.to_thread(lambda: {name: make(table) for name, table in files.tables.items()})

    def _adopt(self, files: SettingsFiles, snapshot: Snapshot, services: dict[str, Started]) -> None:
        self._services.retire(*self._services.tables.values())
        self._tables, self._plugins.loaded = files.tables, snapshot
        self._services.serve_tables(services)

    async def _start(self, table: SettingsTable, service: Started) -> None:
        """A table whose set-up fails stays: what it needs may come back, and its calls try again."""
        for problem in await self._try(service, table.locate):
            log.error("%s%s", problem, "" if service.signature else "; this is disabled")
        if self._tables.get(table.identifier) is table:
            if service.signature is None:
                del self._tables[table.identifier]
                self._services.serve_tables({name: self._services.tables[name] for name in self._tables})
            self._on_change()

    async def _try(self, service: Started, locate: Callable[[Problem], Problem]) -> list[Problem]:
        try:
            async with self._starting:
                await service.warm()
        except TidegateError as error:
            return list(map(locate, _problems(error, service)))
        return []

    async def _try_named_steps(self) -> list[Problem]:
        steps = await self._plugins.named_steps()
        return [
            Problem(each.problem, place=f"the step {quoted(each.name)}") for each in steps if each.problem
        ]


def _in_service(proposal: Proposal) -> Callable[[Problem], Problem]:
    return lambda problem: Problem(
        str(problem), place=f"the service {quoted(proposal.configuration['name'])}"
    )
