"""The property `decimal` gives the same numbers by every way in which a file is read."""

from contextlib import closing
from decimal import Decimal

import openpyxl
import pytest

from tests.properties.routes import Folder
from tidegate.connections.catalog import Catalog
from tidegate.profiling.rows import TextRows
from tidegate.profiling.suggest import suggest
from tidegate.schema.columns import Schema
from tidegate.schema.types import decimal
from tidegate.services.lookups.copy_file import Layout
from tidegate.services.lookups.further_inputs import BoundInput, LiveDataset
from tidegate.spec.dataset import Properties
from tidegate.spec.service import ServiceInput

COMMA = {"decimal": ","}
NUMBERS = ["10.500", "1234.500", "7.000", "1.234", "-1234567.000"]
HAS_POINT = 'amount: has a point, but the property "decimal" is a comma'


@pytest.fixture(params=["in.csv", "in.xlsx"])
def file(request, tmp_path):
    """The last two rows are bad. In the workbook, the fourth is a stored number and not text."""
    cells = ["10,50", "1.234,50", "7", "1,234", "-1.234.567", "1.234", "1,234.5"]
    (tmp_path / "in.csv").write_text("id;amount\n" + "".join(f"a;{cell}\n" for cell in cells))
    book = openpyxl.Workbook()
    for row in [("id", "amount"), *(("a", 1.234 if cell == "1,234" else cell) for cell in cells)]:
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    return request.param


@pytest.mark.parametrize(
    ("route", "on_error"), [(Folder.run, "reject"), (Folder.upload, "clear"), (Folder.sample, "reject")]
)
def test_a_run_and_a_sample(tmp_path, file, route, on_error):
    inputs = {"rows": {"columns": {"amount": "decimal(18,3)"}, "on_error": on_error}}
    rows, reasons = route(Folder(tmp_path), {"inputs": inputs, "steps": []}, {"rows": file}, COMMA)
    assert [row["amount"] for row in rows] == NUMBERS + [None] * 2 * (on_error == "clear")
    assert reasons == [HAS_POINT] * 2 * (on_error == "reject")


def test_a_service_s_lookup(tmp_path, file):
    bound = ServiceInput.parse({"connection": "files", "dataset": file, "properties": COMMA})
    with closing(Catalog(Folder(tmp_path).home)) as catalog:
        layout = Layout(Schema([("amount", decimal(18, 3))]), ())
        rows = LiveDataset(catalog, BoundInput(bound, layout, "clear", is_read_whole=True)).rows()
    assert [amount for (amount,) in rows] == [*map(Decimal, NUMBERS), None, None]


def test_the_pipeline_that_a_profile_suggests(tmp_path, file):
    folder = Folder(tmp_path)
    with closing(Catalog(folder.home)) as catalog:
        advice = suggest(TextRows(catalog.open("files", None), file, Properties.parse(COMMA)))
    steps = [step for each in advice.suggestions for step in each.steps]
    pipeline = {"inputs": {"rows": {"columns": {"amount": "text"}}}, "steps": steps}
    rows, _ = folder.sample(pipeline, {"rows": file}, COMMA)
    assert [Decimal(row["amount_number"]) for row in rows[:5]] == list(map(Decimal, NUMBERS))
