"""A site that exists for one run."""

import asyncio
import os
import secrets
import signal
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from tidegate.connections.catalog import Catalog, Entry
from tidegate.connections.files.journal import Journal
from tidegate.runs.record import ACTIVE, WRITE, RunOrder, RunRecord, datasets_of
from tidegate.runs.runs import Runs
from tidegate.schema.errors import BadData
from tidegate.schema.names import quoted
from tidegate.spec.durations import seconds
from tidegate.workers.run_workers import RunWorkers
from tidegate_cli.local_batch import LocalBatch
from tidegate_cli.run_view import progress


class _Given(Catalog):
    def __init__(self, home: Path, entries: Mapping[str, Entry]) -> None:
        super().__init__(home)
        self._given = dict(entries)

    def entries(self) -> dict[str, Entry]:
        return self._given


async def run_once(local: LocalBatch, workers: RunWorkers) -> dict[str, Any]:
    """The run in JSON, once it has ended. Ctrl-C cancels it."""
    run_id = secrets.token_hex(8)
    documents = local.batch.as_written(), local.pipeline.as_written()
    order = RunOrder(
        run_id, 1, f"local-{run_id}", datetime.now(UTC), seconds(local.pipeline.timeout), *documents
    )
    changed, interrupted = asyncio.Event(), asyncio.Event()

    def interrupt() -> None:
        interrupted.set()
        changed.set()

    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(each) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(each, interrupt)
    with tempfile.TemporaryDirectory(prefix="tidegate-") as folder, progress() as show:
        runs = Runs(
            Path(folder),
            _Given(Path(folder), local.connections),
            changed.set,
            temporary=workers,
            plugins=lambda _: local.plugins,
        )
        async with runs.running():
            await runs.start(order)
            while (record := runs.unreported()[0]).status in ACTIVE:
                show(msgspec.to_builtins(record))
                await changed.wait()
                changed.clear()
                if interrupted.is_set():
                    await runs.cancel(run_id)
        _forget(order, record, local.targets)
    if record.is_half_written(local.batch.outputs):
        written = [name for name in local.batch.outputs if record.nodes[WRITE + name].status == "succeeded"]
        record.notes.append(
            f"the run wrote {', '.join(map(quoted, written)) or 'perhaps an output'} and not the rest; "
            "to run it again without adding those rows twice, send what it wrote to another file"
        )
    # The connections' names mean nothing outside this run, so the record gives their folders.
    datasets = datasets_of(order.configuration)
    for each in filter(
        None, [*datasets["inputs"].values(), *datasets["outputs"].values(), datasets["rejected"]]
    ):
        each["connection"] = local.connections[each["connection"]].url
    return {**msgspec.to_builtins(record), **datasets}


def _forget(order: RunOrder, record: RunRecord, targets: Mapping[str, Path]) -> None:
    """No resume can follow, so the hidden files beside the targets have no more use."""
    for output, path in targets.items():
        if record.nodes[WRITE + output].attempts:
            with suppress(OSError, BadData):
                Journal(Path(os.path.realpath(path)), path.name).forget(order.configuration_id)
