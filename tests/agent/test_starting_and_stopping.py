"""What the two servers say when they cannot start, how they stop, and what they leave on disk."""

import json
import signal
import socket
import ssl
import stat
from contextlib import ExitStack

import pytest
import typer

from tests.agent.certificates import CompanyAuthority
from tests.cluster import Cluster, eventually, free_port
from tidegate.schema.errors import Invalid
from tidegate.serving.server import server_context
from tidegate_cli.server_options import check_host_and_port

DOCUMENTS = """
{kind: pipeline, name: echo, inputs: {rows: {columns: {id: text}}}, steps: []}
---
{kind: service, name: echo, pipeline: echo, engine: plant-1}
"""


def test_only_the_owner_can_read_what_is_not_public(cluster, tmp_path):
    cluster.deploy(DOCUMENTS)
    for server in (cluster.gateway, cluster.agent):
        server.connect("files", tmp_path)
    expected = {
        cluster.gateway: {"admin.json", "gateway.db", "gateway.db-wal", "gateway.db-shm"},
        cluster.agent: {"agent.json", "identity.pem"},
    }
    for server, names in expected.items():
        modes = {each.name: stat.S_IMODE(each.stat().st_mode) for each in server.home.iterdir()}
        private = {name for name, mode in modes.items() if mode == 0o600}
        assert private >= names | {"state.json", "connections.yaml"}
        assert all(
            name == "ca.pem" or not (server.home / name).stat().st_size for name in set(modes) - private
        )
        assert stat.S_IMODE(server.home.stat().st_mode) == 0o700


@pytest.fixture(scope="module")
def idle_home(cluster):
    return cluster.add_agent("idle", start=False).home


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("gateway --port {taken}", 1, "already in use; --port sets another"),
        ("gateway --tunnel-port {taken}", 1, "already in use; --tunnel-port sets another"),
        ("gateway --port {taken} --tunnel-port {taken}", 2, "--port and --tunnel-port must differ"),
        ("gateway --host 0.0.0.0", 1, "needs --public-url"),
        ("gateway --host localhost:80", 2, "without scheme or port"),
        ("gateway --agent-certificate-lifetime 90d", 2, "is not a duration"),
        ("gateway --home {agent}", 1, "is an agent's home"),
        ("agent --port {taken}", 1, "already in use; --port sets another"),
        ("agent --home {gateway}", 1, "enrol it with `tidegate agent join`"),
        ("agent --home {running}", 1, "another Tidegate server is running"),
        ("agent --public-url http://localhost", 1, "must begin with https://"),
        ("agent --tunnel-address localhost", 2, "HOST:PORT"),
        ("agent --tls-key {agent}/ca.pem", 2, "--tls-cert and --tls-key go together"),
    ],
)
def test_a_server_that_cannot_start_says_why(cluster, idle_home, tmp_path, options, code, message):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        homes = {"agent": idle_home, "gateway": cluster.gateway.home, "running": cluster.agent.home}
        kind, *options = [each.format(taken=taken.getsockname()[1], **homes) for each in options.split()]
        own = [tmp_path, "--tunnel-port", free_port()] if kind == "gateway" else [idle_home]
        done = cluster.cli(kind, "start", "--port", free_port(), "--home", *own, *options, code=code)
    lines = [line for line in done.stderr.splitlines() if '"level": "info"' not in line]
    assert message in lines[-1]
    assert code == 2 or len(lines) == 1


def test_a_tunnel_address_has_one_reading():
    for sound in ("gateway.example.test:443", "127.0.0.1:8081", "[::1]:8081"):
        assert check_host_and_port(sound) == sound
    for unsound in ("::1:8081", "https://a.test:1", "a.test:0", "a.test:65536", "a b:1", ":1"):
        with pytest.raises(typer.BadParameter):
            check_host_and_port(unsound)


def test_a_certificate_that_cannot_be_used_is_named(tmp_path):
    company = CompanyAuthority(tmp_path)
    (_, chain, _, key), (*_, other_key) = company.options_for("a.test"), company.options_for("b.test")
    assert isinstance(server_context(chain, key), ssl.SSLContext)
    with pytest.raises(Invalid, match=r"b\.test\.key is not the key of .*a\.test\.crt"):
        server_context(chain, other_key)
    with pytest.raises(Invalid, match="PEM certificate"):
        server_context(key, chain)


def begin_call(cluster, agent, stack, body):
    """Sends the headers, and returns once the agent waits for the body."""
    plain = socket.create_connection(("127.0.0.1", int(agent.url.rpartition(":")[2])), 20)
    caller = stack.enter_context(cluster.tls.wrap_socket(plain, server_hostname="localhost"))
    caller.sendall(
        f"POST /v1/api/services/echo HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {cluster.token}\r\n"
        f"Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n".encode()
    )
    assert b"100 Continue" in caller.recv(100)
    return caller


def has_closed_its_port(agent):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(agent.url.rpartition(":")[2]))) != 0


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "Ctrl-C"])
def test_a_signal_stops_both_quietly_once_calls_have_their_answers(tmp_path, how):
    with Cluster(tmp_path) as cluster, ExitStack() as stack:
        agent = cluster.add_agent("plant-1")
        deployed = cluster.deploy(DOCUMENTS)
        # These leave idle connections open, and a worker running.
        for url in (deployed["url"], deployed["agent_url"]):
            assert cluster.call(url, content='{"records": []}' + " " * 100_000).is_success
        records = [{"id": "x" * 1000}] * 8000
        caller = begin_call(cluster, agent, stack, body := json.dumps({"records": records}).encode())

        stopping = [agent, cluster.gateway] if how == signal.SIGTERM else [cluster.gateway, agent]
        for server in stopping:
            server.process.send_signal(how)
            if server is agent:
                eventually(lambda: has_closed_its_port(agent))
                caller.sendall(body)
                with caller.makefile("rb") as answer:
                    assert json.loads(answer.read().partition(b"\r\n\r\n")[2])["records"] == records
            # Well below the 30 s that a call in progress may take.
            assert server.process.wait(15) == 0
        for server in stopping:
            unexpected = [line for line in server.log().splitlines() if '"level": "info"' not in line]
            assert [line for line in unexpected if "no link to the gateway" not in line] == []


def test_a_second_signal_does_not_wait_for_calls(cluster):
    cluster.deploy(DOCUMENTS)
    agent = cluster.add_agent("plant-1")
    with ExitStack() as stack:
        begin_call(cluster, agent, stack, b"never sent")
        agent.process.send_signal(signal.SIGINT)
        eventually(lambda: has_closed_its_port(agent))
        agent.process.send_signal(signal.SIGINT)
        assert agent.process.wait(15) == -signal.SIGINT
    assert "Traceback" not in agent.log()


def test_the_direct_port_listens_before_the_gateway_hears_of_the_agent(cluster):
    agent = cluster.add_agent("early", start=False)
    with socket.create_server(("127.0.0.1", 0)) as tunnel:
        tunnel.settimeout(60)
        agent.arguments += ["--tunnel-address", f"127.0.0.1:{tunnel.getsockname()[1]}"]
        agent.start()
        with tunnel.accept()[0]:
            assert not has_closed_its_port(agent)
    agent.stop()
