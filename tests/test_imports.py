"""Which files may import which, even for types or inside a function. `make lint` runs this."""

import ast
import re
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import grimp
import pytest

TESTS = Path(__file__).parent
TEST_MODULES = {file.stem for file in TESTS.rglob("test_*.py")}


def test_no_source_file_imports_one_that_imports_it():
    graph = grimp.build_graph(
        "tidegate", "tidegate_gateway", "tidegate_agent", "tidegate_cli", cache_dir=None
    )
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])), pytrace=False)


def named_test_modules(source):
    """Gives the test modules that the source imports, or names in a text as a patch does."""
    names = []
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import():
                names += [each.name for each in node.names]
            case ast.ImportFrom():
                names += [f"{node.module or 'tests'}.{each.name}" for each in node.names]
            case ast.Constant(value=str(text)):
                names += re.findall(r"\btests\.[\w.]+", text)
    return [name for name in names if TEST_MODULES & set(name.split("."))]


def test_nothing_imports_or_patches_a_test_module():
    """What two test modules share belongs in a support module, whose name does not begin with `test_`."""
    files = [file for file in TESTS.rglob("*.py") if not file.samefile(__file__)]
    found = {str(file): named_test_modules(file.read_text(encoding="utf-8")) for file in files}
    assert {file: names for file, names in found.items() if names} == {}


@pytest.mark.parametrize(
    "source",
    [
        "import tests.test_imports",
        "from tests import test_imports as other",
        "from . import test_imports",
        "def f():\n    from tests.test_imports import TESTS",
        "monkeypatch.setattr('tests.test_imports.TESTS', None)",
    ],
)
def test_each_way_to_reach_a_test_module_is_noticed(source):
    assert named_test_modules(source)
