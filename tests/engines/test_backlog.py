"""A source waits for the sink of its rows, unless a step needs all the rows first."""

import os
import subprocess
import sys

import polars as pl
import pytest

from tests.engines.running import plan_of
from tidegate.engines.frame.backlog import Backlog
from tidegate.engines.frame.checkpoints import Window
from tidegate.engines.frame.nodes import read_and_run
from tidegate.engines.frame.outcome import collect

MANY_THREADS = """
import pyarrow as pa
from tests.engines.running import plan_of
from tidegate.connections.base import Source
from tidegate.engines.frame import backlog, checkpoints, nodes, outcome, sources

checkpoints._WAIT_SECONDS, limit, batch = 600, backlog.Backlog(), pa.record_batch({"n": range(10)})
rows = sources.scan(Source(batch.schema, limit.admitted([batch] * 400)))
_, node = nodes.read_and_run(plan_of({"n": "integer"}, []), "main", rows, {})
node.watchers.append(limit.passed)
print(len(outcome.collect([node.rows, node.tally, node.rejected])[0]))
"""


@pytest.mark.parametrize("threads", ["1", "8"])
def test_polars_never_waits_for_a_batch_that_is_held_back(threads):
    """The source is told never to give up waiting, so too small a limit would hang."""
    environment = {**os.environ, "POLARS_MAX_THREADS": threads}
    command = [sys.executable, "-c", MANY_THREADS]
    assert subprocess.check_output(command, env=environment, timeout=100) == b"4000\n"


@pytest.mark.parametrize(
    ("step", "told"),
    [({"filter": {"where": "n >= 0"}}, 50), ({"filter": {"where": "n < 0"}}, 50), ({"sort": {"by": "n"}}, 0)],
)
def test_every_row_of_the_source_is_reported_unless_a_step_takes_them_all_in(step, told):
    plan, sizes = plan_of({"n": "integer"}, [step]), []
    _, outcome = read_and_run(plan, "main", pl.LazyFrame({"n": range(50)}), {})
    outcome.watchers.append(sizes.append)
    collect([outcome.rows, outcome.tally])
    assert sum(sizes) == told


def test_the_source_waits_only_once_rows_have_arrived(monkeypatch):
    awaited, backlog = [], Backlog()
    monkeypatch.setattr(Window, "_wait_until_passed", lambda self, rows: awaited.append(rows) or True)
    batches = backlog.admitted([range(10)] * 2000)
    for _ in range(1000):
        next(batches)
    assert not awaited
    backlog.passed(10)
    next(batches)
    assert len(awaited) == 1


def test_a_step_that_holds_batches_delays_the_source_only_at_first(monkeypatch):
    backlog, sent, delays = Backlog(), [], []

    def wait(self, rows):
        """The step gives a batch up only once 50 more have been sent."""
        if rows > len(sent) - 50:
            delays.append(len(sent))
        return rows <= len(sent) - 50

    monkeypatch.setattr(Window, "_wait_until_passed", wait)
    backlog.passed(1)
    for batch in backlog.admitted([range(1)] * 2000):
        sent.append(batch)
    assert max(delays, default=0) <= 50
