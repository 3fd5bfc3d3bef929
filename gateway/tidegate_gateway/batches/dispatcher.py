"""Orders runs from their sites. An order is in the store before it is sent, so a lost one is sent again."""

import asyncio
import logging
import time
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from tidegate.protocol import requests
from tidegate.protocol.messages import Json
from tidegate.runs.record import STOPPED, RunOrder, datasets_of
from tidegate.schema.errors import Conflict, Failed, Invalid, NotFound, Overloaded, TidegateError, Unavailable
from tidegate.schema.names import fold, quoted
from tidegate.spec.batch import Batch
from tidegate.spec.mending import mended_run
from tidegate.spec.run_configuration import site_of_engine
from tidegate_gateway.alerts import batch_faults
from tidegate_gateway.batches import new_runs
from tidegate_gateway.registry.validation import Expected, Validator
from tidegate_gateway.router import AttachedInstance, Router
from tidegate_gateway.store import configurations, older_replicas, pipelines, reference, runs
from tidegate_gateway.store.database import Database, Db

log = logging.getLogger(__name__)

_REQUEST_SECONDS = 120
_PEER_SECONDS = 10
_REVIEW_SECONDS = 60
_GRACE_SECONDS = 10
"""After the deadline, for the site's own report to arrive."""


def pipeline_of(db: Db, run: runs.Run) -> Json:
    name = run.document["pipeline"]
    version = pipelines.version_of(db, name, run.version)
    if version.digest != run.digest:
        raise NotFound(f"version {run.version} of the pipeline {quoted(name)} has been deleted")
    return reference.with_data_of_run(db, run.id, pipelines.with_settings(db, name, version))


class Dispatcher:
    def __init__(self, database: Database, router: Router, validator: Validator) -> None:
        self._database, self._router, self._validator = database, router, validator
        self._deliveries: dict[tuple[str, int, str | None], asyncio.Task[None]] = {}
        self._reviewed = 0.0

    async def start(
        self, name: str, expected: Expected, parameters: Json, from_start: bool = False
    ) -> runs.Run:
        saved = await self._database.read(configurations.get, name)
        if saved.kind != "batch":
            raise Conflict(f"{quoted(saved.name)} is a service; `tidegate deploy` deploys it")
        validation = await self._validator.revalidate(saved)
        if validation.problems or not validation.engine:
            raise Invalid(validation.problems or [])
        self._router.require_online(site_of_engine(validation.engine))
        return await self.delivered(
            await self._database.write(
                new_runs.request, saved, validation.engine, expected, parameters, from_start
            )
        )

    async def resume(self, run_id: str) -> runs.Run:
        """With the run's own version of the pipeline, and today's configuration and settings."""
        run = await self._database.read(runs.get, run_id)
        name, pipeline = run.document["name"], run.document["pipeline"]
        saved = await self._database.read(configurations.find, name)
        if saved is None or saved.id != run.configuration:
            raise Conflict(f"the run's configuration, {quoted(name)}, has been deleted")
        if (saved.engine, fold(saved.document["pipeline"])) != (run.engine, fold(pipeline)):
            raise Conflict(f"{quoted(name)} has another engine or pipeline now; start a new run")
        content = await self._database.read(pipeline_of, run)
        if problems := (
            await self._validator.validate(Batch.parse(saved.document), content, run.engine)
        ).problems:
            raise Invalid(problems)
        if not self._is_in_contact(run):
            raise Unavailable(
                f"the instance of {quoted(run.engine)} that has the run's checkpoints is offline"
            )
        timeout = await self._database.read(new_runs.timeout_of, pipeline)
        saved = new_runs.for_resume(saved, run, content)
        return await self.delivered(await self._database.write(runs.resume, run, saved, timeout))

    async def cancel(self, run_id: str, force: bool) -> runs.Run:
        return await self.delivered(await self._database.write(runs.cancel, run_id, force))

    async def abandon(self, run_id: str) -> runs.Run:
        return await self.delivered(await self._database.write(runs.abandon, run_id))

    async def tick(self) -> None:
        """Fires what is due, starts what is next in line, ends what is past its deadline, and sends the
        pending requests."""
        # Now and then, and at once when the clock has been set back.
        if not 0 <= time.time() - self._reviewed < _REVIEW_SECONDS:
            self._reviewed = time.time()
            if await self._database.read(configurations.due_too_late):
                await self._database.write(configurations.bring_forward)
            if await self._database.read(older_replicas.wrongly_marked):
                await self._database.write(older_replicas.correct_marks)
        for saved in await self._database.read(configurations.due_now):
            try:
                with suppress(Conflict, Overloaded):
                    await self._database.write(new_runs.fire, saved)
            except Invalid:
                await self._database.write(batch_faults.could_not_start, saved.id, saved.document)
        if await self._database.read(runs.next_in_line):
            await self._database.write(new_runs.give_turns)
        for run in await self._database.read(runs.unsettled):
            if run.holds and run.deadline + (_GRACE_SECONDS if run.instance else 0) < time.time():
                await self._database.write(
                    runs.end, run, "timed_out", f"{run.engine} did not report by the deadline"
                )
            elif run.pending_request:
                self._delivery(run)

    def view(self, run: runs.Run) -> Json:
        """A run as the API and notifications show it."""
        view: Json = msgspec.to_builtins(run.record)
        del view["revision"], view["files"]
        return view | {
            **datasets_of(run.document, run.record),
            "round": run.round,
            "configuration": run.document["name"],
            "batch_deleted": run.batch_deleted,
            "pipeline": run.document["pipeline"],
            "version": run.version,
            "engine": run.engine,
            "trigger": run.trigger,
            "mends": mended_run(run.document),
            "created": msgspec.to_builtins(datetime.fromtimestamp(run.requested or run.created, UTC)),
            "parameters": run.parameters,
            "from_start": run.from_start,
            "waiting": run.waiting,
            "deadline": None
            if run.waiting
            else msgspec.to_builtins(datetime.fromtimestamp(run.deadline, UTC)),
            "half_written": run.half_written,
            "abandoned": run.closed == "abandoned",
            "resumable": run.record.status in STOPPED and not run.closed,
            "out_of_contact": run.active and not self._is_in_contact(run),
        }

    def _is_in_contact(self, run: runs.Run) -> bool:
        return run.instance in self._router.peers or self._instance_of(run) is not None

    def _instance_of(self, run: runs.Run) -> AttachedInstance | None:
        """A run stays with its instance. Only a start may go to another, if that one is revoked."""
        online = self._router.online(site_of_engine(run.engine))
        own = next((each for each in online if each.id == run.instance), None)
        is_free = run.instance is None or not (
            self._router.is_enrolled(run.instance) or run.record.status == "running"
        )
        return own or (min(online, key=lambda each: each.runs) if online and is_free else None)

    async def delivered(self, run: runs.Run) -> runs.Run:
        """Only the replica that has a `cloud` run can tell it anything, which it does at its next tick."""
        if run.pending_request:
            await asyncio.shield(self._delivery(run))
        asked, run = run, await self._database.read(runs.get, run.id)
        until = time.monotonic() + _PEER_SECONDS
        while run.pending_request and run.instance in self._router.peers and time.monotonic() < until:
            await asyncio.sleep(0.1)
            run = await self._database.read(runs.get, run.id)
        if asked.pending_request == "start" and run.refusal:
            raise Conflict(run.refusal)
        return run

    def _delivery(self, run: runs.Run) -> asyncio.Task[None]:
        key = run.id, run.round, run.pending_request
        if key not in self._deliveries:
            # A cancel must not overtake its run's start.
            before = [task for (other, _, _), task in self._deliveries.items() if other == run.id]
            self._deliveries[key] = asyncio.create_task(self._deliver(run, before))
            self._deliveries[key].add_done_callback(lambda _: self._deliveries.pop(key))
        return self._deliveries[key]

    async def _deliver(self, run: runs.Run, after: list[asyncio.Task[None]]) -> None:
        with suppress(Unavailable):  # The store is down. The request stays in it.
            await self._try_to_deliver(run, after)

    async def _try_to_deliver(self, run: runs.Run, after: list[asyncio.Task[None]]) -> None:
        if after:
            await asyncio.wait(after)
        # An old cancel must not stop the round that has been ordered since.
        asked, run = run, await self._database.read(runs.get, run.id)
        instance = self._instance_of(run)
        if instance is None or (run.round, run.pending_request) != (asked.round, asked.pending_request):
            return
        try:
            async with asyncio.timeout(_REQUEST_SECONDS):
                if run.pending_request == "start":
                    if not await self._order(run, instance):
                        return
                elif run.pending_request == "discard":
                    await self._discard(run, instance)
                elif not await instance.link.ask(requests.CANCEL_RUN, run.id):
                    await self._database.write(
                        runs.end, run, "cancelled", f"{run.engine} no longer knows the run"
                    )
            await self._database.write(runs.request_delivered, run)
        except (Unavailable, TimeoutError):
            log.info("the run %s waits for %s", run.id, run.engine)
        except TidegateError as refusal:
            if run.pending_request == "start":
                await self._database.write(runs.refused, run, str(refusal))
            else:
                log.error("%s could not cancel the run %s: %s", run.engine, run.id, refusal)

    async def _discard(self, run: runs.Run, instance: AttachedInstance) -> None:
        """A site that refuses is not asked again: its own clean-up comes later."""
        try:
            await instance.link.ask(requests.DISCARD_RUN, run.id)
        except Failed as refusal:
            log.warning("%s keeps the checkpoints of the run %s: %s", run.engine, run.id, refusal)

    async def _order(self, run: runs.Run, instance: AttachedInstance) -> bool:
        """False if another replica, or a cancel, came first. The request is then not this one's to close."""
        pipeline = await self._database.read(pipeline_of, run)
        if not await self._database.write(runs.assign, run, instance.id):
            return False
        instance.runs += 1
        created, left = datetime.fromtimestamp(run.created, UTC), run.deadline - time.time()
        batch = run.document | {"engine": run.engine}
        order = RunOrder(
            run.id,
            run.round,
            run.configuration,
            created,
            left,
            batch,
            pipeline,
            run.earlier,
            run.parameters,
            run.from_start,
        )
        await instance.link.ask(requests.START_RUN, order)
        return True
