"""Drives a URL with wrk."""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

_SCRIPT = """
local requests, sent = {}, 0
function init(arguments)
  local headers = {["Content-Type"] = "application/json", ["Authorization"] = "Bearer " .. arguments[2]}
  for body in io.lines(arguments[1]) do requests[#requests + 1] = wrk.format("POST", nil, headers, body) end
end
function request()
  sent = sent % #requests + 1
  return requests[sent]
end
function done(summary, latency)
  local e = summary.errors
  local failed = e.connect + e.read + e.write + e.status + e.timeout
  local rate = summary.requests / summary.duration * 1e6
  print(string.format("[%f, %f, %d]", rate, latency:percentile(99), failed))
end
"""


@dataclass(frozen=True)
class Speed:
    calls_a_second: float
    p99_ms: float


def measure(urls, bodies, token, *, seconds, rounds, connections=32):
    """Each URL's median. The URLs take turns, after a round of warming up."""
    if not shutil.which("wrk"):
        sys.exit("this benchmark needs wrk")
    with tempfile.TemporaryDirectory() as folder:
        script, lines = Path(folder, "load.lua"), Path(folder, "bodies")
        script.write_text(_SCRIPT)
        lines.write_text("".join(f"{body}\n" for body in bodies))

        def once(url, duration):
            options = ["-t1", f"-c{connections}", f"-d{duration}s", "--timeout=30s", f"-s{script}"]
            said = subprocess.check_output(["wrk", *options, url, "--", lines, token], text=True)
            rate, p99, failed = json.loads(said.splitlines()[-1])
            assert not failed, said
            return rate, p99 / 1000

        for url in urls:
            once(url, 1)
        samples = [[once(url, seconds) for url in urls] for _ in range(rounds)]
    return [Speed(*map(statistics.median, zip(*each, strict=True))) for each in zip(*samples, strict=True)]
