"""Workbooks are made by XlsxWriter and checked by openpyxl."""

import zipfile
from contextlib import contextmanager
from datetime import date, datetime, time
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
import xlsxwriter

from tests.file_datasets import Datasets
from tidegate.connections.files.formats.excel import xlsx_book
from tidegate.schema.errors import BadData


@pytest.fixture
def files(tmp_path):
    return Datasets(tmp_path)


@contextmanager
def workbook(files, **options):
    with xlsxwriter.Workbook(files.root / "a.xlsx", options) as book:
        yield book


def values(files, sheet):
    return list(openpyxl.load_workbook(files.root / "a.xlsx")[sheet].values)


@pytest.mark.parametrize("date_1904", [False, True])
def test_cells_are_read_as_stored(files, date_1904):
    cells = [
        (1.1, "0", "1.1"),
        (123456789012345, "General", "123456789012345"),
        (1e20, "General", "100000000000000000000"),
        (501, "00000", "00501"),
        (2.5, '0.0 "days"', "2.5"),
        (date(2024, 2, 29), "dd/mm/yyyy", "2024-02-29"),
        (datetime(2024, 2, 29, 13, 14, 15), "dd/mm/yyyy", "2024-02-29T13:14:15"),
        (time(9, 30), "h:mm AM/PM", "09:30:00"),
        (1.5, "[h]:mm", "36:00:00"),
        (True, "General", "true"),
        ("a\r\n_x0041_", "@", "a\r\n_x0041_"),
    ]
    with workbook(files, date_1904=date_1904) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "Report")
        sheet.write_row("B3", ["n", " Value "])
        for place, (value, code, _) in enumerate(cells):
            sheet.write(4 + 2 * place, 1, place)
            sheet.write(4 + 2 * place, 2, value, book.add_format({"num_format": code}))
    assert files.read("a.xlsx", ["value"]) == [
        {"n": str(n), "Value": cell[2]} for n, cell in enumerate(cells)
    ]


def test_a_formula_gives_its_saved_result_or_a_fault(files):
    with workbook(files) as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["a", "b"])
        sheet.write_formula("A2", "=1+1", None, 2)
        sheet.write_row("A3", [1, 2, 3])
    assert files.read("a.xlsx") == [
        {"a": "2", "b": None},
        {"a": "1", "b": "2,3", "fault": "cell C3 is in a column that has no name in the header"},
    ]
    openpyxl.load_workbook(files.root / "a.xlsx").save(files.root / "a.xlsx")
    assert "cell A2 has a formula with no saved result" in files.read("a.xlsx")[0]["fault"]


def test_what_we_write_is_typed_and_never_a_formula(files):
    row = {"=a": "=1+1", "i": 12, "long": 2**53 + 1, "d": Decimal("0.10"), "day": date(2024, 1, 2), "b": True}
    files.write("a.xlsx", pa.Table.from_pylist([row]), sheet="R&D")
    assert values(files, "R&D") == [
        tuple(row),
        ("=1+1", 12, "9007199254740993", 0.1, datetime(2024, 1, 2), True),
    ]
    sheet = openpyxl.load_workbook(files.root / "a.xlsx")["R&D"]
    assert (sheet["A1"].data_type, sheet["A2"].data_type) == ("s", "s")


@pytest.mark.parametrize(
    ("mode", "sheet", "expected"),
    [
        ("append", "Data", [("a", "b"), ("old", 1), ("new", datetime(2024, 1, 2))]),
        ("truncate", "Data", [("a", "b"), ("new", datetime(2024, 1, 2))]),
        ("drop", "Data", [("b", "a"), (datetime(2024, 1, 2), "new")]),
        ("append", "Other", [("b", "a"), (datetime(2024, 1, 2), "new")]),
    ],
)
def test_other_sheets_stay_as_they_are(files, mode, sheet, expected):
    with workbook(files) as book:
        data, notes = book.add_worksheet("Data"), book.add_worksheet("Notes")
        data.write_row("A1", ["a", "b"])
        data.write_row("A2", ["old", 1])
        data.write_blank("A9", None, book.add_format({"bold": True}))
        notes.write_formula("A1", "=SUM(Data!B:B)", None, 1)
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"values": "=Data!$B$2:$B$3"})
        notes.insert_chart("C1", chart)

    def others():
        with zipfile.ZipFile(files.root / "a.xlsx") as archive:
            return [archive.read(f"xl/{part}.xml") for part in ("worksheets/sheet2", "charts/chart1")]

    before, rows = others(), {"b": [date(2024, 1, 2)], "a": ["new"]}
    for unnamed in (lambda: files.write("a.xlsx", rows, mode), lambda: files.read("a.xlsx")):
        with pytest.raises(BadData, match='set the property `sheet` to one of "Data", "Notes"'):
            unnamed()
    files.write("a.xlsx", rows, mode, sheet=sheet)
    assert values(files, sheet) == expected
    assert others() == before


@pytest.mark.parametrize("other", [["Read me"], ["a", "c"]])
def test_the_declared_columns_choose_a_sheet_only_beyond_doubt(files, other):
    with workbook(files) as book:
        book.add_worksheet().write_row("A1", other)
        data = book.add_worksheet()
        data.write_row("A1", ["a", "b"])
        data.write_row("A2", [1, 2])
    if "a" in other:
        with pytest.raises(BadData, match="`sheet`"):
            files.read("a.xlsx", "ab")
    else:
        assert files.read("a.xlsx", "ab") == [{"a": "1", "b": "2"}]


def test_limits(files, monkeypatch):
    with pytest.raises(BadData, match="1,048,577 rows"):
        files.write("a.xlsx", {"a": pa.nulls(1_048_576)})
    with pytest.raises(BadData, match="cell A2 is longer"):
        files.write("a.xlsx", {"a": ["x" * 32_768]})
    files.write("a.xlsx", {"a": ["x" * 32_767]})
    monkeypatch.setattr(xlsx_book, "LARGEST_SHEET", 1000)
    with pytest.raises(BadData, match="too large"):
        files.read("a.xlsx")
