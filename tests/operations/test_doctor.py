"""Each cause that keeps an agent from connecting, on real sockets. Only names and clocks are faked."""

import asyncio
import base64
import json
import select
import shutil
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from tests.agent.certificates import CompanyAuthority
from tests.cluster import free_port
from tests.databases import sql
from tidegate.serving.server import server_context
from tidegate.tunnel.greeting import Hello
from tidegate.tunnel.keys import private_pem
from tidegate_agent import connectivity, dialling, doctor
from tidegate_gateway.auth.authority import Authority, new_authority

REMOTE = "gateway.example.test:8081"


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """No name reaches a real resolver, and the machine's own proxy plays no part."""
    real = socket.getaddrinfo

    def resolve(host, *arguments, **options):
        if host != "127.0.0.1":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return real(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    for name in ("https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)


@contextmanager
def serving(answer):
    def handle(link, *_):
        with suppress(OSError):
            answer(link)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handle) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def proxy_to(port, password):
    """Whatever it is asked for, it connects to this port of loopback."""

    def answer(link):
        if base64.b64encode(password) not in link.recv(4096):
            return link.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
        with socket.create_connection(("127.0.0.1", port)) as far:
            link.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            while chunk := (ready := select.select([link, far], [], [])[0][0]).recv(1 << 16):
                (far if ready is link else link).sendall(chunk)
        return None

    return answer


def saying(text):
    return lambda link: link.recv(4096) and link.sendall(text)


def failures(home, address=None):
    findings = asyncio.run(doctor.examine(home, address))
    assert all(bool(each.remedy) != each.ok for each in findings)
    return [f"{each.check}: {each.detail}" for each in findings if not each.ok]


def assert_cause(home, address, beginning):
    [found] = failures(home, address)
    assert found.startswith(beginning)


def test_a_sound_agent_passes_and_keeps_its_stream(cluster):
    answer = json.loads(cluster.cli("agent", "doctor", "--home", cluster.agent.home, "--json").stdout)
    checks = ["dns", "port", "tls", "certificate", "protocol", "enrolment", "clock"]
    assert answer["ok"] and [each["check"] for each in answer["checks"]] == checks
    assert cluster.is_online(cluster.agent)
    assert cluster.gateway.log().count("agent plant-1 connected") == 1
    assert "agent plant-1 disconnected" not in cluster.gateway.log()


def test_a_revoked_agent_is_told_what_to_do(cluster):
    agent = cluster.add_agent("plant-2", start=False)
    cluster.api("DELETE", "agents/plant-2", scope="admin")
    told = cluster.cli("agent", "doctor", "--home", agent.home, code=1).stdout
    assert "FAILED  it has been revoked" in told and "agent join --replace" in told


def test_a_name_or_a_port_that_leads_nowhere(cluster, monkeypatch):
    home = cluster.agent.home
    assert_cause(home, REMOTE, "dns: gateway.example.test does not resolve")
    assert_cause(home, f"127.0.0.1:{(port := free_port())}", f"port: the port 127.0.0.1:{port} is closed")
    assert_cause(home, cluster.url.removeprefix("http://"), "tls: the TLS handshake failed")
    assert_cause(home, cluster.agent.url.replace("https://localhost", "127.0.0.1"), "tls: this is an HTTPS")
    # A listener whose queue is full drops what comes, as a firewall does.
    monkeypatch.setattr(connectivity, "SECONDS", 0.2)
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as full,
        socket.create_connection(full.getsockname()),
    ):
        address = f"127.0.0.1:{full.getsockname()[1]}"
        assert_cause(home, address, f"port: {address} cannot be reached: no answer")


def test_proxies(cluster, monkeypatch):
    def through(url):
        monkeypatch.setenv("HTTPS_PROXY", url)
        found = " ".join(failures(cluster.agent.home, REMOTE))
        assert "hunter2" not in found
        return found

    assert through("http://proxy.example.test").startswith("proxy: the proxy's name proxy.example.test does")
    assert "cannot be reached: Connection refused" in through(f"http://ann:hunter2@127.0.0.1:{free_port()}")
    assert "must be an http:// URL" in through("https://127.0.0.1:1")
    assert "must look like" in through("socks5://ann:hunter2@127.0.0.1:1")
    for answer, cause in (
        (b"HTTP/1.1 403 Forbidden\r\n\r\n", f"refuses to connect to {REMOTE} (HTTP 403)"),
        (b"HTTP/1.1 503 Service Unavailable\r\n\r\n", f"cannot reach {REMOTE}"),
        (b"\x05\xff", "does not answer CONNECT"),
    ):
        with serving(saying(answer)) as proxy:
            assert cause in through(proxy)
    with serving(proxy_to(cluster.tunnel_port, b"ann:hunter2")) as proxy:
        assert through(proxy) == "proxy: the proxy wants a password"
        assert through(f"ann:hunter3@{proxy}") == "proxy: the proxy refuses the user and password"
        assert through(f"ann:hunter2@{proxy}") == ""


def test_a_certificate_that_is_not_the_gateways(cluster, tmp_path):
    def cause_with(context: ssl.SSLContext):
        with serving(lambda link: context.wrap_socket(link, server_side=True).close()) as address:
            return " ".join(failures(cluster.agent.home, address))

    inspector = server_context(*CompanyAuthority(tmp_path).options_for(connectivity.GATEWAY_NAME)[1::2])
    assert 'inspects or ends TLS: its certificate is from "CN=Issuing"' in cause_with(inspector)
    other = Authority(*new_authority(), timedelta(days=1)).for_gateway([connectivity.GATEWAY_NAME])
    (tmp_path / "other.pem").write_text("".join(other))
    assert "another gateway" in cause_with(server_context(tmp_path / "other.pem"))


@pytest.mark.parametrize(
    ("off", "cause"),
    [
        (timedelta(minutes=-10), "behind the gateway's"),
        (timedelta(days=100), "ahead of the gateway's"),  # By this clock the certificate has expired.
        (timedelta(days=-2), "at the gateway"),
        (timedelta(days=9000), "at the gateway"),
    ],
)
def test_a_wrong_clock(cluster, monkeypatch, off, cause):
    monkeypatch.setattr(doctor, "_now", lambda: datetime.now(UTC) + off)
    [found] = failures(cluster.agent.home)
    assert found.startswith("clock: ") and found.endswith(cause)


def test_an_expired_certificate(cluster, tmp_path):
    for name in ("agent.json", "ca.pem"):
        shutil.copy(cluster.agent.home / name, tmp_path)
    [secrets] = sql(
        f"sqlite:///{cluster.gateway.home}/gateway.db", "select ca_key, ca_certificate from gateway"
    )
    key = load_pem_private_key((cluster.agent.home / "identity.pem").read_bytes(), None)
    authority = Authority(*secrets, timedelta(minutes=-1))
    expired = authority.for_agent(cluster.agent.instance, ["localhost"], key.public_key())
    (tmp_path / "identity.pem").write_text(private_pem(key) + expired)
    assert_cause(tmp_path, None, "certificate: it expired on")


def test_another_protocol(cluster, monkeypatch):
    monkeypatch.setattr(dialling, "Hello", lambda **entries: Hello(protocol="0", **entries))
    assert_cause(cluster.agent.home, None, "protocol: the gateway speaks protocol")
