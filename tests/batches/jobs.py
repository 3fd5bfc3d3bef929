"""A small batch on a cluster, for the tests of this folder."""

import json

from tests.cluster import eventually

PIPELINE = """
kind: pipeline
name: {name}
{settings}
inputs: {{rows: {{columns: {{id: integer, name: text}}}}}}
steps: [trim: {{columns: [name]}}]
---
"""


def batch(name, source, target, mode="append", settings="", **keys):
    """`source` and `target` are `connection/dataset`."""
    bound = [dict(zip(("connection", "dataset"), each.split("/"), strict=True)) for each in (source, target)]
    keys = {"inputs": {"rows": bound[0]}, "outputs": {"result": bound[1] | {"mode": mode}}, **keys}
    return PIPELINE.format(name=name, settings=settings) + json.dumps(
        {"kind": "batch", "name": name, "pipeline": name, **keys}
    )


def start(cluster, name):
    return cluster.api("POST", f"configurations/{name}/runs")["id"]


def when(cluster, run, condition):
    return eventually(lambda: condition(now := cluster.api("GET", f"runs/{run}")) and now)


def ended(cluster, run):
    return when(cluster, run, lambda now: now["status"] not in ("queued", "running"))


def resumed(cluster, run):
    return ended(cluster, cluster.api("POST", f"runs/{run}/resume")["id"])
