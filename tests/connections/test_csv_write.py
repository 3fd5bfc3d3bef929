import pytest

from tests.file_datasets import Datasets
from tidegate.schema.errors import BadData, Invalid

ROWS = {"b": ["é"], "a": [1.5]}


@pytest.fixture
def files(tmp_path):
    return Datasets(tmp_path)


def after(files, old, mode, **properties):
    (files.root / "a.csv").write_bytes(old)
    files.write("a.csv", ROWS, mode, **properties)
    return (files.root / "a.csv").read_bytes()


@pytest.mark.parametrize(
    ("header", "old", "new", "properties"),
    [
        ("a,b\n", "1,x\n", "1.5,é\n", {}),
        ("\ufeffA;B\r\n", "1;x\r\n", "1.5;é\r\n", {}),
        ("a\tb\r", "1\tx\r", "1.5\té\r", {}),
        ("a, b\n", "1, x\n", "1.5, é\n", {}),
        ("sep=|\nReport\n\na|b||\n", "1|x||\n", "1.5|é||\n", {}),
        ("a;b\n", "1,0;ü\n", "1,5;é\n", {"decimal": ",", "encoding": "windows-1252"}),
        ("a,b\n", "1,x\n", "1.5,é\n", {"encoding": "utf-16"}),
    ],
)
def test_append_and_truncate_keep_the_files_manner(files, header, old, new, properties):
    encoding = properties.get("encoding", "utf-8")
    before = (header + old).encode(encoding)
    assert after(files, before, "append", **properties) == (header + old + new).encode(encoding)
    assert after(files, before, "truncate", **properties) == (header + new).encode(encoding)


def test_append_ends_an_open_last_line(files):
    assert after(files, b"a,b\r\n1,x", "append").decode() == "a,b\r\n1,x\r\n1.5,é\r\n"
    assert after(files, b"a,b", "append").decode() == "a,b\n1.5,é\n"


def test_truncate_can_edit_the_format(files):
    edited = after(files, "\ufeffa,b\r\n1,ü\r\n".encode(), "truncate", separator=";", encoding="utf-16")
    assert edited == "a;b\r\n1.5;é\r\n".encode("utf-16")


@pytest.mark.parametrize(
    ("old", "mode", "properties", "message"),
    [
        (b"a,c\n", "truncate", {}, 'the output lacks "c"; the target lacks "b"'),
        (b"a,b\n1,\xfc\n", "append", {}, "`encoding`"),
        (b"a,b\n1,\xfc\n", "truncate", {}, "`encoding`"),
        (b'a,b\n1,"x\n', "append", {}, "not closed"),
        (b"a;b\n1,5;x\n", "append", {}, "`decimal`"),
        (b"a,b\n", "append", {"separator": ";"}, "does not match"),
        (b"a,b\n", "drop", {"encoding": "ascii"}, "ascii cannot hold"),
    ],
)
def test_refusals_change_nothing(files, old, mode, properties, message):
    with pytest.raises(BadData, match=message):
        after(files, old, mode, **properties)
    assert [(each.name, each.read_bytes()) for each in files.root.iterdir()] == [("a.csv", old)]


def test_drop_checks_nothing(files):
    assert after(files, b'\xff"', "drop").decode() == "b,a\né,1.5\n"


def test_a_decimal_comma_is_quoted_among_commas(files):
    assert after(files, b"", "append", decimal=",", separator=",").decode() == 'b,a\né,"1,5"\n'


def test_a_file_with_no_header_takes_the_columns_in_order(files):
    assert after(files, b"x;1\r\n", "append", header_row=0).decode() == "x;1\r\né;1.5\r\n"
    assert after(files, b"x;1\r\n", "truncate", header_row=0).decode() == "é;1.5\r\n"
    assert after(files, b"a,b\n", "drop", header_row=0).decode() == "é,1.5\n"
    with pytest.raises(BadData, match="the output has 2 columns and the target 3"):
        after(files, b"x,1,2\n", "append", header_row=0)


def test_a_header_row_describes_only_a_file_that_is_kept(files):
    assert after(files, b"1,x\na,b\n2,y\n", "truncate", header_row=2).decode() == "1,x\na,b\n1.5,é\n"
    with pytest.raises(Invalid, match="can only be 1 or 0"):
        after(files, b"", "drop", header_row=2)


def test_no_rows_go_below_totals(files):
    old = b"b,a\nx,1\ny,2\nTotal,3\n"
    with pytest.raises(BadData, match="totals row"):
        after(files, old, "append")
    assert after(files, old, "append", footer_rows=0) == old + "é,1.5\n".encode()


@pytest.mark.parametrize("properties", [{"footer_rows": 1}, {"widths": [3, 4]}])
def test_properties_that_are_only_for_reading_are_refused(files, properties):
    with pytest.raises(Invalid, match="only for reading"):
        after(files, b"", "drop", **properties)


@pytest.mark.parametrize(
    "properties", [{"quote": "'"}, {"escape": "\\"}, {"escape": "$"}, {"quote": "none", "escape": "\\"}]
)
def test_what_is_written_with_a_quote_or_an_escape_is_read_back(files, properties):
    cells = ["it's", 'a "b", c', "x\r\ny", "\\N", "$1\\", None]
    files.write("a.csv", {"id": list("uvwxyz"), "a,'b": cells}, **properties)
    assert [row["a,'b"] for row in files.read("a.csv", **properties)] == cells


def test_without_quotes_a_cell_that_needs_them_is_refused(files):
    files.write("a.tsv", {"a": ['"x'], "b": ["y, z"]}, quote="none")
    assert (files.root / "a.tsv").read_text() == 'a\tb\n"x\ty, z\n'
    with pytest.raises(BadData, match='"b" has empty text, a line break or the separator'):
        files.write("a.tsv", {"a": ["x"], "b": ["y\tz"]}, quote="none")
