"""nginx with the configuration in deploy/, on loopback."""

import os
import shutil
import ssl
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.agent.certificates import CompanyAuthority
from tests.cluster import eventually, free_port
from tests.servers import needs_server

CONFIGURATION = Path(__file__).parents[1] / "deploy" / "nginx.conf"


def find_nginx():
    needs_server("nginx")
    return shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip(
        "nginx is not installed"
    )


@contextmanager
def nginx(folder, *replicas):
    """Gives its URL, and a context that verifies it."""
    program = find_nginx()
    (folder / "tls").mkdir(parents=True)
    authority, port = CompanyAuthority(folder), free_port()
    _, chain, _, key = authority.options_for("localhost")
    chain.rename(folder / "tls" / "tls.crt")
    key.rename(folder / "tls" / "tls.key")
    text = CONFIGURATION.read_text().replace("listen 8443", f"listen 127.0.0.1:{port}")
    for number, replica in enumerate(replicas, 1):
        text = text.replace(f"gateway-{number}:8080", replica.url.removeprefix("http://"))
    (folder / "nginx.conf").write_text(text)
    url, tls = f"https://localhost:{port}", ssl.create_default_context(cafile=authority.root)
    with subprocess.Popen(
        [program, "-p", folder, "-c", folder / "nginx.conf", "-g", "daemon off;"]
    ) as process:
        try:
            eventually(lambda: process.poll() or httpx.get(f"{url}/healthz", verify=tls, trust_env=False))
            yield url, tls
        finally:
            process.terminate()
