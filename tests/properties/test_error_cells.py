"""A workbook's error is a bad cell in a text column too, by every way in which a file is read."""

import openpyxl
import pytest

from tests.properties.routes import Folder


@pytest.fixture
def workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in [("id", "note"), ("a", "fine"), ("b", "#DIV/0!")]:
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    return tmp_path / "in.xlsx"


@pytest.mark.parametrize("route", [Folder.run, Folder.upload, Folder.sample])
def test_on_error_clears_an_error_in_a_text_column(workbook, route):
    inputs = {"rows": {"columns": {"id": "text", "note": "text"}, "on_error": "clear"}}
    found = route(Folder(workbook.parent), {"inputs": inputs, "steps": []}, {"rows": workbook.name}, {})
    assert found == ([{"id": "a", "note": "fine"}, {"id": "b", "note": None}], [])


def test_a_run_counts_the_error_that_it_clears(workbook):
    inputs = {"rows": {"columns": {"note": "text"}, "on_error": "clear"}}
    shown = Folder(workbook.parent).run_local(
        {"inputs": inputs, "steps": []}, "-i", "in.xlsx", "-o", "out.csv"
    )
    assert "Cells cleared by on_error, by node and step:\n  main, read: 1" in shown
