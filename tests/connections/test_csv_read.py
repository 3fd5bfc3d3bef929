import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.file_datasets import Datasets
from tidegate.connections.files.formats import text
from tidegate.connections.files.formats.csv import rows as csv_rows
from tidegate.connections.files.formats.csv.clean import parse_clean
from tidegate.connections.files.formats.csv.grammar import Grammar
from tidegate.schema.errors import BadData, Invalid
from tidegate.spec.dataset import Properties

CLEAN = [{"id": "007", "name": "Ann"}, {"id": "NA", "name": None}]


@pytest.fixture(params=["one block", "many blocks", "large file"])
def files(request, tmp_path, monkeypatch):
    if request.param == "many blocks":
        monkeypatch.setattr(text, "CHUNK", 7)
    if request.param == "large file":
        monkeypatch.setattr(csv_rows, "WORTH_POLARS", 1)
    return Datasets(tmp_path)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return Datasets(tmp_path_factory.mktemp("csv"))


@pytest.mark.parametrize("declared", [(), ("id",), ("id", "name")])
@pytest.mark.parametrize(
    "content",
    [
        "id,name\n007,Ann\nNA,\n",
        "id,name\n007,Ann\nNA,",
        "\ufeffid,name\r\n007,Ann\r\nNA,\r\n",
        "id,name\r007,Ann\rNA,\r",
        "id,name\r\r\n007,Ann\r\r\nNA,\r\r\n",
        "id;name\n007;Ann\nNA;\n",
        "id\tname\n007\tAnn\nNA\t\n",
        "id|name\n007|Ann\nNA|\n",
        "id, name\n007, Ann\nNA, \n",
        '"id", "name"\n"007", "Ann"\n"NA", \n',
        "sep=;\nid;name\n007;Ann\nNA;\n",
        "\n\nid,name\n\n007,Ann\n,\n  \n,,,\nNA,\n\n",
        "Customers\n\nid,name\n007,Ann\nNA,\n",
        "Customers,\nid,name\n007,Ann\nNA,\n",
        "id\nid,name\n007,Ann\nNA,\n",
        " id , name \n007,Ann\nNA,\n",
        "id, name\n007,Ann\nNA,\n",
        "id,name,,\n007,Ann,,\nNA,,,\n",
        "id,name,\n007,Ann\nNA,\n",
        "id,name\n007,Ann,\nNA,,\n",
        ",id,name\n,007,Ann\n,NA,\n",
    ],
)
def test_files_as_people_save_them_give_the_clean_rows(files, content, declared):
    assert files.parse(content, declared) == CLEAN


def test_declared_columns_tell_the_header_from_a_title_as_wide(files):
    assert files.parse("Exported,today\nID,Name\n1,a\n", ["name"], extra=False) == [{"Name": "a"}]


def test_a_leading_space_stays_unless_the_separator_has_it(files):
    assert files.parse("a,b\n1, x\n") == [{"a": "1", "b": " x"}]
    assert files.parse('a, b\n1,  x\n2, "y, z"\n') == [{"a": "1", "b": " x"}, {"a": "2", "b": "y, z"}]


def test_quotes(files):
    rows = files.parse('a,b\n1,5" pipe\n2,"5" pipe\n3,"x\r\n""y"""\n4,""\n5,\n')
    assert [row["b"] for row in rows] == ['5" pipe', '"5" pipe', 'x\r\n"y"', "", None]
    assert not any("fault" in row for row in rows)


def test_a_bad_row_keeps_its_place_and_its_text_and_names_its_line(files):
    assert files.parse('Title\na,b,c\n1,"x\ny",z\n\n2,3\n4,5,6,7\n8,"a "b" c",9\n1,2,3,\n1,2,3\n', "ab") == [
        {"a": "1", "b": "x\ny", "c": "z"},
        {"a": "2", "b": "3", "c": None, "fault": "line 6 has 2 cells, but the header has 3"},
        {"a": "4", "b": "5", "c": "6,7", "fault": "line 7 has 4 cells, but the header has 3"},
        {
            "a": "8",
            "b": '"a "b" c",9',
            "c": None,
            "fault": "line 8 has a quote inside a quoted cell that is not doubled",
        },
        {"a": "1", "b": "2", "c": "3,", "fault": "line 9 has 4 cells, but the header has 3"},
        {"a": "1", "b": "2", "c": "3"},
    ]


def test_a_long_row_is_seen_when_only_some_columns_are_read(files):
    rows = files.parse("a,b\n1,2\n3,4,5\n,6\n", "a", extra=False)
    assert [(row["a"], "fault" in row) for row in rows] == [("1", False), ("3", True), (None, False)]


def test_lines_are_counted_across_blocks(tmp_path):
    rows = "a,b\r\n" + '1,"x\r\ny"\r\n\r\n' * 400_000 + "1234567,89\r\n" * 800_000 + "3\r\n"
    files = Datasets(tmp_path)
    (files.root / "a.csv").write_text(rows)
    table = files.table("a.csv")
    assert table.num_rows == 1_200_001
    assert table.columns[-1].drop_null().to_pylist() == ["line 2000002 has 1 cell, but the header has 2"]


def test_cells_under_no_name(files):
    assert files.parse(",a\n0,x\n") == [{"column_1": "0", "a": "x"}]
    assert "line 3 has a cell in column 3" in files.parse("a,b,\n1,2,\n3,4,5\n")[1]["fault"]


@pytest.mark.parametrize("rest", ["4,5\n6,7\n", '4,"5"\n', "", '4,5" pipe\n'])
def test_an_unclosed_quote_is_an_error(files, rest):
    with pytest.raises(BadData, match="line 3: a quote opens a cell and is not closed"):
        files.parse('a,b\n1,2\n3,"secret\n' + rest)


def test_an_endless_row_is_refused_early(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_rows, "LONGEST_ROW", 1 << 20)
    with pytest.raises(BadData, match="line 2: a row is longer"):
        Datasets(tmp_path).parse('a,b\n1,"x\n' + "2,3\n" * 1_000_000)


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16", "utf-16-le", "utf-16-be"])
def test_another_encoding_must_be_stated(files, encoding):
    content = "a,b\n1,x\n2,é\n".encode(encoding)
    with pytest.raises(BadData, match="set the property `encoding`"):
        files.parse(content, "ab")
    assert files.parse(content, "ab", encoding=encoding)[1] == {"a": "2", "b": "é"}


def test_header_only_empty_and_doubled(files):
    assert files.parse("a;b") == []
    assert files.table("a.csv").column_names[:2] == ["a", "b"]
    for content, message in [("", "is empty"), ("a,A\n1,2\n", "two columns"), ("a:b\n1:2\n", "`separator`")]:
        with pytest.raises(BadData, match=message):
            files.parse(content, "a")


def test_one_column(files):
    assert files.parse('a\nx;y\n\n""\nx;y\n', "a") == [{"a": "x;y"}, {"a": None}, {"a": ""}, {"a": "x;y"}]


def test_properties_are_checked():
    assert Properties.parse({"separator": "tab"}).separator == "\t"
    for bad in ({"encoding": "ansi-ish"}, {"encoding": "hex"}, {"separator": ";;"}, {"separator": '"'}):
        with pytest.raises(Invalid):
            Properties.parse(bad)


@given(st.lists(st.lists(st.text('ab,;" \r\n\0\ufeffé', min_size=1), min_size=2, max_size=2), max_size=6))
def test_agrees_with_the_standard_library(scratch, rows):
    content = io.StringIO(newline="")
    csv.writer(content).writerows([["x", "y"], *rows])
    found = scratch.parse(content.getvalue(), "xy")
    assert [list(row.values()) for row in found] == rows


PIECES = ["1,2\n", "1,2\r\n", '"a,""",\n', ",", ",", "\n", "\r", '"', '""', "x", " ", "\ufeff", "#"]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join), st.integers(1, 12))
def test_rows_depend_on_neither_the_parser_nor_the_blocks(scratch, rows, chunk):
    def outcome(**changes):
        with pytest.MonkeyPatch.context() as patch:
            for module, name in [(text, "CHUNK"), (csv_rows, "WORTH_POLARS"), (csv_rows, "_MOST_CHUNKS")]:
                patch.setattr(module, name, changes.get(name, getattr(module, name)))
            try:
                return scratch.parse("a,b\n0,0\n" + rows, "ab")
            except BadData as error:
                return str(error)

    in_pairs = outcome(CHUNK=chunk, WORTH_POLARS=1, _MOST_CHUNKS=2)
    assert outcome() == outcome(CHUNK=chunk, _MOST_CHUNKS=1) == outcome(WORTH_POLARS=1) == in_pairs


@pytest.mark.parametrize(
    ("block", "rows"),
    [
        (b'"a,""",\n"",b\n', [('a,"', None), ("", "b")]),
        (b'a,"b"\r\n"c",d\n', [("a", "b"), ("c", "d")]),
        *((each, None) for each in (b"a\n", b"a,b,c\n", b",\n", b'5" a,6" b\n', b'"5" a,b\n', b'a,"b\n')),
        (b"x^2,b\n", None),
        (text.BOM + b"a,b\nc\nd\ne\n", None),
        *((each, None) for each in (b'a,"b\nc"\n', b'a,"b\r"\n', b"a\r,b\n", b"a,b\r", b"a,\xff\n")),
    ],
)
def test_polars_takes_quoted_cells_and_either_line_end_but_nothing_irregular(block, rows):
    table = parse_clean(block, Grammar(b","), 2)
    assert (table and [tuple(row.values()) for row in table.to_pylist()]) == rows


def test_csv_spectrum(shared_data, files):
    samples = sorted((shared_data / "csv_spectrum" / "csvs").iterdir())
    assert len(samples) == 12
    for sample in samples:
        expected = json.loads((sample.parents[1] / "json" / f"{sample.stem}.json").read_text())
        if sample.stem == "location_coordinates":
            # Its answer is not in a list, and has another phone number than its CSV file.
            expected = [{**expected, "Contact Phone Number": "2095257564"}]
        assert files.parse(sample.read_bytes()) == expected, sample.name


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("stated", ["windows-1252", "iso-8859-15"])
def test_utf8_is_not_garbled_under_another_encoding(files, saved_as, stated):
    with pytest.raises(BadData, match="is UTF-8 text, which the property `encoding` would garble"):
        files.parse("a,b\n1,Straße\n".encode(saved_as), "ab", encoding=stated)
    for cell in ("plain", "Ã© and é"):
        assert files.parse(f"a,b\n1,{cell}\n".encode(stated), "ab", encoding=stated)[0]["b"] == cell
