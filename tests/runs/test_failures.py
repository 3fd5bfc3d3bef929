"""Reruns, crashes, timeouts, cancels and the queue."""

import os
import signal
import time
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import pytest

from tests.cluster import eventually
from tests.databases import connect, sql
from tests.runs.site import (
    ROWS,
    attempts,
    batch,
    file,
    held_commit,
    is_running_node,
    kill_workers,
    pipeline,
    statuses,
    table,
    waiting_statements,
    workers,
)
from tidegate.engines.batch.checkpoints import Checkpoints

FROM_FIFO = batch(inputs={"rows": file("fifo.csv")})
TO_TABLE = batch(outputs={"result": table("t", "append")})


@pytest.fixture
def fifo(site):
    os.mkfifo(site.files / "fifo.csv")


def branches(source, **settings):
    """The node `bad` reads `source`, and `good` has nothing to do with it."""
    nodes = {"bad": {"from": "other", **settings}, "after": {"from": "bad"}, "good": {"from": "rows"}}
    return (
        pipeline(inputs={"rows": ROWS, "other": ROWS}, nodes=nodes, outputs={"a": "after", "b": "good"}),
        batch(
            inputs={"rows": file("in.csv"), "other": file(source)},
            outputs={"a": file("a.csv", "drop"), "b": file("b.csv", "drop")},
        ),
    )


@pytest.mark.parametrize(("default", "own", "expected"), [(0, None, 1), (2, None, 3), (2, 0, 1), (0, 1, 2)])
def test_reruns_back_off_while_another_branch_finishes(site, default, own, expected):
    document, bound = branches("missing.csv", rerun_attempts=own)
    run = site.run({**document, "rerun_attempts": default, "rerun_delay": "0.1s"}, bound)
    assert statuses(run) == {
        "bad": "failed",
        "good": "succeeded",
        "after": "skipped",
        "write:a": "skipped",
        "write:b": "skipped",
    }
    history = run.nodes["bad"].history
    assert run.nodes["bad"].attempts == len(history) == expected
    assert all('no dataset "missing.csv"' in text for text in (run.error, *(each.error for each in history)))
    for rerun, (failed, next_one) in enumerate(pairwise(history)):
        assert (next_one.started - failed.ended).total_seconds() >= 0.095 * 2**rerun
    assert not (site.files / "b.csv").exists()


def test_a_write_takes_the_reruns_of_its_node(site, tmp_path, sqlite_url):
    site.connect("db", sqlite_url)
    (tmp_path / "test.db").unlink()
    nodes = {"main": {"from": "rows", "rerun_attempts": 2}}
    run = site.run(pipeline(nodes=nodes, outputs={"result": "main"}), TO_TABLE)
    assert (run.status, attempts(run)) == ("failed", {"main": 1, "write:result": 3})


def test_a_killed_worker_is_a_failed_attempt(site, fifo):
    run = site.start(pipeline(rerun_attempts=1), FROM_FIFO)
    with site.feeding("fifo.csv"):
        site.put("fifo.csv", "id,n", "a,1")
        assert (
            site.checkpoints(run).stat().st_mode & 0o777,
            site.checkpoints(run).parent.stat().st_mode & 0o777,
        ) == (0o700, 0o700)
        kill_workers()
        record = site.wait(run)
    assert [each.error for each in record.nodes["main"].history] == [
        "the worker process was killed, perhaps for lack of memory",
        None,
    ]
    assert site.lines("out.csv") == ["id,n", "a,1"]


def test_a_failed_run_keeps_nothing_that_its_killed_worker_spilled(site, fifo):
    run = site.start(pipeline(), FROM_FIFO)
    with site.feeding("fifo.csv"):
        (spill := Checkpoints(site.checkpoints(run)).spill).mkdir()
        (spill / "rows.ipc").write_text("cells")
        kill_workers()
        record = site.wait(run)
    assert (record.status, spill.parent.exists(), spill.exists()) == ("failed", True, False)


def test_a_branch_that_hangs_holds_up_no_other_and_is_cancelled(site, fifo):
    run = site.start(*branches("fifo.csv"))
    site.wait(run, lambda record: record.nodes["good"].status == "succeeded")
    site.wait(run, is_running_node("bad"))
    assert (site.cancel(run), site.cancel("unknown"), site.cancel("../..")) == (True, False, False)
    record = site.wait(run)
    assert (record.status, record.nodes["bad"].status) == ("cancelled", "stopped")
    assert record.nodes["bad"].history[0].error == "the run was cancelled"
    assert not workers()


def test_a_timeout_ends_a_blocked_read_and_a_resume_has_a_new_one(site, fifo):
    run = site.run(pipeline(timeout="1s", rerun_attempts=5), FROM_FIFO, seconds=1)
    assert (run.status, attempts(run)) == ("timed_out", {"main": 1, "write:result": 0})
    assert '"timeout" of 1s' in run.error
    assert not workers()
    site.put("fifo.csv", "id,n", "a,1")
    assert site.resume(run, pipeline=pipeline(timeout="1h")).status == "succeeded"


@pytest.mark.parametrize("locked", ["source", "t"])
def test_a_cancel_stops_a_statement_that_waits_for_a_lock(site, postgres_url, locked):
    site.connect("db", postgres_url)
    sql(
        postgres_url,
        "CREATE TABLE source AS SELECT 'a' AS id, 1::bigint AS n",
        "CREATE TABLE t (LIKE source)",
    )
    with closing(connect(postgres_url)) as holder, holder.transaction():
        holder.execute(f"LOCK TABLE {locked}")
        run = site.start(pipeline(), {**TO_TABLE, "inputs": {"rows": table("source")}})
        eventually(lambda: waiting_statements(postgres_url))
        site.cancel(run)
        assert site.wait(run).status == "cancelled"
        eventually(lambda: not waiting_statements(postgres_url))
    assert sql(postgres_url, "SELECT * FROM t") == []


@pytest.mark.parametrize("change", ["deadline", "permission"])
def test_a_write_that_is_ready_commits_only_with_consent(site, postgres_url, monkeypatch, change):
    site.connect("db", postgres_url)
    sql(postgres_url, "CREATE TABLE t (id text, n bigint)")
    with closing(connect(postgres_url)) as holder, holder.transaction():
        holder.execute("LOCK TABLE t IN EXCLUSIVE MODE")
        run = site.start(pipeline(), TO_TABLE)
        eventually(lambda: waiting_statements(postgres_url))
        if change == "deadline":
            monkeypatch.setattr(time, "time", lambda now=time.time: now() + 3600)
        else:
            site.connect("db", postgres_url, allow=())
    assert ("timeout" if change == "deadline" else "does not allow write") in site.wait(run).error
    assert sql(postgres_url, "SELECT * FROM t") == []


def test_a_commit_in_flight_lands_and_no_other_begins(site, postgres_url):
    site.connect("db", postgres_url)
    outputs = {"first": table("t", "append"), "second": file("out.csv", "append")}
    with held_commit(postgres_url) as wait_for_commit:
        run = site.start(pipeline(outputs={"first": "main", "second": "main"}), batch(outputs=outputs))
        wait_for_commit()
        site.cancel(run)
    record = site.wait(run)
    assert (record.status, statuses(record)["write:first"]) == ("cancelled", "succeeded")
    assert record.notes == ['"write:first" had begun to commit when the run was cancelled, and landed']
    assert not (site.files / "out.csv").exists()
    assert site.resume(record).status == "succeeded"
    assert (len(sql(postgres_url, "SELECT * FROM t")), len(site.rows("out.csv"))) == (2, 2)


@pytest.mark.parametrize("reruns", [0, 1])
def test_a_worker_killed_between_its_commit_and_its_report(site, postgres_url, reruns):
    site.connect("db", postgres_url)
    with held_commit(postgres_url) as wait_for_commit:
        run = site.start(pipeline(rerun_attempts=reruns), TO_TABLE)
        wait_for_commit()
        os.kill(*workers(), signal.SIGSTOP)
    eventually(lambda: sql(postgres_url, "SELECT * FROM t"))
    kill_workers()
    record = site.wait(run)
    assert (record.status, record.nodes["write:result"].rows_out) == ("succeeded", 2)
    assert "killed" in record.nodes["write:result"].history[0].error
    assert len(sql(postgres_url, "SELECT * FROM t")) == 2


def test_runs_past_the_bound_wait_in_order_and_their_time_counts(site, fifo):
    site.restart(at_once=1)
    blocking = site.start(pipeline(), FROM_FIFO)
    waiting = [site.start(pipeline(), batch(outputs={"result": file(f"{n}.csv", "drop")})) for n in "ab"]
    late = site.run(pipeline(), batch(), seconds=0.2)
    assert (late.status, late.started, set(statuses(late).values())) == ("timed_out", None, {"skipped"})
    assert [site.records[run].status for run in waiting] == ["queued", "queued"]
    assert len(workers()) == 1
    site.cancel(blocking)
    first, second = map(site.wait, waiting)
    assert (first.status, second.status) == ("succeeded", "succeeded")
    assert first.nodes["write:result"].history[0].ended <= second.started


def test_progress_comes_from_one_worker_of_lower_priority(site, fifo):
    run = site.start(pipeline(), FROM_FIFO)
    with site.feeding("fifo.csv") as pipe:
        (worker,) = workers()
        assert os.getpriority(os.PRIO_PROCESS, worker) == 19
        pipe.write("id,n\n")
        fed = 0
        while not site.records[run].nodes["main"].rows_in:
            pipe.write(f"{'a' * 100},1\n" * 1000)
            fed += 1000
        assert site.records[run].nodes["main"].rows_in <= fed
    assert site.wait(run).nodes["main"].rows_in == fed


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_a_full_disk_is_named_and_loses_nothing(site, fifo):
    run = site.start(pipeline(), FROM_FIFO)
    with site.feeding("fifo.csv") as pipe:
        Checkpoints(site.checkpoints(run)).file("main", "output").symlink_to("/dev/full")
        pipe.write("id,n\na,1\n")
    record = site.wait(run)
    assert "checkpoints is full (No space left on device)" in record.error
    assert list(site.checkpoints(run).iterdir()) == []
    site.put("fifo.csv", "id,n", "a,1")
    assert site.resume(record).status == "succeeded"
    assert site.lines("out.csv") == ["id,n", "a,1"]


@pytest.mark.parametrize("later", [[], [{"sort": {"by": "id"}}]], ids=["streaming", "spilling"])
def test_a_step_that_fails_while_a_table_is_being_read_gives_its_own_error(site, sqlite_url, later):
    site.connect("db", sqlite_url)
    numbers = "WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 300000)"
    sql(
        sqlite_url,
        "CREATE TABLE t (id text, n bigint)",
        f"INSERT INTO t {numbers} SELECT 'a', n FROM s",
        # Each row takes SQLite a while, so the reading thread is nearly always inside the driver.
        "CREATE VIEW slow AS SELECT id, n FROM t WHERE length(randomblob(500)) > 0",
    )
    steps = [{"derive": {"column": "m", "value": "1 / (n - 1)", "on_error": "fail"}}, *later]
    for _ in range(3):
        record = site.run(pipeline(steps=steps), batch(inputs={"rows": table("slow")}))
        assert "row 1: m: division by zero" in record.error
