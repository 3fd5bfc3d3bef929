"""One record a call: Tidegate, token checked, beside the same cleansing written by hand on FastAPI.

Each side has one worker and the same transport: HTTPS for direct calls, and HTTP at a gateway on loopback.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.load import measure
from benchmarks.records import PHONES, PIPELINE, sign_ups
from tests.cluster import Cluster, eventually, free_port


@contextmanager
def by_hand(cluster, certificate=None):
    port = free_port()
    options = f"--port {port} --loop uvloop --http httptools --no-access-log --log-level warning"
    options += " --no-proxy-headers --no-server-header"
    tls = ["--ssl-certfile", certificate] if certificate else []
    url = f"https://localhost:{port}" if certificate else f"http://127.0.0.1:{port}"
    with subprocess.Popen(
        [sys.executable, "-m", "uvicorn", "benchmarks.by_hand:app", *options.split(), *tls]
    ) as peer:
        try:
            eventually(lambda: cluster.http.get(url))
            yield url
        finally:
            peer.terminate()


def require_same_answers(cluster, ours, theirs, records):
    def answer(url):
        response = cluster.call(url, *records, headers={"Content-Type": "application/json"})
        body = json.loads(response.raise_for_status().content, parse_float=str)
        return body["records"], [each["index"] for each in body["rejected"]]

    assert answer(ours) == answer(theirs), "the two give different answers"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    records = list(sign_ups(100_000))
    bodies = [json.dumps({"records": [record]}) for record in records]

    with ExitStack() as stack:
        cluster = stack.enter_context(Cluster(Path(stack.enter_context(tempfile.TemporaryDirectory()))))
        agent = cluster.add_agent("plant-1")
        peers = {
            "agent_url": stack.enter_context(by_hand(cluster, agent.home / "identity.pem")),
            "url": stack.enter_context(by_hand(cluster)),
        }
        print(f"{'':40}{'calls/s':>9}{'peer':>9}{'ratio':>7}{'p99 ms':>9}{'peer':>7}")
        for work, pipeline in (("plain", PIPELINE), ("phones", PIPELINE + PHONES)):
            service = "---\n{kind: service, name: cleanse, pipeline: cleanse, engine: plant-1}"
            deployed = cluster.deploy(pipeline + service)
            for route, title in (("agent_url", "direct"), ("url", "through the gateway")):
                urls = [deployed[route], f"{peers[route]}/{work}"]
                require_same_answers(cluster, *urls, records[:2000])
                ours, peer = measure(urls, bodies, cluster.token, **vars(options))
                ratio = ours.calls_a_second / peer.calls_a_second
                title = f"{work}, {title}"
                print(
                    f"{title:40}{ours.calls_a_second:9,.0f}{peer.calls_a_second:9,.0f}{ratio:7.2f}"
                    f"{ours.p99_ms:9.1f}{peer.p99_ms:7.1f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
