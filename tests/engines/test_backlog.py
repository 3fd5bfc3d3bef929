"""A source waits for the sink of its rows, unless a step needs all the rows first."""

import os
import subprocess
import sys
import time

import polars as pl
import pytest

from tests.engines.running import plan_of
from tidegate.engines.frame import checkpoints
from tidegate.engines.frame.backlog import Backlog, Window
from tidegate.engines.frame.checkpoints import StreamingPass
from tidegate.engines.frame.nodes import read_and_run, run_node
from tidegate.engines.frame.outcome import collect

MANY_THREADS = """
import pyarrow as pa
from tests.engines.running import plan_of
from tidegate.connections.base import Source
from tidegate.engines.frame import backlog, nodes, outcome, sources

backlog._WAIT_SECONDS, limit, batch = 600, backlog.Backlog(), pa.record_batch({"n": range(10)})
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


@pytest.mark.parametrize("sinks", [1, 2])
def test_a_checkpoint_of_long_rows_is_read_no_faster_than_a_late_writer_takes_it(
    tmp_path, monkeypatch, sinks
):
    monkeypatch.setattr(checkpoints, "_GROUP_ROWS", 10)
    monkeypatch.setattr("tidegate.engines.frame.backlog._WAIT_SECONDS", 30)
    first, source = StreamingPass(), tmp_path / "source"
    first.has_long_rows = True
    collect(first.sinks({source: pl.LazyFrame({"n": range(1000), "_row": range(1000)})}))
    first.finish()
    sink_batches, read, leads = pl.LazyFrame.sink_batches, [], []

    def late_sink(frame, take, **options):
        def late(rows):
            time.sleep(0.01)
            leads.append(sum(read) - rows["n"][0])
            take(rows)

        return sink_batches(frame, late, **options)

    def on_rows(rows):
        read.append(rows)
        streaming.window.passed(rows)

    monkeypatch.setattr(pl.LazyFrame, "sink_batches", late_sink)
    streaming, plan = StreamingPass(source), plan_of({"n": "integer"}, [{"filter": {"where": "n >= 0"}}])
    outcome = run_node(plan, "main", {plan.nodes["main"].source: streaming.scan(source)}, on_rows=on_rows)
    outcome.watchers.append(streaming.backlog.passed)
    collect([outcome.tally, *streaming.sinks({tmp_path / str(n): outcome.rows for n in range(sinks)})])
    streaming.finish()
    assert pl.read_parquet(tmp_path / "0")["n"].to_list() == list(range(1000))
    assert max(leads) <= 10 * (6 * pl.thread_pool_size() + 2)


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


@pytest.mark.parametrize("limit", [Window, Backlog])
def test_a_step_that_holds_batches_delays_the_source_only_at_first(monkeypatch, limit):
    backlog, sent, delays = limit(), [], []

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
