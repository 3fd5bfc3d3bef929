"""A source waits for the sink of its rows, unless a step needs all the rows first."""

import polars as pl
import pytest

from tests.engines.running import plan_of
from tidegate.engines.frame.backlog import Backlog
from tidegate.engines.frame.checkpoints import Window
from tidegate.engines.frame.nodes import read_and_run
from tidegate.engines.frame.outcome import collect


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
    batches = backlog.admitted([range(10)] * 30)
    for _ in range(20):
        next(batches)
    assert not awaited
    backlog.passed(10)
    next(batches)
    assert len(awaited) == 1 and 150 < awaited[0] < 200
