"""A batch with two appends, of which the second fails after the first has landed."""

import json
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.batches.jobs import ended, resumed, start
from tests.cluster import eventually
from tests.databases import sql
from tidegate.schema.errors import Conflict

DOCUMENTS = """
kind: pipeline
name: {name}
inputs: {{rows: {{columns: {{id: integer}}}}}}
nodes:
  one: {{from: rows, steps: []}}
  two: {{from: rows, steps: []}}
outputs: {{first: one, second: two}}
---
kind: batch
name: {name}
pipeline: {name}
engine: plant-1
inputs: {{rows: {{connection: db, dataset: source}}}}
outputs:
  first: {{connection: db, dataset: first, mode: append}}
  second: {{connection: db, dataset: second, mode: append}}
schedule: {{cron: "0 0 1 1 *"}}
"""


@pytest.fixture
def job(cluster, tmp_path):
    """`second` has the source's row already, so its unique key fails the write."""
    url, name = f"sqlite:///{tmp_path / 'data.db'}", tmp_path.name
    sql(url, "create table source (id integer)", "insert into source values (1)")
    sql(url, "create table second (id integer unique)", "insert into second values (1)")
    cluster.agent.connect("db", url, "write")
    cluster.apply(DOCUMENTS.format(name=name))
    run = ended(cluster, start(cluster, name))
    assert (run["status"], run["half_written"]) == ("failed", True)

    def counts():
        return [sql(url, f"select count(*) from {table}")[0][0] for table in ("first", "second")]

    return SimpleNamespace(
        name=name,
        run=run["id"],
        counts=counts,
        mend=lambda: sql(url, "delete from second"),
        checkpoints=cluster.agent.home / "runs" / run["id"] / "checkpoints",
    )


def test_nothing_writes_again_until_the_run_is_resumed(cluster, job):
    job.mend()
    assert f"runs abandon {job.run}" in cluster.cli("run", job.name, code=1).stderr
    with pytest.raises(Conflict, match="half-written"):
        cluster.api("DELETE", f"configurations/{job.name}")

    with closing(sqlite3.connect(cluster.gateway.home / "gateway.db", timeout=30)) as store, store:
        store.execute("update configurations set due = 1 where name = ?", [job.name])
    fired, _ = eventually(
        lambda: len(found := cluster.api("GET", "runs", configuration=job.name)) == 2 and found
    )
    assert (fired["trigger"], fired["status"], job.run in fired["error"]) == ("schedule", "failed", True)
    with pytest.raises(Conflict, match="half-written"):
        resumed(cluster, fired["id"])
    assert job.counts() == [1, 0]

    finished = resumed(cluster, job.run)
    assert (finished["status"], finished["half_written"], job.counts()) == ("succeeded", False, [1, 1])
    job.mend()
    assert ended(cluster, start(cluster, job.name))["status"] == "succeeded"


def test_an_abandoned_run_frees_its_batch_and_its_checkpoints(cluster, job):
    assert any(job.checkpoints.iterdir())
    given_up = json.loads(cluster.cli("runs", "abandon", job.run, "--json").stdout)
    assert [given_up[key] for key in ("abandoned", "half_written", "resumable")] == [True, False, False]
    assert given_up["inputs"] == {"rows": {"connection": "db", "dataset": "source"}}
    assert given_up["outputs"]["first"] == {"connection": "db", "dataset": "first", "mode": "append"}
    eventually(lambda: not job.checkpoints.exists())
    with pytest.raises(Conflict, match="abandoned"):
        resumed(cluster, job.run)

    job.mend()
    after = ended(cluster, start(cluster, job.name))
    assert (after["status"], job.counts()) == ("succeeded", [2, 1])
    with pytest.raises(Conflict, match="stopped short"):
        cluster.api("POST", f"runs/{after['id']}/abandon")
