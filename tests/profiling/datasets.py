"""Files to profile, and runs of what is suggested for them."""

import csv

from tidegate.connections.base import Read
from tidegate.connections.kinds import FOLDER
from tidegate.engines.frame.memory import result_of, run_nodes
from tidegate.engines.frame.reading import read_input
from tidegate.engines.frame.sources import scan
from tidegate.plan.resolve import resolve
from tidegate.profiling.rows import TextRows
from tidegate.profiling.suggest import suggest
from tidegate.schema.cells import to_text
from tidegate.spec import yaml_text
from tidegate.spec.dataset import Properties
from tidegate.spec.pipeline import Pipeline


def rows_of(path, **properties):
    return TextRows(FOLDER.open(str(path.parent)), path.name, Properties.parse(properties))


def write_csv(folder, columns):
    path = folder / "data.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def cleaned(path, **properties):
    """The advice, and the columns, as text, that its YAML makes of the file. It must reject no row."""
    rows = rows_of(path, **properties)
    advice = suggest(rows)
    ((document, _),) = yaml_text.load(advice.pipeline, "suggested.yaml")
    assert document["steps"] == [step for each in advice.suggestions for step in each.steps]
    plan = resolve(Pipeline.parse(document))
    ((name, input_),) = plan.inputs.items()
    with FOLDER.open(str(path.parent)).read(
        Read(path.name, rows.properties, input_.schema, extra=True)
    ) as source:
        read = result_of(read_input(input_, scan(source).collect().lazy()))
    result = run_nodes(plan, {name: read.rows}, ["main"])["main"]
    assert len(read.rejected) == advice.profile.unreadable_rows
    assert (result.rejected, result.rows.height) == ([], advice.profile.rows)
    columns = result.rows.to_dict(as_series=False)
    del columns["_row"]
    return advice, {
        name: [each if each is None or isinstance(each, list) else to_text(each) for each in cells]
        for name, cells in columns.items()
    }
