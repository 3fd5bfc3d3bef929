"""The commands work with only the libraries that `pip install .` brings, though the tests have them all."""

import os
import subprocess
import tomllib
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.cluster import TIDEGATE

# Python runs this file as it starts, so the libraries are hidden from workers too.
SITECUSTOMIZE = """
import sys
from importlib.machinery import PathFinder

class Finder(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return None if name in {hidden!r} else super().find_spec(name, path, target)

sys.meta_path[sys.meta_path.index(PathFinder)] = Finder
"""
PIPELINE = """
kind: pipeline
name: contacts
inputs: {rows: {columns: {name: text, email: text, phone: text}}}
steps:
  - parse_name: {column: name}
  - parse_email: {column: email}
  - standardize_phone: {column: phone, region: US}
  - sort: {by: [name]}
tests:
  - name: writes a phone number in full
    given: {rows: [{phone: 202 555 0143}]}
    expect: {result: [{phone: "+12025550143"}]}
"""


def base_distributions():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    found, waiting = {"tidegate"}, [Requirement(each) for each in project["dependencies"]]
    while waiting:
        needed = waiting.pop()
        found.add(canonicalize_name(needed.name))
        for each in map(Requirement, requires(needed.name) or ()):
            if not each.marker or any(each.marker.evaluate({"extra": one}) for one in needed.extras or [""]):
                waiting.append(each)
    return found


@pytest.fixture(scope="module")
def tidegate(tmp_path_factory):
    folder, base = tmp_path_factory.mktemp("base"), base_distributions()
    hidden = {
        module
        for module, owners in packages_distributions().items()
        if base.isdisjoint(map(canonicalize_name, owners))
    }
    (folder / "sitecustomize.py").write_text(SITECUSTOMIZE.format(hidden=hidden))
    (folder / "contacts.yaml").write_text(PIPELINE)
    (folder / "addresses.yaml").write_text(PIPELINE.replace("parse_name", "parse_address"))
    rows = (f"Ada King,ada{number}@example.org,202 555 {number:04}\n" for number in range(2000))
    (folder / "in.csv").write_text("name,email,phone\n" + "".join(rows))

    def run(line):
        environment = os.environ | {"PYTHONPATH": str(folder)}
        command = [*TIDEGATE, *line.split()]
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("test contacts.yaml", "1 passed, 0 failed"),
        ("run-local contacts.yaml -i in.csv -o out.parquet", "100.0% of 2,000 rows"),
        ("suggest in.csv", "standardize_phone"),
    ],
)
def test_a_command_needs_no_extra(tidegate, line, shown):
    done = tidegate(line)
    assert (done.returncode, shown in done.stdout) == (0, True), done.stdout + done.stderr


def test_a_step_asks_for_its_extra(tidegate):
    done = tidegate("validate addresses.yaml")
    assert "needs usaddress, numpy: pip install 'tidegate[address]'" in done.stdout + done.stderr
