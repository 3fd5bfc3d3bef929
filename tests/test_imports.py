"""No source file imports one that imports it, even for types or inside a function. `make lint` runs this."""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def test_no_source_file_imports_one_that_imports_it():
    graph = grimp.build_graph(
        "tidegate", "tidegate_gateway", "tidegate_agent", "tidegate_cli", cache_dir=None
    )
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])), pytrace=False)
