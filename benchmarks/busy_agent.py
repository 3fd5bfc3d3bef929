"""Small calls' p99 through the whole of a batch's run on the same agent, beside their p99 when it is idle.

A run yields the cores to calls, so what that costs the run is a figure too. Then the agent is pinned to one
core, which calls fill, and the run must still get its share. `--free 0` or `--pinned 0` leaves a part out.
"""

import json
import os
import statistics
import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

import psutil
import pyarrow.parquet as pq

from benchmarks import batch_data
from benchmarks.load import Load, Speed, cpu_seconds, median
from benchmarks.records import PIPELINE, sign_ups
from benchmarks.results import Figure, keep
from benchmarks.stage import AGENT, Stage, staged, timing
from tests.cluster import eventually
from tidegate.runs.record import ACTIVE

ROWS = 2_000_000
_LONGEST_RUN_SECONDS = 600
_BATCH = {
    "kind": "batch",
    "name": "nightly",
    "pipeline": "nightly",
    "engine": AGENT,
    "inputs": {"customers": {"connection": "data", "dataset": "customers.csv"}},
    "outputs": {"result": {"connection": "data", "dataset": "result.parquet", "mode": "drop"}},
    "rejected": {"connection": "data", "dataset": "rejected.parquet", "mode": "drop"},
}


class Run(NamedTuple):
    seconds: float
    cores: float
    """That its processes used, on average."""


def _run_the_batch(stage: Stage) -> Run:
    """The agent's own process, and the workers that it had before, are the ones that answer calls."""
    agent = psutil.Process(stage.agent.process.pid)
    others = [agent, *agent.children()]

    def spent() -> float:
        return cpu_seconds([agent.pid]) - sum(sum(each.cpu_times()[:2]) for each in others)

    before, began = spent(), time.monotonic()
    run = stage.cluster.api("POST", "configurations/nightly/runs")
    while run["status"] in ACTIVE:
        time.sleep(0.2)
        run = stage.cluster.api("GET", f"runs/{run['id']}")
    if run["status"] != "succeeded":
        sys.exit(f"the run did not succeed: {run}")
    seconds = time.monotonic() - began
    eventually(lambda: len(agent.children()) < len(others))  # Its worker's time is counted once it has ended.
    return Run(seconds, (spent() - before) / seconds)


def _pin(stage: Stage) -> None:
    """The agent gets one core, which its workers inherit. The callers get the others."""
    first, *others = sorted(os.sched_getaffinity(0))
    for thread in psutil.Process(stage.agent.process.pid).threads():
        os.sched_setaffinity(thread.id, [first])
    os.sched_setaffinity(0, others or [first])


def figures(
    stage: Stage, *, seconds: int, rounds: int, rows: int, free: int, pinned: int
) -> Iterator[Figure]:
    data, cluster = stage.folder / "data", stage.cluster
    data.mkdir()
    batch_data.write_customers(data / "customers.csv", rows)
    stage.agent.connect("data", data, "write")
    cluster.apply(
        batch_data.PIPELINE.replace("name: cleanse", "name: nightly") + f"---\n{json.dumps(_BATCH)}"
    )
    direct, _ = stage.deploy(PIPELINE)
    records = list(sign_ups(20_000))

    def beside(callers: int, size: int = 1) -> tuple[Speed, Speed, Run]:
        """The calls' speed without a run and during one, and that run. Each is a median."""
        calls = (records[start : start + size] for start in range(0, len(records), size))
        load, idle, busy, runs = Load(stage.folder, calls, cluster.token), [], [], []
        load.run(direct, callers, 1 if size == 1 else 3)  # Large calls must start their workers.
        for _ in range(rounds):
            idle.append(load.run(direct, callers, seconds))
            busy.append(
                load.run(direct, callers, _LONGEST_RUN_SECONDS, lambda: runs.append(_run_the_batch(stage)))
            )
        if sum(pq.read_metadata(file).num_rows for file in data.glob("*.parquet")) != rows:
            sys.exit("the run lost rows")
        return median(idle), median(busy), Run(*map(statistics.median, zip(*runs, strict=True)))

    def p99(callers: str, idle: Speed, busy: Speed) -> Figure:
        return Figure(
            f"p99 during a batch, {callers}", busy.p99_ms, "itself, idle", idle.p99_ms, "ms", at_most=3
        )

    def share(callers: str, run: Run) -> Figure:
        return Figure(f"That batch's share, {callers}", run.cores, "the agent", 1, "cores", at_least=0.2)

    if free:
        alone = statistics.median(_run_the_batch(stage).seconds for _ in range(rounds))
        for callers, connections in (("32 callers", 32), ("one caller", 1)):
            idle, busy, run = beside(connections)
            yield p99(callers, idle, busy)
            yield Figure(f"That batch, beside {callers}", run.seconds, "itself, with no calls", alone, "s")
    if pinned:
        _pin(stage)
        idle, busy, run = beside(32)
        yield p99("32 callers fill the agent's one core", idle, busy)
        yield share("beside those callers", run)
        yield share("while calls of 1,000 records fill that core", beside(8, 1000)[2])


if __name__ == "__main__":
    options = timing(__doc__, rows=ROWS, free=1, pinned=1)
    with staged() as stage:
        keep("busy_agent", figures(stage, **options))
