"""No source file imports one that imports it, even for types or inside a function. `make lint` runs this."""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest

_KNOWN = [("tidegate.runs.jobs", "tidegate.runs.in_warehouse")]
"""Imports that close a circle and are yet to be removed. Add none."""


def test_no_source_file_imports_one_that_imports_it():
    graph = grimp.build_graph(
        "tidegate", "tidegate_gateway", "tidegate_agent", "tidegate_cli", cache_dir=None
    )
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    for importer, imported in _KNOWN:
        imports.get(importer, set()).discard(imported)
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])), pytrace=False)
