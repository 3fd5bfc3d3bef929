"""The page's step is dropped into a copy of the project, and its package is built and installed."""

import os
from zipfile import ZipFile

import pyarrow as pa
import pytest

from tests.cluster import Cluster, eventually
from tests.docs.pages import PAGES
from tests.docs.reader import Machine

pytestmark = pytest.mark.timeout(600)

BATCH = """
{kind: pipeline, name: codes, inputs: {banks: {columns: {code: text}}},
 steps: [{keep_digits: {column: code, length: 6}}]}
---
{kind: batch, name: codes-nightly, pipeline: codes, engine: cloud,
 inputs: {banks: {connection: archive, dataset: in/banks.csv}},
 outputs: {result: {connection: %s, dataset: clean.arrow, mode: append}},
 rejected: {connection: files, dataset: rejected.csv, mode: append}}
"""
ON_THE_CLUSTER = """
{kind: pipeline, name: mail, inputs: {people: {columns: {email: text}}}, steps: [%s]}
---
{kind: batch, name: mail-nightly, pipeline: mail, engine: cloud/cluster,
 inputs: {people: {connection: cluster, dataset: people}},
 outputs: {result: {connection: cluster, dataset: clean, mode: drop}}}
"""


def test_the_page_runs_and_a_batch_uses_its_step_kind_format_and_engine(
    tmp_path, tmp_path_factory, monkeypatch
):
    with Machine(tmp_path_factory.mktemp("clone")) as machine:
        machine.clone("shared", "tests", "docs", "examples")
        installed = machine.scratch / "installed"
        path = f"{machine.folder / 'shared'}{os.pathsep}{installed}"
        # There is no package index. pip reads "0" for the last option as "do not isolate".
        machine.environment |= {
            "PYTHONPATH": path,
            "PIP_TARGET": str(installed),
            "PIP_NO_DEPS": "1",
            "PIP_NO_INDEX": "1",
            "PIP_NO_BUILD_ISOLATION": "0",
        }
        with machine.terminal() as terminal:
            terminal.follow(PAGES["contributing.md"].blocks)
    monkeypatch.setenv("PYTHONPATH", path, prepend=os.pathsep)
    with ZipFile(machine.folder / "archive.zip", "w") as archive:
        archive.writestr("in/banks.csv", "name,code\nAsh,04-00-75\nElm,04\n")
    (machine.folder / "site").rename(tmp_path / "gateway")

    def finished():
        path = f"runs/{cluster.api('POST', 'configurations/codes-nightly/runs')['id']}"
        return eventually(
            lambda: (run := cluster.api("GET", path))["status"] not in ("queued", "running") and run
        )

    cluster = Cluster(tmp_path)
    home = cluster.gateway.home / "connections.yaml"
    home.write_text(home.read_text().replace("allow: []", "allow: [write]"))
    cluster.gateway.connect("files", tmp_path, "write")
    # Validation reaches no server, and nothing runs on this connection.
    entry = "  cluster: {url: 'sparksql://127.0.0.1:1/;schema=sales', allow: [write]}\n"
    home.write_text(home.read_text() + entry)
    with cluster:
        assert "cloud/cluster" in [each["name"] for each in cluster.api("GET", "engines")]
        (tmp_path / "batch.yaml").write_text(ON_THE_CLUSTER % "{parse_email: {column: email}}")
        refusal = cluster.cli("apply", "batch.yaml", code=1).stderr
        assert "Spark without Python cannot call a Python function" in refusal
        cluster.apply(ON_THE_CLUSTER % "{trim: {columns: [email]}}")
        (tmp_path / "batch.yaml").write_text(BATCH % "archive")
        refusal = cluster.cli("apply", "batch.yaml", code=1).stderr
        assert 'cannot write "clean.arrow": a zip connection can only be read' in refusal
        cluster.apply(BATCH % "files")
        assert [finished()["status"] for _ in range(2)] == ["succeeded"] * 2
    rows = pa.ipc.open_file(tmp_path / "clean.arrow").read_all().to_pylist()
    assert rows == [{"name": "Ash", "code": "040075"}] * 2
    assert "keep_digits#1,2,code: not 6 digits,Elm,04" in (tmp_path / "rejected.csv").read_text()
