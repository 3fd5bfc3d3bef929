import pytest

from tests.file_datasets import Datasets
from tidegate.schema.errors import BadData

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
