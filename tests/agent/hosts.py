"""Separate hosts, as network namespaces. None has a route out, or a link to this machine's own network."""

import itertools
import json
import os
import secrets
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.cluster import TIDEGATE, eventually
from tests.servers import needs_server


def _ip(*arguments):
    subprocess.run(["ip", *arguments], check=True)


class Process:
    def __init__(self, popen, log_file):
        self.popen, self._log_file = popen, log_file

    def log(self):
        return self._log_file.read_text()

    def says(self, text, times=1):
        def said():
            assert self.popen.poll() is None, self.log()
            return self.log().count(text) >= times

        try:
            eventually(said)
        except AssertionError:
            pytest.fail(f"{text!r} is not in:\n{self.log()}")

    def kill(self):
        self.popen.kill()
        self.popen.wait()


class Host:
    def __init__(self, name, folder, cleanup):
        self.hostname, self.folder, self._cleanup = f"{name}.example.test", folder / name, cleanup
        self.namespace = f"tidegate-{name}-{secrets.token_hex(4)}"
        self.address_of = {}
        self._numbers = itertools.count()
        self.folder.mkdir()
        if subprocess.run(["ip", "netns", "add", self.namespace], capture_output=True).returncode:
            pytest.skip("this machine does not allow network namespaces")
        cleanup.callback(_ip, "netns", "delete", self.namespace)
        self._etc = Path("/etc/netns", self.namespace)
        self._etc.mkdir(parents=True)
        cleanup.callback(shutil.rmtree, self._etc)
        (self._etc / "resolv.conf").write_text("nameserver 127.0.0.1\n")
        (self._etc / "hosts").write_text("127.0.0.1 localhost\n")
        self.ip("link set lo up")
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder)}

    def ip(self, command):
        _ip("-n", self.namespace, *command.split())

    def learn(self, name, other):
        """The name resolves to the other host, here."""
        with (self._etc / "hosts").open("a") as hosts:
            hosts.write(f"{self.address_of[other]} {name}\n")

    def run(self, *command, stdin="", **environment):
        return subprocess.run(
            ["ip", "netns", "exec", self.namespace, *map(str, command)],
            input=stdin,
            capture_output=True,
            text=True,
            env=self.environment | environment,
        )

    def cli(self, *arguments, code=0, **more):
        done = self.run(*TIDEGATE, *arguments, **more)
        assert done.returncode == code, done.stderr
        assert "Traceback" not in done.stderr
        return done

    def start(self, *command, **environment):
        log_file = self.folder / f"{next(self._numbers)}.log"
        with log_file.open("wb") as log:
            command = ["ip", "netns", "exec", self.namespace, *map(str, command)]
            popen = subprocess.Popen(command, stdout=log, stderr=log, env=self.environment | environment)
        process = Process(popen, log_file)
        self._cleanup.callback(process.kill)
        return process

    def serve(self, kind, *arguments, home="home", **environment):
        return self.start(*TIDEGATE, kind, "start", "--home", self.folder / home, *arguments, **environment)

    def log_in(self, url, gateway, authority):
        admin = json.loads((gateway.folder / "home" / "admin.json").read_text())
        self.environment |= {
            "TIDEGATE_URL": url,
            "TIDEGATE_API_KEY": admin["key"],
            "TIDEGATE_API_SECRET": admin["secret"],
            "TIDEGATE_CA_FILE": str(authority),
        }


class Network:
    def __init__(self, folder, cleanup):
        self._folder, self._cleanup = folder, cleanup
        self._devices = {}

    def hosts(self, *names):
        return [Host(name, self._folder, self._cleanup) for name in names]

    def link(self, one, other):
        """Each can then reach the other, by its hostname too."""
        number = len(self._devices)
        device = self._devices[one, other] = f"link{number}"
        one.ip(f"link add {device} type veth peer name {device} netns {other.namespace}")
        other.address_of[one], one.address_of[other] = f"10.77.{number}.1", f"10.77.{number}.2"
        for host, peer in ((one, other), (other, one)):
            host.ip(f"address add {peer.address_of[host]}/24 dev {device}")
            host.ip(f"link set {device} up")
            host.learn(peer.hostname, peer)

    @contextmanager
    def silenced(self, one, other):
        """Frames go to a hardware address that nobody has, so neither end gets an error."""
        device, ends = self._devices[one, other], ((one, other), (other, one))
        for host, peer in ends:
            host.ip(f"neighbour replace {host.address_of[peer]} lladdr 02:00:00:00:00:01 dev {device}")
        try:
            yield
        finally:
            for host, peer in ends:
                host.ip(f"neighbour delete {host.address_of[peer]} dev {device}")


@contextmanager
def network(folder):
    needs_server("a gateway and an agent on separate hosts")
    if os.geteuid() != 0 or not shutil.which("ip") or not shutil.which("curl"):
        pytest.skip("separate hosts need root, iproute2 and curl")
    with ExitStack() as cleanup:
        yield Network(folder, cleanup)
