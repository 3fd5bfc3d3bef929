"""The example and the page on plug-ins, run as a reader would."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.cluster import TIDEGATE
from tests.plugins.homes import EXAMPLE, write_plugin

PAGE = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text()
PROGRAMS = {"tidegate": TIDEGATE, "pytest": [sys.executable, "-m", "pytest"]}


def run(folder, program, *arguments, code=0):
    command = [*PROGRAMS[program], *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def test_the_page_s_files_pass_its_commands(tmp_path):
    (tmp_path / "site" / "plugins").mkdir(parents=True)
    for name, content in re.findall(r"Save this as `(.*?)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL):
        (tmp_path / name).write_text(content)
    commands = re.findall(r"```sh\n(.*?)\n```", PAGE)
    assert ["1 passed" in run(tmp_path, *shlex.split(each)).stdout for each in commands] == [True, True]
    (tmp_path / "site/plugins/units.py").write_text(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[-1])
    described = json.loads(
        run(tmp_path, "tidegate", "steps", "fahrenheit", "--home", "site", "--json").stdout
    )
    assert described["options"]["properties"]["into"]["description"] == "The column to set."


def test_the_example_passes_its_tests_and_runs_on_a_file(tmp_path):
    assert "2 passed" in run(EXAMPLE, "tidegate", "test", "analog.yaml", "--home", ".").stdout
    files = ["-i", "analog.csv", "-o", tmp_path / "out.csv", "--rejected", tmp_path / "rejected.csv"]
    run(EXAMPLE, "tidegate", "run-local", "analog.yaml", *files, "--home", ".")
    last = (tmp_path / "out.csv").read_text().splitlines()[-1]
    assert last == "T1,2025-01-31T12:00:10Z,240,100.0,true,true,suspect,212.0"


def test_an_author_reads_the_exception_and_what_a_plug_in_prints_spoils_no_result(tmp_path):
    source = (
        "print('hello')\nclass Scale(RecordStep):\n    def process(self, record, context): return record['x']"
    )
    write_plugin(tmp_path, "scaling.py", source)
    (tmp_path / "p.yaml").write_text(re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[0])
    (tmp_path / "in.csv").write_text("raw\n1\n")
    for command in (["test", "p.yaml"], ["run-local", "p.yaml", "-i", "in.csv", "-o", "out.csv"]):
        result = json.loads(run(tmp_path, "tidegate", *command, "--home", ".", "--json", code=1).stdout)
        assert "row 1: failed with KeyError at scaling.py:4: 'x'" in str(result).replace("\\'", "'")
