"""Workbooks as people and other programs save them: formats, merges, errors, and the older kinds of file."""

import re
import zipfile
from datetime import date

import openpyxl
import pytest
import xlsxwriter
import xlwt

from tests.file_datasets import Datasets
from tidegate.connections.base import Read
from tidegate.connections.files.formats.excel import xls_book, xlsx_book, xlsx_rows
from tidegate.schema.columns import Schema
from tidegate.schema.errors import BadData, Invalid
from tidegate.spec.dataset import Properties


@pytest.fixture
def files(tmp_path):
    return Datasets(tmp_path)


def save(files, name, rows, merges=()):
    """A cell is a value, or a value and its format. A merge is its first and last row and column, from 0."""
    cells = {
        (row, column): cell if isinstance(cell, tuple) else (cell, "General")
        for row, line in enumerate(rows)
        for column, cell in enumerate(line)
        if cell is not None
    }
    if name.endswith(".xls"):
        book = xlwt.Workbook()
        sheet = book.add_sheet("Data", cell_overwrite_ok=True)
        for merge in merges:
            sheet.merge(*merge)
        for (row, column), (value, code) in cells.items():
            if str(value).startswith("#"):
                sheet.row(row).set_cell_error(column, value.replace("#N/A", "#N/A!"))
            else:
                sheet.write(row, column, value, xlwt.easyxf(num_format_str=code))
        book.save(files.root / name)
        return
    with xlsxwriter.Workbook(files.root / name) as book:
        sheet = book.add_worksheet("Data")
        for top, bottom, left, right in merges:
            sheet.merge_range(top, left, bottom, right, "")
        for (row, column), (value, code) in cells.items():
            if str(value).startswith("#"):
                sheet.write_formula(row, column, "=1/0", None, value)
            else:
                sheet.write(row, column, value, book.add_format({"num_format": code}))


def rewrite(files, pattern, replacement):
    """Changes the XML of the sheet in a.xlsx."""
    with zipfile.ZipFile(files.root / "a.xlsx") as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    parts[sheet], count = re.subn(pattern, replacement, parts[sheet])
    assert count
    with zipfile.ZipFile(files.root / "a.xlsx", "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)


each_kind = pytest.mark.parametrize("name", ["a.xlsx", "a.xlsm", "a.xls"])


@each_kind
def test_a_number_keeps_its_fifteen_digits_and_the_zeros_that_its_format_shows(files, name):
    cells = [
        (1220, "00000", "01220"),
        (12201001, "00000\\-0000", "012201001"),
        (123456, "000-00-0000", "000123456"),
        (1220, "[<=99999]00000;00000\\-0000", "01220"),
        (12201001, "[<=99999]00000;00000\\-0000", "012201001"),
        (612345678, '0#" "##" "##" "##" "##', "0612345678"),
        (612345678, '"0"#', "0612345678"),
        (-12, "00000", "-00012"),
        (1.25, "000.0", "001.25"),
        (12, "#,##0.00", "12"),
        (0.05, "00%", "0.05"),
        (1.1 * 3, "0.00", "3.3"),
        (0.1 + 0.7, "General", "0.8"),
        (1234567.89012345, "General", "1234567.89012345"),
        (1.5e-7, "General", "0.00000015"),
        (date(2024, 2, 29), "d mmm yy", "2024-02-29"),
        (-1.5, "[h]:mm", "-36:00:00"),
    ]
    save(files, name, [["id", "value"], *([n, cell[:2]] for n, cell in enumerate(cells))])
    assert [row["value"] for row in files.read(name, ["id"])] == [cell[2] for cell in cells]


@each_kind
def test_a_cell_that_is_merged_downwards_belongs_to_each_of_its_rows(files, name):
    rows = [["Sales"], ["region", "note", "sum"], ["North", "a", 5], [None, None, 7], [None, "b", 1]]
    save(files, name, [*rows, ["South", None, 2]], [(0, 0, 0, 2), (2, 3, 0, 0), (5, 5, 0, 1)])
    assert [list(row.values()) for row in files.read(name)] == [
        ["North", "a", "5"],
        ["North", None, "7"],
        [None, "b", "1"],
        ["South", None, "2"],
    ]


@each_kind
def test_a_row_whose_cells_are_all_merged_downwards_is_not_doubled(files, name):
    save(files, name, [["id", "sum"], ["a", 5], [], ["b", 6]], [(1, 2, 0, 0), (1, 2, 1, 1)])
    assert files.read(name) == [{"id": "a", "sum": "5"}, {"id": "b", "sum": "6"}]


@each_kind
def test_a_header_of_two_rows_with_merged_cells(files, name):
    rows = [["id", "Q1", None, "Q2"], [None, "qty", "sum", "qty", "sum"], ["a", 1, 10, 2, 20]]
    save(files, name, rows, [(0, 1, 0, 0), (0, 0, 1, 2), (0, 0, 3, 4)])
    assert files.read(name, header_row=[1, 2]) == [
        {"id": "a", "Q1 qty": "1", "Q1 sum": "10", "Q2 qty": "2", "Q2 sum": "20"}
    ]


@each_kind
def test_an_error_is_never_taken_for_text(files, name):
    save(files, name, [["id", "share"], ["a", 0.5], ["b", "#DIV/0!"], ["c", "#N/A"]])
    for declared in (["id"], ["id", "share"]):
        rows = files.read(name, declared, null_values=["#N/A"])
        assert rows[1].pop("fault").startswith('"share" has the error #DIV/0! in cell B3;')
        assert [row["share"] for row in rows] == ["0.5", "#DIV/0!", None]
        assert not any("fault" in row for row in rows)
    assert files.read(name, ["id"], extra=False) == [{"id": each} for each in "abc"]
    # The declared type then refuses it, as the input's `on_error` says.
    assert files.read(name, {"share": "float"})[1] == {"id": "b", "share": "#DIV/0!"}


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ('<c r="B2" t="inlineStr"><v>12</v><is><t>12</t></is></c>', "12"),
        ('<c r="B2" t="inlineStr"><v>12</v></c>', "12"),
        ('<c t="inlineStr"><is><r><t>a</t></r><r><t>b</t></r><rPh><t>c</t></rPh></is></c>', "ab"),
        ('<c r="B2" t="str"><f>1.1*3</f><v>3.3000000000000003</v></c>', "3.3"),
        ('<c r="B2" t="str"><f>A1</f><v>007.50</v></c>', "007.50"),
        ('<c r="B2" t="str"><f>""</f><v></v></c>', None),
        ('<c r="B2"><v>1234567890123456789</v></c>', "1234567890123456789"),
        ('<c r="B2" t="b"><v>true</v></c>', "true"),
        ('<c r="B2" t="d"><v>2024-02-29T10:00:00</v></c>', "2024-02-29T10:00:00"),
    ],
)
def test_cells_as_other_programs_write_them(files, cell, expected):
    save(files, "a.xlsx", [["id", "value"], ["a", 1]])
    rewrite(files, '<c r="B2".*?</c>', cell)
    assert files.read("a.xlsx") == [{"id": "a", "value": expected}]


@pytest.mark.parametrize("cell", ["<c><v>NaN</v></c>", '<c r="B2"><v>1e999</v></c>'])
def test_an_impossible_number_rejects_only_its_row(files, cell):
    save(files, "a.xlsx", [["id", "value"], ["a", 1], ["b", 2]])
    rewrite(files, '<c r="B2".*?</c>', cell)
    faults = [row.get("fault") for row in files.read("a.xlsx")]
    assert faults == ["cell B2 is not a possible number, date or time", None]


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        ('<dimension ref=".*?"', '<dimension ref="A1"'),
        ('<dimension ref=".*?"', '<dimension ref="A1:XFD1048576"'),
        (' r="[A-Z]?[0-9]"', ""),
        ("schemas.openxmlformats.org/spreadsheetml/2006", "purl.oclc.org/ooxml/spreadsheetml"),
    ],
)
def test_no_row_is_lost_to_the_form_of_the_xml(files, pattern, replacement):
    save(files, "a.xlsx", [["id", "value"], ["a", 1], ["b", 2]])
    rewrite(files, pattern, replacement)
    assert files.read("a.xlsx") == [{"id": "a", "value": "1"}, {"id": "b", "value": "2"}]


def test_parts_that_are_named_as_on_windows_are_found(files):
    save(files, "b.xlsx", [["id"], ["a"]])
    with zipfile.ZipFile(files.root / "b.xlsx") as old, zipfile.ZipFile(files.root / "a.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name.replace("/", "\\").title(), old.read(name))
    assert files.read("a.xlsx") == [{"id": "a"}]


def test_a_table_far_down_a_sheet_is_found_and_the_rows_above_it_are_counted(files):
    save(files, "a.xlsx", [["Report"], *[[]] * 300, ["id", "value"], ["a", 1], [], [], ["b", 2]])
    with files.connection.read(Read("a.xlsx", Properties(), Schema(), extra=True)) as source:
        assert sum(map(len, source.batches)) == 2
        assert source.skipped == {"above the header": 1, "blank": 302}


@pytest.mark.parametrize("name", ["a.xlsm", "a.xls"])
def test_the_other_kinds_are_not_written(files, name):
    save(files, name, [["id"], ["a"]])
    with pytest.raises(Invalid, match="can be read but not written"):
        files.write(name, {"id": ["b"]})
    assert files.read(name) == [{"id": "a"}]


def test_rows_are_not_appended_below_a_total(files):
    save(files, "a.xlsx", [["id", "sum"], ["a", 1], ["b", 2], ["Total", 3]])
    with pytest.raises(BadData, match="totals row"):
        files.write("a.xlsx", {"id": ["c"], "sum": [4]}, "append")


def test_an_append_keeps_a_last_row_that_repeats_the_header(files):
    rows = [("id", "sum"), ("a", 1), ("id", "sum")]
    save(files, "a.xlsx", rows)
    files.write("a.xlsx", {"id": ["b"], "sum": [2]}, "append")
    assert list(openpyxl.load_workbook(files.root / "a.xlsx").active.values) == [*rows, ("b", 2)]


@pytest.mark.parametrize("header_row", [0, 3])
def test_a_new_sheet_has_its_header_first(files, header_row):
    with pytest.raises(Invalid, match="`header_row`"):
        files.write("a.xlsx", {"id": ["c"]}, header_row=header_row)


def test_html_that_is_named_xls_is_refused_without_its_content(files):
    with pytest.raises(BadData, match="not an xls workbook") as caught:
        files.parse("<table>secret</table>", name="a.xls")
    assert "table>" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "module", "limit", "said"),
    [
        ("a.xls", xls_book, "LARGEST_FILE", "is larger than"),
        ("a.xlsx", xlsx_book, "MOST_MERGES", "over 1 merged cells"),
        ("a.xlsx", xlsx_rows, "MOST_ROWS", "more than 1 rows"),
    ],
)
def test_limits(files, monkeypatch, name, module, limit, said):
    save(files, name, [["id", "sum"], ["a", 5]], [(1, 2, 0, 0), (1, 2, 1, 1)])
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(BadData, match=said):
        files.read(name)
