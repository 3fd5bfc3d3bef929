"""Installs an older release from git's history, and runs servers that begin on it."""

import io
import os
import subprocess
import sys
import tarfile
from importlib.metadata import version
from pathlib import Path

import httpx

from tests.cluster import Cluster, Server, eventually, free_port
from tidegate.client import Client

REVISION = os.environ.get("TIDEGATE_UPGRADE_FROM", "e843f16")
"""The default is the last commit of release 0.1.0."""


def install(folder):
    """Returns a folder for `PYTHONPATH`. The release has its own metadata, and borrows today's libraries."""
    archive = subprocess.check_output(["git", "archive", REVISION], cwd=Path(__file__).parents[2])
    with tarfile.open(fileobj=io.BytesIO(archive)) as packed:
        packed.extractall(folder / "source", filter="data")
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
    ]
    subprocess.run([*pip, "--target", folder / "installed", folder / "source"], check=True)
    return folder / "installed"


class OlderCluster(Cluster):
    """Its servers run the older release until they are upgraded, and only that release makes their homes."""

    def __init__(self, folder, older, *arguments):
        super().__init__(folder, *arguments)
        self.older, self._arguments = {"PYTHONPATH": str(older)}, arguments
        self.gateway.environment |= self.older
        self.gateway.url = self.url
        self.replicas = [self.gateway]

    def __enter__(self):
        super().__enter__()
        self.gateway.api = self.api
        assert self.release_of(self.gateway) != version("tidegate")
        return self

    def __exit__(self, *_):
        super().__exit__()
        for replica in self.replicas:
            replica.kill()

    def older_cli(self, *arguments, **options):
        return self.cli(*arguments, environment=self.environment | self.older, **options)

    def release_of(self, replica):
        return replica.api("GET", "openapi.json")["info"]["version"]

    def new_replica(self):
        port = free_port()
        arguments = ["--port", port, "--tunnel-port", free_port(), *self._arguments]
        replica = Server("gateway", self.folder / "replica", arguments, dict(self.gateway.environment))
        replica.url = f"http://127.0.0.1:{port}"
        replica.api = Client(replica.url, self.admin["key"], self.admin["secret"]).send
        self.replicas.append(replica)
        return replica

    def new_instance(self, name):
        invited = self.api("POST", "invitations", {"agent": name, "hostnames": ["localhost"]}, scope="admin")
        home, port = self.folder / f"{name}-{len(self.agents)}", free_port()
        self.older_cli("agent", "join", "--home", home, stdin=invited["token"])
        agent = Server("agent", home, ["--port", port], dict(self.gateway.environment))
        agent.port, agent.url = port, f"https://localhost:{port}"
        self.agents.append(agent)
        return agent

    def start(self, *servers):
        """Waits only for what a balancer or an orchestrator would."""
        for server in servers:
            server.start()
        for server in servers:
            eventually(lambda each=server: each.running() and self.http.get(f"{each.url}/readyz").is_success)

    def until_connected(self):
        def online(replica):
            return sum(
                each["online"] for agent in replica.api("GET", "agents") for each in agent["instances"]
            )

        eventually(lambda: all(online(replica) == len(self.agents) for replica in self.replicas))

    def upgrade(self, server):
        server.stop()
        assert server.process.returncode == 0, server.log()
        del server.environment["PYTHONPATH"]
        self.start(server)

    def downgrade(self, server):
        server.stop()
        server.environment |= self.older
        self.start(server)

    def token_at(self, replica, key):
        form = {"grant_type": "client_credentials", "client_id": key["key"], "client_secret": key["secret"]}
        return httpx.post(f"{replica.url}/auth/v2/token", data=form, trust_env=False).json()["access_token"]
