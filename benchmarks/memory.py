"""Memory of a gateway and an agent over a million calls. Then their memory, and the calls that they answer,
under ten times the callers they admit, who try again at once when they are refused."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.load import Endpoint, Load
from benchmarks.records import PIPELINE, sign_ups
from benchmarks.results import Figure, keep
from benchmarks.stage import Stage, staged
from tests.cluster import eventually
from tidegate.spec.service import CONCURRENCY

_FLOOD = """
wrk.method = "POST"
function init(arguments)
  wrk.headers["Authorization"] = "Bearer " .. arguments[2]
  wrk.body = io.open(arguments[1]):read("*a")
end
"""
_CONNECT_SECONDS = 120
_TARGETS = {1: 0.7, 5000: 0.5}
"""By the records in a call: the share of its capacity that a flooded service must still answer."""
_WAYS = ("direct", "gateway")


class Flood(NamedTuple):
    connect_seconds: float
    answered_meanwhile: float
    """Calls a second, while the callers were connecting."""
    answered: float
    """Calls a second."""
    megabytes: list[float]
    health_ms: list[float]


def _megabytes(endpoint: Endpoint) -> float:
    """Of the servers and their workers."""
    total = 0
    for server in map(psutil.Process, endpoint.pids):
        for each in (server, *server.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += each.memory_info().rss
    return total / 1e6


def _metric(stage: Stage, endpoint: Endpoint, name: str, **labels: str) -> float:
    url, token = httpx.URL(endpoint.url).join("/metrics"), stage.cluster.token
    page = stage.cluster.http.get(url, headers={"Authorization": f"Bearer {token}"}).raise_for_status()
    samples = (each for family in text_string_to_metric_families(page.text) for each in family.samples)
    return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


def _flood(stage: Stage, endpoint: Endpoint, body: Path, callers: int, seconds: int) -> Flood:
    """`seconds` count from when all callers have connected, which takes a while with TLS."""
    (script := stage.folder / "flood.lua").write_text(_FLOOD)
    options = ["-t1", f"-c{callers}", "-d10m", "--timeout=60s", f"-s{script}"]
    command = ["wrk", *options, endpoint.url, "--", body, stage.cluster.token]
    sizes, waits, health = [], [], httpx.URL(endpoint.url).join("/healthz")
    answered = partial(_metric, stage, endpoint, "tidegate_calls_total", status="200")
    at_first, started = answered(), time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as wrk:
        try:
            while _metric(stage, endpoint, "tidegate_connections") < callers:
                if wrk.poll() is not None or time.monotonic() > started + _CONNECT_SECONDS:
                    sys.exit(f"{callers:,} callers could not connect; see `ulimit -n`")
                time.sleep(0.2)
            before, began = answered(), time.monotonic()
            while time.monotonic() < began + seconds:
                sizes.append(_megabytes(endpoint))
                waits.append(stage.cluster.http.get(health).raise_for_status().elapsed.total_seconds() * 1000)
                time.sleep(0.2)
            rate = (answered() - before) / (time.monotonic() - began)
            return Flood(began - started, (before - at_first) / (began - started), rate, sizes, waits)
        finally:
            wrk.kill()


def _steady(stage: Stage, endpoint: Endpoint, calls: int) -> Figure:
    load = Load(stage.folder, ([each] for each in sign_ups(100_000)), stage.cluster.token)
    load.run(endpoint, 64, 5)
    before, made = _megabytes(endpoint), 0.0
    while made < calls:
        made += load.run(endpoint, 64, 10).calls_a_second * 10
    return Figure(f"Memory after {calls:,} calls", _megabytes(endpoint), "before", before, "MB", at_most=1.05)


def _overloaded(stage: Stage, endpoint: Endpoint, size: int, callers: int, seconds: int) -> Iterator[Figure]:
    records = list(sign_ups(size))
    (body := stage.folder / "body").write_text(json.dumps({"records": records}))
    _flood(stage, endpoint, body, 32, 2)  # The workers start.
    capacity = _flood(stage, endpoint, body, 32, max(2, seconds // 6))
    flood = _flood(stage, endpoint, body, callers, seconds)
    half = len(flood.megabytes) // 2
    early, late = max(flood.megabytes[: half + 1]), max(flood.megabytes[half:])
    way = endpoint.name.removeprefix("Tidegate, ")
    work = f"{callers:,} callers of {size:,} record{'s' * (size > 1)}, {way}"
    yield Figure(f"{work}: peak memory", late, "the first half", early, "MB", at_most=1.1)
    answered = flood.answered, "32 callers", capacity.answered
    yield Figure(f"{work}: answered", *answered, "calls/s", at_least=_TARGETS[size])
    meanwhile = flood.answered_meanwhile, "32 callers", capacity.answered
    yield Figure(
        f"{work}: answered in the {flood.connect_seconds:.0f} s of connecting", *meanwhile, "calls/s"
    )
    during, usual = map(statistics.median, (flood.health_ms, capacity.health_ms))
    yield Figure(f"{work}: a health check", during, "32 callers", usual, "ms")
    eventually(lambda: _metric(stage, endpoint, "tidegate_connections") < 32)
    eventually(lambda: stage.cluster.call(endpoint.url, *records).is_success)


def figures(
    stage: Stage, *, calls: int, callers: int, seconds: int, records: Sequence[int], ways: Sequence[str]
) -> Iterator[Figure]:
    endpoints = dict(zip(_WAYS, stage.deploy(PIPELINE), strict=True))
    if calls:
        yield _steady(stage, endpoints["gateway"], calls)
    for size in records:
        for way in ways:
            yield from _overloaded(stage, endpoints[way], size, callers, seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1_000_000, help="0 leaves that part out")
    parser.add_argument("--callers", type=int, default=CONCURRENCY * 10)
    parser.add_argument("--seconds", type=int, default=30, help="of each flood")
    parser.add_argument("--records", type=int, nargs="+", choices=_TARGETS, default=list(_TARGETS))
    parser.add_argument("--ways", nargs="+", choices=_WAYS, default=_WAYS[::-1])
    options = vars(parser.parse_args())
    with staged() as stage:
        keep("memory", figures(stage, **options))
