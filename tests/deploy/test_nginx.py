"""What deploy/nginx.conf does with replicas that refuse, answer 503 or die. These only report what came."""

import json
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx
import pytest

from tests.cluster import free_port
from tests.nginx import nginx
from tidegate.services.bodies import MAX_REQUEST_BYTES


class Replica(BaseHTTPRequestHandler):
    def do_POST(self):
        size = len(self.rfile.read(int(self.headers.get("content-length", 0))))
        self.server.received.append(self.path)
        if self.path != "/die":
            self.send_response(int(self.path[1:]))
            self.end_headers()
            self.wfile.write(
                json.dumps({"port": self.server.server_port, "size": size, **self.headers}).encode()
            )

    do_GET = do_POST


class Front:
    def __init__(self, folder, cleanup):
        self.ports, self.received, self._cleanup = [free_port(), free_port()], [], cleanup
        replicas = [SimpleNamespace(url=f"http://127.0.0.1:{port}") for port in self.ports]
        url, trust = cleanup.enter_context(nginx(folder, *replicas))
        client = httpx.Client(base_url=url, verify=trust, trust_env=False, timeout=60)
        cleanup.enter_context(client)
        self.get, self.post = client.get, client.post

    def start(self, number):
        server = ThreadingHTTPServer(("127.0.0.1", self.ports[number]), Replica)
        server.received = self.received
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        self._cleanup.callback(server.server_close)
        self._cleanup.callback(server.shutdown)


@pytest.fixture
def front(tmp_path):
    with ExitStack() as cleanup:
        yield Front(tmp_path, cleanup)


@pytest.mark.parametrize("number", [0, 1])
def test_a_replica_that_has_just_returned_gets_the_calls_that_the_other_refuses(front, number):
    refusal = front.post("/200")
    assert (refusal.status_code, refusal.json()["status"], refusal.headers["retry-after"]) == (503, 503, "1")
    front.start(number)
    assert {front.post("/200", content="{}").json()["port"] for _ in range(4)} == {front.ports[number]}


def test_a_call_that_a_replica_received_is_not_sent_again(front):
    front.start(0)
    front.start(1)
    answers = [send("/503") for send in (front.get, front.post) * 2]
    assert {(each.status_code, each.json()["port"]) for each in answers} == {
        (503, port) for port in front.ports
    }
    assert front.post("/die", content="{}").status_code == 503
    assert front.received == [*["/503"] * 4, "/die"]


def test_the_largest_body_passes_and_a_caller_cannot_claim_an_address(front):
    front.start(0)
    claims = {"X-Forwarded-For": "192.0.2.1", "X-Forwarded-Proto": "http", "X-Request-Id": "mine"}
    seen = front.post("/200", content=bytes(MAX_REQUEST_BYTES), headers=claims).json()
    assert [seen[name] for name in ("size", *claims)] == [MAX_REQUEST_BYTES, "127.0.0.1", "https", "mine"]
    assert len(front.post("/200").json()["X-Request-Id"]) == 32
    assert front.post("/200", content=bytes(MAX_REQUEST_BYTES + 1)).json()["status"] == 413
