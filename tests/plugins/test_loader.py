import subprocess
import sys

import pytest

from tests.engines.running import ENGINES
from tests.plugins.homes import HEADER, write_plugin
from tidegate.plugins.loader import Loader
from tidegate.plugins.snapshot import take_snapshot
from tidegate.plugins.use import outline
from tidegate.schema.errors import Invalid
from tidegate.spec import yaml_text
from tidegate.spec.pipeline import Pipeline

SAME = "class Same(RecordStep):\n    def process(self, record, context): return record\n"
STAMP = """
from tidegate.expressions import build
class Stamp(CellStep):
    keyword = "stamp"
    times: int
    def cells(self, scope): return {scope.target("stamp"): build.text("x" * self.times)}
"""


def pipeline(*steps):
    inputs = {"rows": {"columns": {"a": "text"}}}
    return Pipeline.parse({"kind": "pipeline", "name": "p", "inputs": inputs, "steps": list(steps)})


def find(home, module, name):
    return Loader(take_snapshot(home)).record_step(module, name, in_settings=True)


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("plant", "plant.steps.common.Same"),
        ("plant", "steps.common.Same"),
        ("plant.steps.common", "Same"),
        ("plant", "Same"),
    ],
)
def test_a_class_is_bare_or_dotted(tmp_path, module, name):
    write_plugin(tmp_path, "plant/__init__.py", "from .steps.common import Same")
    write_plugin(tmp_path, "plant/steps/common.py", "import neighbour, plant.tools\nplant.tools.ok\n" + SAME)
    write_plugin(tmp_path, "plant/tools.py", "from neighbour import ok")
    write_plugin(tmp_path, "neighbour.py", "ok = 1")
    assert find(tmp_path, module, name).__name__ == "Same"


@pytest.mark.parametrize(
    ("module", "name", "message"),
    [
        ("os", "getcwd", 'no Python module "os"'),
        ("tidegate", "RecordStep", 'no Python module "tidegate"'),
        ("../outside", "Same", "no Python module"),
        ("Plant.Steps", "Plant.Steps.Scale", "a .NET assembly must be rewritten in Python"),
        ("mine", "os.getcwd", '"mine", which has no module "os"'),
        ("mine", "Path", 'no RecordStep "Path"'),
        ("mine", "RecordStep", 'no RecordStep "RecordStep"'),
        ("mine", "Sane", 'did you mean "Same"'),
        ("mine", "Half", r"does not define process\(\)"),
        ("broken", "Same", "failed with SyntaxError at broken.py:2; the site's log"),
        ("raises", "Same", "failed with SystemExit at raises.py:2; the site's log has the details$"),
    ],
)
def test_only_a_step_class_of_a_plug_in_can_be_named(tmp_path, module, name, message):
    write_plugin(
        tmp_path, "mine.py", f"import os\nfrom pathlib import Path\n{SAME}class Half(RecordStep): pass"
    )
    write_plugin(tmp_path, "broken.py", "def (")
    write_plugin(tmp_path, "raises.py", "raise SystemExit('secret')")
    (tmp_path / "outside.py").write_text(HEADER + SAME)
    with pytest.raises(Invalid, match=message):
        find(tmp_path, module, name)


def test_a_plug_in_shadows_nothing_and_is_not_shadowed(tmp_path):
    write_plugin(tmp_path, "colorsys.py", "import colorsys\ncolorsys.rgb_to_hls\n" + SAME)
    write_plugin(tmp_path, "msgspec.py", SAME)
    assert find(tmp_path, "colorsys", "Same") is not find(tmp_path, "msgspec", "Same")
    assert hasattr(__import__("colorsys"), "rgb_to_hls") and hasattr(__import__("msgspec"), "Struct")


@pytest.mark.parametrize("run", ENGINES)
def test_a_named_step_has_typed_options_and_runs_on_every_engine(tmp_path, run):
    write_plugin(tmp_path, "stamps.py", STAMP)
    write_plugin(tmp_path, "unused.py", "raise SystemExit")
    loader = Loader(take_snapshot(tmp_path))
    plan = loader.resolve(pipeline({"stamp": {"times": 2}}))
    assert run(plan, [{"a": "1"}])["records"] == [{"a": "1", "stamp": "xx"}]
    assert loader.survey()[1] == {}
    with pytest.raises(Invalid, match=r'(?s)"times" should be a valid integer.*did you mean "stamp"'):
        loader.resolve(pipeline({"stamp": {"times": "many"}}, {"stamps": {}}))


def test_a_named_step_replaces_no_other(tmp_path):
    for module, keyword in (("a", "stamp"), ("b", "stamp"), ("c", "trim")):
        write_plugin(tmp_path, f"{module}.py", STAMP.replace('= "stamp"', f'= "{keyword}"'))
    steps, problems = Loader(take_snapshot(tmp_path)).survey()
    assert steps["trim"].__module__ == "tidegate.steps.trim"
    assert problems["stamp"] == 'the modules "a" and "b" each define a step "stamp"'
    assert "as a built-in one is" in problems["trim"]


def test_an_installed_package_offers_steps_through_its_entry_point(tmp_path, monkeypatch):
    (tmp_path / "acme_steps.py").write_text(HEADER + SAME + STAMP)
    (about := tmp_path / "acme-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[tidegate.steps]\nacme = acme_steps\n")
    monkeypatch.syspath_prepend(tmp_path)
    steps = [
        {"plugin": {"module": module, "class": name}}
        for module in ("acme", "acme_steps")
        for name in ("Same", f"{module}.Same", "acme_steps.Same")
    ]
    plan = Loader(take_snapshot(tmp_path)).resolve(pipeline(*steps, {"stamp": {"times": 1}}))
    assert list(plan.schema_of("main")) == ["a", "stamp"]


def test_an_outline_checks_what_needs_no_site(monkeypatch):
    monkeypatch.setitem(sys.modules, "usaddress", None)
    plugin, later = {"plugin": {"module": "m", "class": "C"}}, {"trim": {"columns": ["made"]}}
    outline(pipeline({"parse_address": {"column": "a"}}, {"stamp": {}}, plugin, later), ["stamp"])
    with pytest.raises(Invalid) as caught:
        outline(pipeline(later, {"plugin": {"module": "m"}}, {"trimm": {}}, {"trim": {}}), ["stamp"])
    assert sorted(map(str, caught.value.problems)) == [
        'steps.0.trim.columns.0: no column "made"; choose from a',
        'steps.1.plugin: "class" is required',
        'steps.2.trimm: no step "trimm"; did you mean "trim"?',
        'steps.3.trim: "columns" is required',
    ]


def test_numbers_in_settings_are_numbers():
    [(data, _)] = yaml_text.load("steps: [plugin: {settings: {a: 0.5, b: '0.5', c: 007, d: [1e3]}}]", "")
    assert data["steps"][0]["plugin"]["settings"] == {"a": 0.5, "b": "0.5", "c": "007", "d": [1000.0]}


def test_importing_the_package_loads_nothing_else():
    script = "import sys, tidegate; print([name for name in sys.modules if name.startswith('tidegate.')])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
