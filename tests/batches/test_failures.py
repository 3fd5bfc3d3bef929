"""Runs on an agent while it, the gateway or the data source fails."""

import json
import signal
from contextlib import contextmanager

import pytest

from tests.batches.jobs import batch, ended, resumed, start, when
from tests.cluster import eventually
from tests.databases import PASSWORD, sql
from tidegate.schema.errors import Conflict


@pytest.fixture
def job(cluster, postgres_url, request):
    """Applies a batch that copies the table `source` to `target`, and gives its name."""
    sql(postgres_url, "create table source as select 1::bigint as id, 'private-cell' as name")
    cluster.agent.connect("db", postgres_url, "write")
    name = request.node.name[5:45].strip("_")

    def apply(**keys):
        cluster.apply(batch(name, "db/source", "db/target", engine="plant-1", **keys))
        return name

    return apply


def waiting(url):
    return sql(url, "select count(*) from pg_locks where not granted")[0][0]


def rows(url):
    return (
        sql(url, "select count(*) from target")[0][0]
        if sql(url, "select to_regclass('target')")[0][0]
        else None
    )


@contextmanager
def blocked(cluster, url, name):
    """A run that is stuck reading its source."""
    import psycopg

    with psycopg.connect(url) as holder:
        holder.execute("lock table source")
        run = start(cluster, name)
        eventually(lambda: waiting(url))
        when(cluster, run, lambda now: now["status"] == "running")
        yield run


def test_a_run_that_timed_out_is_resumed_with_longer(cluster, job, postgres_url):
    import psycopg

    name = job(settings="timeout: 3s")
    with psycopg.connect(postgres_url) as holder:
        holder.execute("lock table source")
        said = cluster.cli("run", name, code=1)
        eventually(lambda: not waiting(postgres_url))
    run = said.stdout.split()[-1]
    assert said.stdout.endswith(f"tidegate runs resume {run}\n")
    assert (ended(cluster, run)["status"], rows(postgres_url)) == ("timed_out", None)

    job(settings="timeout: 1h")
    after = json.loads(cluster.cli("runs", "resume", run, "--json").stdout)
    assert (after["id"], after["version"], after["status"], rows(postgres_url)) == (run, 1, "succeeded", 1)
    assert "succeeded" in cluster.cli("runs", "resume", run, code=1).stderr


def test_one_active_run_cancel_and_no_resume_after_a_later_write(cluster, job, postgres_url):
    name = job()
    with blocked(cluster, postgres_url, name) as run:
        with pytest.raises(Conflict, match=run):
            start(cluster, name)
        assert json.loads(cluster.cli("runs", "cancel", run, "--json").stdout)["status"] == "cancelled"
        eventually(lambda: not waiting(postgres_url))
    later = ended(cluster, start(cluster, name))
    with pytest.raises(Conflict, match=f"later run {later['id']}"):
        resumed(cluster, run)
    assert (ended(cluster, run)["status"], rows(postgres_url)) == ("cancelled", 1)


def test_a_gateway_outage_does_not_touch_a_run(cluster, job, postgres_url):
    with blocked(cluster, postgres_url, job()) as run:
        cluster.gateway.kill()
    eventually(lambda: rows(postgres_url))
    cluster.start_gateway()
    after = ended(cluster, run)
    assert (after["status"], after["nodes"]["main"]["attempts"], rows(postgres_url)) == ("succeeded", 1, 1)


def test_an_agent_that_restarts_reports_the_run_resumable(cluster, job, postgres_url):
    with blocked(cluster, postgres_url, job()) as run:
        cluster.agent.kill()
        assert when(cluster, run, lambda now: now["out_of_contact"])["status"] == "running"
        eventually(lambda: not waiting(postgres_url))
    cluster.start_agent(cluster.agent)
    assert ended(cluster, run)["status"] == "failed"
    assert (resumed(cluster, run)["status"], rows(postgres_url)) == ("succeeded", 1)


def test_a_run_cancelled_by_force_cannot_write_over_a_newer_one(cluster, job, postgres_url):
    name = job()
    with blocked(cluster, postgres_url, name) as old:
        cluster.gateway.kill()
        cluster.agent.process.send_signal(signal.SIGSTOP)
    try:
        cluster.start_gateway()
        other = cluster.add_agent("plant-1")
        other.connect("db", postgres_url, "write")
        assert "out of contact" in cluster.cli("runs", "cancel", old).stderr
        assert (
            json.loads(cluster.cli("runs", "cancel", old, "--force", "--json").stdout)["status"]
            == "cancelled"
        )
        assert ended(cluster, start(cluster, name))["status"] == "succeeded"
        other.kill()
        cluster.gateway.kill()
    finally:
        cluster.agent.process.send_signal(signal.SIGCONT)
    eventually(
        lambda: any("later run" in file.read_text() for file in cluster.agent.home.glob("runs/*/*.json"))
    )
    cluster.start_gateway()
    after = when(cluster, old, lambda now: now["nodes"]["write:result"]["attempts"])
    assert (after["status"], rows(postgres_url)) == ("cancelled", 1)
    eventually(lambda: cluster.is_online(cluster.agent))


def test_no_cell_or_secret_reaches_the_gateway(cluster, job, postgres_url, tmp_path):
    sql(postgres_url, "create table target (id bigint, name text unique)")
    (tmp_path / "in.csv").write_text("id,name\nprivate-cell,a\n1,private-cell,b\n")
    cluster.agent.connect("files", tmp_path, "write")
    cluster.apply(batch("typed", "files/in.csv", "db/target", engine="plant-1"))
    name = job()
    runs = [ended(cluster, start(cluster, each)) for each in (name, name, "typed")]
    assert [each["status"] for each in runs] == ["succeeded", "failed", "failed"]
    assert "target_name_key" in runs[1]["error"]

    seen = [
        json.dumps(cluster.api("GET", path)).encode()
        for path in ("runs", "engines", "configurations", "agents")
    ]
    seen += [
        file.read_bytes()
        for file in (*cluster.gateway.home.rglob("*"), cluster.gateway.log_file)
        if file.is_file()
    ]
    assert not [
        secret for secret in (b"private-cell", PASSWORD.encode()) if any(secret in each for each in seen)
    ]
