"""Runs one batch with the runner of a site, whose home is a temporary folder."""

import asyncio
import os
import secrets
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from tidegate.connections.catalog import Catalog, Entry
from tidegate.connections.files.local.journal import Journal
from tidegate.connections.progress import key_of
from tidegate.disk import scratch_folder
from tidegate.local.batch import LocalBatch
from tidegate.runs.record import ACTIVE, WRITE, RunOrder, RunRecord, datasets_of
from tidegate.runs.runs import Runs
from tidegate.schema.errors import BadData
from tidegate.schema.names import quoted
from tidegate.spec.durations import seconds
from tidegate.workers.run_workers import RunWorkers


class GivenCatalog(Catalog):
    def __init__(self, home: Path, entries: Mapping[str, Entry]) -> None:
        super().__init__(home)
        self._given = dict(entries)

    def entries(self) -> dict[str, Entry]:
        return self._given


async def run_once(
    local: LocalBatch,
    workers: RunWorkers | None,
    show: Callable[[dict[str, Any]], None],
    cancel: asyncio.Event | None,
    from_start: bool,
) -> dict[str, Any]:
    cancel, run_id = cancel or asyncio.Event(), secrets.token_hex(8)
    documents = local.batch.as_written(), local.pipeline.as_written()
    # A site's targets keep a stamp for each id, so runs that write there share one.
    is_on_files = local.connections.keys() == local.folders.keys()
    configuration = f"local-{run_id if is_on_files else key_of(local.batch.name, local.pipeline.name)}"
    timeout = seconds(local.pipeline.timeout)
    order = RunOrder(
        run_id,
        1,
        configuration,
        datetime.now(UTC),
        timeout,
        *documents,
        parameters=local.parameters,
        from_start=from_start,
    )
    changed = asyncio.Event()
    waking = asyncio.create_task(cancel.wait())
    waking.add_done_callback(lambda _: changed.set())
    with ExitStack() as stack:
        stack.callback(waking.cancel)
        folder = stack.enter_context(scratch_folder())
        runs = Runs(
            Path(folder),
            GivenCatalog(Path(folder), local.connections),
            changed.set,
            temporary=workers or RunWorkers(),
            plugins=lambda _: local.plugins,
        )
        async with runs.running():
            await runs.start(order)
            while (record := runs.unreported()[0]).status in ACTIVE:
                show(msgspec.to_builtins(record))
                await changed.wait()
                changed.clear()
                if cancel.is_set():
                    await runs.cancel(run_id)
        _forget(order, record, local.files)
    if record.is_half_written(local.batch.outputs):
        written = [name for name in local.batch.outputs if record.nodes[WRITE + name].status == "succeeded"]
        record.notes.append(
            f"the run wrote {', '.join(map(quoted, written)) or 'perhaps an output'} and not the rest; "
            + (
                "run it again to bring the rest up to date"
                if local.batch.new_inputs
                else "to run it again without adding those rows twice, send what it wrote to another file"
            )
        )
    # The name that a folder got means nothing outside this run, so the record gives the folder.
    datasets = datasets_of(order.configuration, record)
    for each in filter(
        None,
        [
            *datasets["inputs"].values(),
            *datasets["outputs"].values(),
            datasets["rejected"],
            datasets["warnings"],
        ],
    ):
        each["connection"] = local.folders.get(each["connection"], each["connection"])
    shown = {key: value for key, value in msgspec.to_builtins(record).items() if key != "files"}
    return {**shown, **datasets, "parameters": local.parameters, "from_start": from_start}


def _forget(order: RunOrder, record: RunRecord, targets: Mapping[str, Path]) -> None:
    """No resume can follow, so the hidden files beside the targets have no more use."""
    for output, path in targets.items():
        if record.nodes[WRITE + output].attempts:
            with suppress(OSError, BadData):
                Journal(Path(os.path.realpath(path)), path.name).forget(order.configuration_id)
