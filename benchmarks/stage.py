"""The servers of a benchmark of calls: a gateway, an agent and the peers, all on loopback."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.load import Endpoint
from tests.cluster import Cluster, eventually, free_port

AGENT = "plant-1"
_ROOT = Path(__file__).parents[1]
_BENTOML = Path(__file__).with_name(".bentoml") / "bin" / "bentoml"


def timing(description: str | None, **sizes: int) -> dict[str, int]:
    """From the command line. Each of `sizes` is a further option, with its default."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seconds", type=int, default=3, help="of each round")
    parser.add_argument("--rounds", type=int, default=3)
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    return vars(parser.parse_args())


class Stage:
    """A peer has one worker, on uvloop and httptools, and keeps no access log."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tidegate-benchmark-")))
        self.cluster = stack.enter_context(Cluster(self.folder))
        self.agent = self.cluster.add_agent(AGENT)

    def deploy(self, pipeline: str, **settings: object) -> tuple[Endpoint, Endpoint]:
        """The service at the agent, by HTTPS, and at the gateway, by HTTP."""
        name = self.cluster.apply(pipeline)[0]["name"]
        service = {"kind": "service", "name": name, "pipeline": name, "engine": AGENT, **settings}
        deployed = self.cluster.deploy(json.dumps(service))
        agent, gateway = self.agent.process.pid, self.cluster.gateway.process.pid
        return (
            Endpoint("Tidegate, direct", deployed["agent_url"], [agent]),
            Endpoint("Tidegate, through the gateway", deployed["url"], [agent, gateway]),
        )

    def fastapi(self, app: str, path: str, *, tls: bool, **environment: str) -> Endpoint:
        port = free_port()
        options = f"--host 127.0.0.1 --port {port} --loop uvloop --http httptools --log-level warning"
        options += " --no-access-log --no-proxy-headers --no-server-header"
        command = [sys.executable, "-m", "uvicorn", f"benchmarks.on_fastapi:{app}", *options.split()]
        if tls:
            command += ["--ssl-certfile", str(self.agent.home / "identity.pem")]
        url = f"https://localhost:{port}" if tls else f"http://127.0.0.1:{port}"
        return self._peer("FastAPI", url + path, command, environment)

    def bentoml(self, path: str) -> Endpoint:
        if not _BENTOML.exists():
            sys.exit("this benchmark needs BentoML: `make bench-setup` installs it")
        port = free_port()
        options = f"serve benchmarks.on_bentoml:Cleansing --host 127.0.0.1 --port {port} --quiet"
        environment = {"BENTOML_DO_NOT_TRACK": "True", "BENTOML_HOME": str(self.folder / "bentoml")}
        command = [str(_BENTOML), *options.split()]
        return self._peer("BentoML", f"http://127.0.0.1:{port}{path}", command, environment)

    def _peer(self, name: str, url: str, command: list[str], environment: dict[str, str]) -> Endpoint:
        peer = self._stack.enter_context(subprocess.Popen(command, cwd=_ROOT, env=os.environ | environment))
        self._stack.callback(peer.terminate)
        eventually(lambda: peer.poll() is not None or self.cluster.http.get(url))
        if peer.returncode is not None:
            sys.exit(f"{name} did not start")
        return Endpoint(name, url, [peer.pid])

    def require_same_answers(self, endpoints: Sequence[Endpoint], records: Sequence[object]) -> None:
        """The same records, digit for digit, and the same places rejected."""
        answers = []
        for each in endpoints:
            response = self.cluster.call(each.url, *records, headers={"Content-Type": "application/json"})
            body = json.loads(response.raise_for_status().content, parse_float=str)
            answers.append((body["records"], [each["index"] for each in body.get("rejected", [])]))
            if answers[-1] != answers[0]:
                sys.exit(f"{endpoints[0].name} and {each.name} give different answers")


@contextmanager
def staged() -> Iterator[Stage]:
    with ExitStack() as stack:
        yield Stage(stack)
