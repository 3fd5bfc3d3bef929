"""One instance of a site. The gateway's `cloud` and an agent are both this class."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager
from pathlib import Path

from tidegate.connections.catalog import Catalog
from tidegate.previews import jobs as preview_jobs
from tidegate.previews import warehouses
from tidegate.previews.datasets import describe
from tidegate.previews.profiles import Profiles, advice_for, profile_of
from tidegate.profiling.model import Advice, Profile
from tidegate.protocol.call_counts import CallCounts
from tidegate.protocol.messages import (
    ConnectionSummary,
    DatasetQuery,
    DatasetSummary,
    Deployment,
    EngineTrial,
    ExampleResult,
    Json,
    Proposal,
    Query,
    Registration,
    Replica,
    Signature,
    SiteState,
    StatusReport,
    StepSummary,
    Trust,
)
from tidegate.protocol.previews import Preview, PreviewQuery, Upload
from tidegate.protocol.rejected import RejectedQuery, RejectedRows
from tidegate.protocol.requests import Message, Reply, Request
from tidegate.rejected import jobs as rejected_jobs
from tidegate.runs.record import RunOrder, RunRecord
from tidegate.runs.runs import Runs
from tidegate.schema.errors import Forbidden, Invalid, Problem
from tidegate.services.services import Services
from tidegate.settings_tables.reloads import Reloads
from tidegate.settings_tables.running import RunningTables
from tidegate.site.state_file import save_state, saved_state
from tidegate.spec.run_configuration import Permission
from tidegate.tasks import Signal
from tidegate.trials.model import Diff, DiffOrder
from tidegate.trials.trials import Trials
from tidegate.validation.configurations import connection_problems, warehouse_kind
from tidegate.validation.plugins import SitePlugins
from tidegate.workers.fair_share import fair_share
from tidegate.workers.pool import Pool

log = logging.getLogger(__name__)

_LOOK_EVERY_SECONDS = 0.5
_TABLES_SECONDS = 10
"""How long a start waits for its tables. One that is slower joins later."""


class Site:
    """Starts and stops a site's parts, and hands each request in `protocol.requests` to the right one.

    It keeps the gateway's last state on disk, and serves from that while the gateway is away.
    """

    def __init__(
        self, home: Path, runs_at_once: int = 2, *, has_settings: bool = False, previews_all: bool = False
    ) -> None:
        """`previews_all` is for `cloud`, whose rows are at the gateway anyway."""
        self._preview_needs: Permission | None = None if previews_all else "preview"
        self._home, self._has_settings = home, has_settings
        self._state = self._saved = SiteState()
        self._catalog = Catalog(home)
        self._workers = Pool(size=max(2, os.cpu_count() or 1), queue=64)
        self._samplers = Pool(size=2, queue=32)  # Apart, so that no call waits for an editor.
        self._plugins, self._profiles = SitePlugins(home), Profiles(home)
        self._services = Services(home, self._catalog, self._workers, self._plugins)
        self._tables = RunningTables(home, self._plugins, self._services, self._announce)
        self.reloads = Reloads(self._tables, self._services, self._announce)
        self._runs = Runs(
            home, self._catalog, self._announce, at_once=runs_at_once, plugins=self._plugins.snapshot_for
        )
        self._trials = Trials(home / "trials", self._catalog, self._plugins.snapshot_for)
        self._saving, self._reconciling = asyncio.Lock(), asyncio.Lock()
        self._connections: list[ConnectionSummary] = []
        self._catalog_fault = ""
        self._unstarted: dict[str, str] = {}
        self._cursor = 1
        self._last_report: StatusReport | None = None
        self._changed, self._followed = Signal(), Signal()
        self.call = self._services.call

    @property
    def trust(self) -> Trust:
        return self._state.trust

    @property
    def replicas(self) -> list[Replica]:
        return self._state.replicas

    @property
    def deployments(self) -> dict[str, Deployment]:
        return self._services.deployments

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._state = self._saved = saved_state(self._home)
        self._look_at_connections()
        await asyncio.to_thread(self._trials.clear)
        starting = await self._tables.open() if self._has_settings else None
        await self._reconcile()
        upkeep, sharing = asyncio.create_task(self._keep_up()), asyncio.create_task(fair_share.keep())
        try:
            if starting:
                await asyncio.wait([starting], timeout=_TABLES_SECONDS)
            async with self._runs.running():
                yield
        finally:
            upkeep.cancel()
            sharing.cancel()
            if starting:
                starting.cancel()
            await self._services.close()
            self._workers.close()
            self._samplers.close()
            self._catalog.close()

    async def ask(self, request: Request[Message, Reply], message: Message) -> Reply:
        return await request.handle(self, message)

    async def follow(self, state: SiteState) -> None:
        if (state.epoch, state.revision) < (self._state.epoch, self._state.revision):
            if self.trust == Trust():
                raise Forbidden("this instance has been revoked, which this replica has not heard")
            return
        # A revocation holds from here on, however long the rest takes.
        self._state = state
        self._followed.send()
        # The replica that asked may go away, and another has been told that this state is followed.
        await asyncio.shield(self._take_up_state())

    async def _take_up_state(self) -> None:
        async with self._saving:
            state = self._state
            if state != self._saved and await asyncio.to_thread(save_state, self._home, state):
                self._saved = state
        await self._reconcile()

    async def other_replicas_than(self, known: list[Replica]) -> list[Replica]:
        """Waits until the state names other replicas than these."""
        while self.replicas == known:
            await self._followed.wait()
        return self.replicas

    async def accept_revocation(self, epoch: int, revision: int) -> None:
        """Stops serving and refuses every token. This lasts through a restart, and a replica that has not
        heard of this revision cannot undo it."""
        epoch, revision = max((epoch, revision), (self._state.epoch, self._state.revision))
        await self.follow(SiteState(epoch, revision, replicas=self.replicas))

    async def check(self, proposal: Proposal) -> list[Problem]:
        kind = await asyncio.to_thread(warehouse_kind, proposal, self._catalog)
        problems = await self._plugins.binding_problems(proposal, kind)
        return problems + await asyncio.to_thread(connection_problems, proposal, self._catalog)

    async def prepare(self, proposal: Proposal) -> Signature:
        return await self._services.prepare(proposal)

    async def start_run(self, order: RunOrder) -> None:
        await self._runs.start(order)

    async def cancel_run(self, run: str) -> bool:
        return await self._runs.cancel(run)

    async def discard_run(self, run: str) -> None:
        await self._runs.discard(run)

    async def dry_run(self, order: RunOrder) -> RunRecord:
        return await self._trials.dry_run(order)

    async def diff(self, order: DiffOrder) -> Diff:
        return await self._trials.diff(order, previews_all=self._preview_needs is None)

    async def datasets(self, query: DatasetQuery) -> list[DatasetSummary]:
        return await self._workers.run(describe, self._home, query, self._preview_needs)

    async def profile(self, query: DatasetQuery) -> Profile:
        return await self._profiles.run(profile_of, query)

    async def suggest(self, query: DatasetQuery) -> Advice:
        return await self._profiles.run(advice_for, query)

    async def explain(self, proposal: Proposal) -> list[Query]:
        snapshot = await asyncio.to_thread(self._plugins.snapshot_for, proposal.pipeline)
        run = self._plugins.ask if snapshot else self._workers.run
        return await run(warehouses.explain, self._home, proposal, snapshot)

    async def try_engine(self, trial: EngineTrial) -> list[ExampleResult]:
        return await self._workers.run(warehouses.try_examples, self._home, trial)

    async def steps(self) -> list[StepSummary]:
        return await self._plugins.named_steps()

    async def plugin_modules(self) -> dict[str, list[str]]:
        return await asyncio.to_thread(self._plugins.modules)

    async def preview(self, query: PreviewQuery) -> Preview:
        return await self._samplers.run(preview_jobs.preview, self._home, query, self._preview_needs)

    async def rejected_rows(self, query: RejectedQuery) -> RejectedRows:
        routes = await rejected_jobs.routes_for(query, self._plugins)
        return await self._samplers.run(rejected_jobs.answer, self._home, query, routes, self._preview_needs)

    async def read_upload(self, file: str, content: bytes, properties: Json, input_: Json) -> Upload:
        return await self._samplers.run(preview_jobs.read_upload, file, content, properties, input_)

    async def call_counts(self, identifier: str) -> CallCounts:
        return self._services.counts.get(identifier) or CallCounts()

    async def registered(self, registration: Registration) -> None:
        self.reloads.registered(registration)

    def listened_to(self) -> AbstractContextManager[None]:
        return self.reloads.listened_to()

    async def status_report(self, cursor: int) -> StatusReport:
        if self._last_report and self._last_report.cursor == cursor:
            self._runs.reported(self._last_report.runs)
        while cursor == self._cursor:
            await self._changed.wait()
        runs, tables = self._runs.unreported(), self._tables.offers()
        self._last_report = StatusReport(
            self._cursor, self._connections, runs, tables, self.reloads.count, self._unstarted
        )
        return self._last_report

    def _announce(self) -> None:
        self._cursor += 1
        self._changed.send()

    async def _reconcile(self) -> None:
        async with self._reconciling:
            await self._services.reconcile(self._state)
        self._look_at_services()

    def _look_at_services(self) -> None:
        if (unstarted := self._services.unstarted) != self._unstarted:
            self._unstarted = unstarted
            self._announce()

    async def _keep_up(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY_SECONDS)
            try:
                self._look_at_connections()
                self._look_at_services()
                if not self._services.is_settled:
                    await self._reconcile()
            except Exception:
                log.exception("the site's upkeep failed")

    def _look_at_connections(self) -> None:
        try:
            entries, self._catalog_fault = self._catalog.entries(), ""
        except Invalid as error:
            if str(error) != self._catalog_fault:
                log.error("%s", error)
            entries, self._catalog_fault = {}, str(error)
        found = [ConnectionSummary(name, entry.kind(), list(entry.allow)) for name, entry in entries.items()]
        if found != self._connections:
            self._connections = found
            self._announce()
