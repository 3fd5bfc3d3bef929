"""Compares two pipelines on files, as a site would."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from tidegate.disk import scratch_folder
from tidegate.local.arguments import Files, LoadedPipeline
from tidegate.local.batch import LocalBatch
from tidegate.local.run import GivenCatalog
from tidegate.trials.orders import diff_order
from tidegate.trials.trials import Trials
from tidegate.workers.run_workers import RunWorkers


async def diff_once(
    before: LoadedPipeline,
    after: LoadedPipeline,
    files: Files,
    parameters: Mapping[str, object],
    home: Path | None,
    workers: RunWorkers | None,
) -> dict[str, Any]:
    """Whoever can run this can read the data, so the result has examples."""
    old, new = before.pipeline.as_written(), after.pipeline.as_written()
    stand_in = {"kind": "batch", "name": "local", "pipeline": before.pipeline.name}
    local = LocalBatch(
        before, files, diff_order("local", stand_in, old, new, parameters).before.parameters, home
    )
    order = diff_order("local", local.batch.as_written(), old, new, parameters)
    with scratch_folder() as folder:
        catalog = GivenCatalog(Path(folder), local.connections)
        trials = Trials(Path(folder), catalog, lambda each: before.plugins if each == old else after.plugins)
        diff = await trials.diff(order, previews_all=True, workers=workers or RunWorkers())
    shown: dict[str, Any] = msgspec.to_builtins(diff)
    return shown
