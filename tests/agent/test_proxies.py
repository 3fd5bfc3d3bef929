"""An agent whose only way out is a proxy, and one that has a choice."""

import base64
import os
import sys
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from tests.agent.hosts import network
from tidegate.network import proxy_for
from tidegate.schema.errors import Invalid

PASSWORD = "p@ss:w/örd-Zq7"
OPEN = "proxy.example.test:80"
GUARDED = f"http://ann:{quote(PASSWORD, safe='')}@proxy.example.test:3128"
HTTP_PORT, TUNNEL_PORT = "cloud.example.test:8080", "cloud.example.test:8081"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """`locked` has no link to the gateway's host, and cannot resolve its name. `free` has both."""
    with network(tmp_path_factory.mktemp("hosts")) as net:
        cloud, proxy, locked, free = net.hosts("cloud", "proxy", "locked", "free")
        for pair in ((cloud, proxy), (proxy, locked), (proxy, free), (cloud, free)):
            net.link(*pair)
        script = Path(__file__).with_name("connect_proxy.py")
        unguarded = proxy.start(sys.executable, script, 80)
        guarded = proxy.start(sys.executable, script, 3128, f"ann:{PASSWORD}")
        cloud.serve("gateway", "--host", "0.0.0.0", "--public-url", f"https://{HTTP_PORT}").says(
            "agents dial"
        )
        free.log_in(f"https://{HTTP_PORT}", cloud, cloud.folder / "home" / "ca.pem")
        unguarded.says("listening")
        guarded.says("listening")
        yield SimpleNamespace(locked=locked, free=free, unguarded=unguarded, guarded=guarded)


def invite(site):
    return site.free.cli("agent", "invite", "plant-1", "--hostname", "plant.example.test").stdout


def connect(host, home, **environment):
    """The agent's log, once it has reached the gateway."""
    agent = host.serve("agent", home=home, **environment)
    agent.says("connected to the gateway")
    agent.kill()
    return agent.log()


@pytest.mark.parametrize(
    ("variable", "value"), [("HTTPS_PROXY", OPEN), ("https_proxy", "http://proxy.example.test/")]
)
def test_join_and_the_tunnel_go_through_the_proxy(site, variable, value):
    before = len(site.unguarded.log())
    environment = {variable: value, "NO_PROXY": "other.example.test"}
    site.locked.cli(
        "agent", "join", "--home", site.locked.folder / variable, stdin=invite(site), **environment
    )
    connect(site.locked, variable, **environment)
    assert site.unguarded.log()[before:].splitlines() == [
        f"connected {HTTP_PORT}",
        f"connected {TUNNEL_PORT}",
    ]


@pytest.mark.parametrize(
    ("variable", "value"), [("NO_PROXY", "a.test, .example.test"), ("no_proxy", "*.example.test")]
)
def test_no_proxy_keeps_both_off_the_proxy(site, variable, value):
    before = site.unguarded.log()
    environment = {"HTTPS_PROXY": OPEN, "https_proxy": OPEN, variable: value}
    site.free.cli("agent", "join", "--home", site.free.folder / variable, stdin=invite(site), **environment)
    connect(site.free, variable, **environment)
    assert site.unguarded.log() == before


def test_a_proxy_gets_its_password_and_no_log_does(site):
    wrong = GUARDED.replace("Zq7", "Zq7x")
    join = ("agent", "join", "--home", site.locked.folder / "home", invite(site).strip())
    refusal = site.locked.cli(*join, code=1, HTTPS_PROXY=wrong).stderr
    assert "proxy.example.test:3128" in refusal and "407" in refusal
    site.locked.cli(*join, HTTPS_PROXY=GUARDED)

    refused = site.locked.serve("agent", HTTPS_PROXY=wrong)
    refused.says("407")
    refused.kill()
    assert "proxy.example.test:3128" in refused.log()
    logs = refusal + refused.log() + connect(site.locked, "home", HTTPS_PROXY=GUARDED)
    assert f"connected {TUNNEL_PORT}" in site.guarded.log()

    logs += site.locked.cli(
        "agent", "start", "--home", join[3], code=1, HTTPS_PROXY=GUARDED.replace("http:", "https:")
    ).stderr
    assert "must be an http:// URL" in logs
    assert "Zq7" not in logs
    assert base64.b64encode(b"ann:p@ss:").decode() not in logs


@pytest.fixture
def variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HTTPS_PROXY", OPEN)
    return monkeypatch.setenv


@pytest.mark.parametrize(
    ("no_proxy", "target", "proxied"),
    [
        ("", "localhost:8081", False),
        ("", "https://127.0.0.2", False),
        ("", "[::1]:8081", False),
        ("*", "a.test:1", False),
        ("b.test,*", "a.test:1", False),
        ("A.TEST", "https://b.a.test", False),
        ("a.test", "https://ba.test", True),
        ("a.test:443", "https://a.test", False),
        ("a.test:8080", "a.test:8081", True),
        ("10.77.0.0/16", "10.77.3.4:8081", False),
        ("10.77.0.0/16", "10.78.3.4:8081", True),
        ("10.77.0.0/16", "a.test:8081", True),
        ("fd00::1", "[fd00::1]:8081", False),
    ],
)
def test_which_targets_are_proxied(variables, no_proxy, target, proxied):
    variables("NO_PROXY", no_proxy)
    assert (proxy_for(target) is not None) == proxied


@pytest.mark.parametrize(
    "proxy", ["socks5://ann:Zq7@proxy", "http://ann:Zq7/x@proxy", "http://ann:Zq7@", "http://[Zq7"]
)
def test_a_proxy_that_cannot_be_used_is_refused_without_its_password(variables, proxy):
    variables("HTTPS_PROXY", proxy)
    with pytest.raises(Invalid, match="HTTPS_PROXY") as raised:
        proxy_for("a.test:1")
    assert "Zq7" not in str(raised.value)
