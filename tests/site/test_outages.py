"""What goes on working when the gateway or the agent is killed."""

import asyncio
import subprocess

import pytest

from tests.cluster import TIDEGATE, children_of, eventually, free_port, is_running
from tidegate.protocol.messages import SiteState, Trust
from tidegate.schema.errors import Forbidden
from tidegate.site.site import Site

DOCUMENTS = """
{kind: pipeline, name: echo, inputs: {rows: {columns: {id: text}}}, steps: []}
---
{kind: service, name: echo, pipeline: echo, engine: plant-1}
"""


@pytest.fixture
def deployed(cluster):
    return cluster.deploy(DOCUMENTS)


def test_the_agent_serves_without_the_gateway_and_finds_it_again(cluster, deployed):
    key = cluster.api("POST", "keys", {"name": "old"}, scope="admin")
    form = {"grant_type": "client_credentials", "client_id": key["key"], "client_secret": key["secret"]}
    revoked = cluster.http.post(f"{cluster.url}/auth/v2/token", data=form).json()["access_token"]
    cluster.api("DELETE", f"keys/{key['key']}", scope="admin")
    eventually(lambda: key["key"] in (cluster.agent.home / "state.json").read_text())

    cluster.gateway.kill()
    assert cluster.call(deployed["agent_url"], {"id": "a"}).json()["records"] == [{"id": "a"}]
    cluster.agent.kill()
    cluster.agent.start()
    assert eventually(lambda: cluster.call(deployed["agent_url"], {"id": "b"})).json()["records"] == [
        {"id": "b"}
    ]
    assert cluster.call(deployed["agent_url"], token=revoked).status_code == 401

    cluster.start_gateway()
    eventually(lambda: cluster.call(deployed["url"], {"id": "c"}).is_success)


def test_without_the_agent_the_gateway_answers_503_and_changes_reach_the_agent_later(cluster, deployed):
    assert cluster.call(deployed["url"], content='{"records": []}' + " " * 100_000).is_success
    (worker,) = children_of(cluster.agent.process.pid)
    cluster.agent.kill()
    answer = cluster.call(deployed["url"])
    assert (answer.status_code, answer.headers["retry-after"]) == (503, "1")
    assert '"plant-1"' in answer.json()["detail"]
    eventually(lambda: not is_running(worker))

    assert (
        cluster.apply(DOCUMENTS.replace("name: echo, pipeline", "name: later, pipeline"))[1]["status"]
        == "unchecked"
    )
    assert "offline" in cluster.cli("deploy", "echo", code=1).stderr
    cluster.cli("undeploy", "echo")
    cluster.start_agent(cluster.agent)
    assert cluster.call(deployed["agent_url"]).status_code == 404
    eventually(lambda: cluster.api("GET", "configurations/later")["status"] == "valid")


def test_a_home_takes_one_server(cluster):
    for server in (cluster.gateway, cluster.agent):
        assert "another Tidegate server" in cluster.cli(*server.arguments, code=1).stderr


def test_a_site_ignores_older_state(tmp_path):
    async def trust_after(*states):
        site = Site(tmp_path)
        async with site.running():
            for epoch, revision in states:
                await site.follow(
                    SiteState(epoch, revision, Trust(revoked=frozenset([f"{epoch}.{revision}"])))
                )
            return set(site.trust.revoked)

    assert asyncio.run(trust_after((1, 5), (1, 4))) == {"1.5"}
    assert asyncio.run(trust_after((1, 3))) == {"1.5"}
    assert asyncio.run(trust_after((2, 1), (1, 9))) == {"2.1"}


def test_a_revoked_site_refuses_a_replica_that_has_not_heard(tmp_path):
    async def follow_the_stale():
        site = Site(tmp_path)
        async with site.running():
            await site.accept_revocation(1, 5)
            await site.follow(SiteState(1, 4))

    with pytest.raises(Forbidden, match="has been revoked"):
        asyncio.run(follow_the_stale())


def test_two_gateways_on_one_sqlite_store_refuse_to_start(cluster, tmp_path):
    store = f"sqlite:///{cluster.gateway.home}/gateway.db"
    for where, refusal in (
        (["--home", cluster.gateway.home], "another Tidegate server is running"),
        (["--home", tmp_path, "--database", store], "replicas need PostgreSQL"),
    ):
        command = ["gateway", "start", *where, "--port", free_port(), "--tunnel-port", free_port()]
        done = subprocess.run([*TIDEGATE, *map(str, command)], capture_output=True, text=True, timeout=60)
        assert done.returncode == 1 and refusal in done.stderr
