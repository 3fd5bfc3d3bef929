"""Upgrades real servers from an older release, as docs/replicas.md says: `make test-upgrade`.

It takes minutes and needs git's history, so its name keeps it out of `make test`.
"""

import time
from collections import Counter
from contextlib import ExitStack, closing
from importlib.metadata import version

import pytest

from tests.batches.jobs import ended, resumed, start
from tests.cluster import eventually
from tests.databases import reading, sql
from tests.nginx import nginx
from tests.object_store import below
from tests.replicas.callers import Callers
from tests.replicas.relay import Relay
from tests.upgrade.older_release import OlderCluster, install
from tests.upgrade.workload import SERVICES, Workload
from tidegate.connections.catalog import Catalog
from tidegate.schema.errors import Conflict

pytestmark = pytest.mark.timeout(1800)
ON_AGENT = [name for name, (engine, _) in SERVICES.items() if engine != "cloud"]


@pytest.fixture(scope="module")
def older(tmp_path_factory):
    return install(tmp_path_factory.mktemp("older"))


def succeeds(run):
    assert run["status"] == "succeeded", run["error"]


def answers(cluster, server, token, service="shout"):
    answer = cluster.call(f"{server.url}/v1/api/services/{service}", {"id": "1", "word": "a"}, token=token)
    return answer.json().get("records") == [{"id": "1", "word": "A"}]


def try_every_pair(cluster, work):
    """Each replica's tokens and revocations hold at every server, and each replica deploys and runs."""
    cluster.until_connected()
    servers = [*cluster.replicas, *cluster.agents]
    for replica in cluster.replicas:
        key = replica.api("POST", "keys", {"name": f"key-{time.time_ns()}"}, scope="admin")
        tokens = [cluster.token_at(each, key) for each in cluster.replicas]
        assert all(answers(cluster, server, token) for server in servers for token in tokens)
        replica.api("DELETE", f"keys/{key['key']}", scope="admin")
        eventually(lambda old=tokens: not any(answers(cluster, each, one) for each in servers for one in old))
        replica.api("POST", "configurations/joined/deploy")
        before = work.rows_of("plain")
        succeeds(ended(replica, start(replica, "plain")))
        assert work.rows_of("plain") == [*before, "1,A"]
        assert [each["name"] for each in replica.api("GET", "configurations") if each["problems"]] == []


def has_no_traceback(*servers):
    for server in servers:
        assert "Traceback" not in server.log() and "damaged" not in server.log(), server.log()


def test_two_replicas_and_two_instances_are_upgraded_with_no_failed_call(older, tmp_path, postgres_url):
    with ExitStack() as stack:
        cluster = stack.enter_context(OlderCluster(tmp_path, older, "--database", postgres_url))
        first, second = cluster.gateway, cluster.new_replica()
        agents = [cluster.new_instance("plant-1") for _ in range(2)]
        work = Workload(cluster)
        work.furnish(first, second, *agents)
        cluster.start(second, *agents)
        cluster.until_connected()
        work.deploy_services()
        work.add_batch("plain")
        work.add_batch("minutely", schedule={"cron": "* * * * *"})
        before = work.half_written_run("before")
        finished_by_older = work.half_written_run("finished_by_older", via=second, engine="cloud")
        outlasting, cut_off = work.add_slow_batch("outlasting"), work.add_slow_batch("cut_off")
        long_run = start(cluster, "outlasting")
        eventually(outlasting.with_suffix(".reached").exists)

        key = cluster.api("POST", "keys", {"name": "shop"}, scope="admin")
        token = cluster.token_at(first, key)
        balancer = stack.enter_context(nginx(tmp_path / "nginx", first, second))
        relay = stack.enter_context(closing(Relay(*(each.port for each in agents), fails_over=True)))
        direct = f"https://{relay.address.replace('127.0.0.1', 'localhost')}", cluster.tls
        callers = {
            (way, name): stack.enter_context(
                Callers(*address, token, 1, 0.15, 1800, large=name == "shout", service=name)
            )
            for way, address, names in (("gateway", balancer, SERVICES), ("direct", direct, ON_AGENT))
            for name in names
        }

        def no_call_has_failed():
            for each in callers.values():
                each.go_on(3)

        cluster.older_cli("gateway", "backup", "--home", first.home, "--database", postgres_url, "before.zip")
        cluster.upgrade(first)
        assert cluster.release_of(first) == version("tidegate") != cluster.release_of(second)
        try_every_pair(cluster, work)
        no_call_has_failed()

        # Only the older replica hears how its own `cloud` runs end, and it knows no mark `half_written`.
        work.mend_table("finished_by_older")
        succeeds(resumed(second, finished_by_older))
        left_by_older = work.half_written_run("left_by_older", via=second, engine="cloud")

        # The older release cannot start on the migrated store, and says why.
        second.stop()
        second.start()
        assert second.process.wait(60) and "written by a newer Tidegate" in second.log()
        del second.environment["PYTHONPATH"]
        cluster.start(second)
        try_every_pair(cluster, work)
        succeeds(ended(first, start(first, "finished_by_older")))
        outlasting.touch()
        succeeds(ended(cluster, long_run))
        no_call_has_failed()

        cut_run = start(cluster, "cut_off")
        eventually(cut_off.with_suffix(".reached").exists)
        for agent in agents:
            cluster.upgrade(agent)
            try_every_pair(cluster, work)
            no_call_has_failed()
        assert ended(cluster, cut_run)["status"] == "failed"
        cut_off.touch()
        succeeds(resumed(cluster, cut_run))
        assert work.rows_of("outlasting") == work.rows_of("cut_off") == ["1,A"]

        for name, run in (("before", before), ("left_by_older", left_by_older)):
            with pytest.raises(Conflict, match="half-written"):
                start(cluster, name)
            work.mend_table(name)
            succeeds(resumed(cluster, run))
            assert (work.rows_of(name), sql(work.database, f"SELECT * FROM {name}")) == (
                ["1,A"],
                [("1", "A")],
            )

        fired = len(cluster.api("GET", "runs", configuration="minutely"))
        eventually(lambda: len(cluster.api("GET", "runs", configuration="minutely")) > fired, 90)
        work.add_batch("minutely")
        scheduled = [
            ended(cluster, each["id"]) for each in cluster.api("GET", "runs", configuration="minutely")
        ]
        assert set(Counter(each["created"][:16] for each in scheduled).values()) == {1}
        assert len(work.rows_of("minutely")) == sum(each["status"] == "succeeded" for each in scheduled) > 0
        no_call_has_failed()
        has_no_traceback(first, second, *agents)
        print("\nanswered, with none failed:", {name: each.answered for name, each in callers.items()})


def seconds_unanswered(cluster, server, change):
    """Returns for how long at most the server's calls failed because of the change."""
    began = time.monotonic()
    change()
    eventually(lambda: answers(cluster, server, cluster.token))
    return round(time.monotonic() - began, 1)


@pytest.mark.parametrize("goes_first", ["gateway", "agent"])
def test_a_single_gateway_and_agent_are_upgraded_and_go_back(older, tmp_path, goes_first):
    with OlderCluster(tmp_path, older) as cluster:
        gateway, agent = cluster.gateway, cluster.new_instance("plant-1")
        work = Workload(cluster)
        work.furnish(gateway, agent)
        cluster.start(agent)
        cluster.until_connected()
        work.deploy_services()
        work.add_batch("plain")
        failed = work.half_written_run("before")
        cluster.older_cli("gateway", "backup", "--home", gateway.home, "before.zip")

        def everything_is_served():
            try_every_pair(cluster, work)
            assert all(answers(cluster, gateway, cluster.token, name) for name in SERVICES)
            assert all(answers(cluster, agent, cluster.token, name) for name in ON_AGENT)

        def upgrade_gateway():
            with Callers(agent.url, cluster.tls, cluster.token, 1, service="joined") as direct:
                seconds = seconds_unanswered(cluster, gateway, lambda: cluster.upgrade(gateway))
                direct.go_on(3)
            print(f"\nthe gateway's restart failed its calls for {seconds} s, and no direct call")

        def upgrade_agent():
            seconds = seconds_unanswered(cluster, gateway, lambda: cluster.upgrade(agent))
            print(f"\nthe agent's restart failed its calls for {seconds} s")

        for upgrade in (upgrade_gateway, upgrade_agent)[:: 1 if goes_first == "gateway" else -1]:
            upgrade()
            everything_is_served()
        work.mend_table("before")
        succeeds(resumed(cluster, failed))
        assert work.rows_of("before") == ["1,A"]
        stopped = work.half_written_run("after")
        if goes_first == "agent":
            has_no_traceback(gateway, agent)
            return

        # An agent goes back in its own home. A gateway needs the backup, since its store is refused.
        cluster.downgrade(agent)
        everything_is_served()
        work.mend_table("after")
        succeeds(resumed(cluster, stopped))
        assert work.rows_of("after") == ["1,A"]
        cluster.cli("gateway", "backup", "--home", gateway.home, "after.zip")
        gateway.stop()
        refused = cluster.older_cli("gateway", "start", "--home", gateway.home, code=1)
        assert "written by a newer Tidegate" in refused.stderr
        gateway.home.rename(tmp_path / "upgraded")
        refused = cluster.older_cli("gateway", "restore", "--home", gateway.home, "after.zip", code=1)
        assert "written by a newer Tidegate" in refused.stderr
        cluster.older_cli("gateway", "restore", "--home", gateway.home, "before.zip")
        cluster.downgrade(gateway)
        everything_is_served()
        has_no_traceback(gateway, agent)


def test_a_restored_run_finds_the_older_releases_stamps(older, tmp_path, postgres_url, mysql_url, s3_url):
    """The backup has the run as active. It has written since, which only the stamps at its targets say."""
    (tmp_path / "lake").mkdir()
    urls = {
        "postgres": postgres_url,
        "maria": mysql_url,
        "s3": below(s3_url),
        "delta": f"delta://{tmp_path}/lake",
    }
    targets = ["files/out.csv", "sqlite/out", "postgres/out", "maria/out", "delta/out", "s3/out.parquet"]
    with OlderCluster(tmp_path, older) as cluster:
        gateway, work = cluster.gateway, Workload(cluster, **urls)
        work.furnish(gateway)

        def row_counts():
            catalog, names = Catalog(gateway.home), (target.split("/") for target in targets)
            return [len(reading(catalog.open(connection), dataset)) for connection, dataset in names]

        gate = work.add_slow_batch("six", *targets, engine="cloud")
        run = start(cluster, "six")
        cluster.older_cli("gateway", "backup", "--home", gateway.home, "before.zip")
        gate.touch()
        succeeds(ended(cluster, run))
        assert row_counts() == [1] * 6

        gateway.stop()
        gateway.home.rename(tmp_path / "lost")
        cluster.cli("gateway", "restore", "--home", gateway.home, "before.zip")
        del gateway.environment["PYTHONPATH"]
        cluster.start(gateway)
        assert cluster.api("GET", f"runs/{run}")["status"] == "cancelled"
        succeeds(resumed(cluster, run))
        assert row_counts() == [1] * 6
        succeeds(ended(cluster, start(cluster, "six")))
        assert row_counts() == [2] * 6
        has_no_traceback(gateway)
