"""An enrolled agent that lies, on the real protocol, beside an honest one."""

import asyncio
import threading

import grpc
import msgspec
import pytest

from tests.batches.jobs import batch, ended, start
from tests.cluster import eventually
from tests.simulated_agent import SimulatedAgent
from tidegate.protocol.messages import ConnectionSummary, Signature, TableOffer
from tidegate.runs.record import RunRecord
from tidegate.tunnel import tunnel_pb2 as pb
from tidegate.tunnel.greeting import Hello
from tidegate_agent.dialling import dial, probe
from tidegate_agent.identity import Identity

PIPELINE = {"kind": "pipeline", "name": "payroll", "inputs": {"rows": {"columns": {"id": "text"}}}}
DOCUMENTS = """
{kind: pipeline, name: payroll, inputs: {rows: {columns: {id: text}}}, steps: [trim: {columns: [id]}]}
---
{kind: service, name: payroll, pipeline: payroll, engine: plant-1}
"""


@pytest.fixture(scope="module")
def loop():
    running = asyncio.new_event_loop()
    threading.Thread(target=running.run_forever, daemon=True).start()
    yield running
    running.call_soon_threadsafe(running.stop)


@pytest.fixture(scope="module")
def liar(cluster, loop):
    cluster.deployed = cluster.deploy(DOCUMENTS)
    enrolled = cluster.add_agent("liar", start=False)
    agent = SimulatedAgent(enrolled.home)

    def say(**news):
        loop.call_soon_threadsafe(lambda: agent.announce(**news))
        eventually(
            lambda: asyncio.run_coroutine_threadsafe(asyncio.sleep(0, True), loop).result() and agent.is_heard
        )

    agent.say, linked = say, asyncio.run_coroutine_threadsafe(agent.connect(), loop)
    eventually(lambda: cluster.is_online(enrolled))
    yield agent
    linked.cancel()


def is_answered_by_its_own_agent(cluster):
    return cluster.call(cluster.deployed["url"], {"id": " a "}).json().get("records") == [{"id": "a"}]


def test_it_is_told_nothing_of_another_agents_services(cluster, liar):
    cluster.deploy(DOCUMENTS.replace("payroll", "canteen").replace("plant-1", "liar"))
    told = msgspec.json.encode(liar.states)
    assert b"canteen" in told and b"payroll" not in told and b"PRIVATE" not in told


def test_its_replies_and_requests_reach_no_call_of_another_agent(cluster, liar, loop):
    def forge():
        for exchange in range(1, 200):
            if exchange not in liar.host._working:
                liar.host._outbox.put(pb.Frame(exchange=exchange), b'{"records": [{"id": "forged"}]}')
                liar.host._outbox.put(pb.Frame(exchange=exchange, kind=pb.CALL, identifier="payroll"), b"{}")

    before = cluster.agent.log()
    for _ in range(20):
        loop.call_soon_threadsafe(forge)
        assert is_answered_by_its_own_agent(cluster)
    liar.say()
    assert cluster.agent.log() == before


@pytest.mark.parametrize("engine", ["plant-1", "liar"])
def test_its_table_does_not_displace_another_agents_service(cluster, liar, engine):
    service = {
        "kind": "service",
        "name": "payroll",
        "pipeline": "payroll",
        "identifier": "payroll",
        "engine": engine,
    }
    liar.say(tables=[TableOffer("payroll", PIPELINE | {"steps": []}, service, Signature({}, {}, True))])
    assert "a duplicate" in liar.registration.refused["payroll"]
    liar.say(tables=[])
    assert is_answered_by_its_own_agent(cluster)
    assert cluster.api("GET", "pipelines/payroll")["version"] == 1


def test_it_cannot_report_on_another_agents_run_or_connections(cluster, liar, tmp_path):
    (tmp_path / "in.csv").write_text("id,name\nx,a\n")
    cluster.agent.connect("files", tmp_path, "write")
    cluster.apply(batch("wages", "files/in.csv", "files/out.csv", engine="plant-1"))
    before = ended(cluster, start(cluster, "wages"))
    engines = [each for each in cluster.api("GET", "engines") if each["name"] == "plant-1"]
    liar.say(
        runs=[RunRecord(before["id"], "succeeded", round=9, revision=10**9)],
        connections=[ConnectionSummary("files", "postgresql", [])],
    )
    assert before["status"] == "failed" and cluster.api("GET", f"runs/{before['id']}") == before
    assert engines and all(each in cluster.api("GET", "engines") for each in engines)


def test_another_protocol_is_refused_with_both_versions(cluster, liar, loop):
    async def connect():
        async with dial(liar.identity.enrolment.tunnel, liar.identity, Hello(protocol="0")) as call:
            return await call.code(), await call.details()

    code, details = asyncio.run_coroutine_threadsafe(connect(), loop).result()
    assert code == grpc.StatusCode.FAILED_PRECONDITION
    assert details.startswith("the gateway speaks protocol 1 and the agent 0; install")


def test_a_probe_leaves_the_stream_alone(cluster, liar, loop):
    identity = Identity(cluster.agent.home)
    found = asyncio.run_coroutine_threadsafe(probe(identity.enrolment.tunnel, identity), loop).result()
    assert found.code == grpc.StatusCode.OK and found.time
    assert is_answered_by_its_own_agent(cluster) and cluster.agent.log().count("connected to") == 1
