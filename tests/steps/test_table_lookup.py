import pytest

from tests.engines.running import ENGINES, plan_of
from tidegate.local.table_files import inline_tables
from tidegate.plan.resolve import resolve
from tidegate.schema.errors import Invalid
from tidegate.spec import yaml_text
from tidegate.spec.documents import read_documents

PIPELINE = """\
kind: pipeline
name: p
inputs: {rows: {columns: {t: text}}}
nodes:
  main:
    from: rows
    steps:
      - table_lookup: {column: t, %s}
outputs: {result: main}
"""


@pytest.fixture
def read(tmp_path):
    def read(table, options="file: t.csv"):
        (tmp_path / "t.csv").write_text(table)
        (tmp_path / "p.yaml").write_text(PIPELINE % options)
        return inline_tables(read_documents([tmp_path / "p.yaml"]))[0][0]

    return read


@pytest.mark.parametrize("run", ENGINES)
@pytest.mark.parametrize(
    ("options", "cells"),
    [
        ({}, {"a": "b", "b": "$1\\", "A": "A", " a": " a", "x": None, "": "", None: None}),
        ({"match": "word"}, {"a\xa0b,(a) ab": "b\xa0$1\\,(b) ab", "a x": "b ", "": ""}),
        ({"ignore_case": True}, {"A": "b", "äß": "c", "C": "C"}),
        (
            {"action": "categorize", "into": "t", "ignore_case": True},
            {"ÄẞΣ": None, "Äẞ": "c", "X": None, None: None},
        ),
        ({"action": "flag", "into": "t"}, {"x": True, "a b": False, None: None}),
        ({"action": "categorize", "match": "word", "into": "t"}, {"q b a": "$1\\", "q": None}),
    ],
)
def test_what_is_found(run, options, cells):
    step = {"column": "t", "table": {"a": "b", "b": "$1\\", "x": None, "Äß": "c"}, **options}
    answer = run(plan_of({"t": "text"}, [{"table_lookup": step}]), [{"t": cell} for cell in cells])
    assert [record["t"] for record in answer["records"]] == list(cells.values())


def test_a_file_is_the_same_as_its_entries(read):
    inline = read("", 'table: {"007": "1e5", NA: null}').digest()
    assert read("key,value\n007,1e5\nNA,\n").digest() == inline
    assert (
        read(
            "\ufeffNote;Name;Code\r\nx;1e5;007\r\n;;\r\n;;NA\r\n",
            "file: {path: t.csv, key: code, value: name}",
        ).digest()
        == inline
    )
    assert read("key,value\n007,1e6\nNA,\n").digest() != inline
    assert read("key\na\n", "action: flag, into: f, file: t.csv") == read(
        "", "action: flag, into: f, table: [a]"
    )


@pytest.mark.parametrize("run", ENGINES)
def test_a_large_table(read, run):
    plan = resolve(read("key,value\n" + "".join(f"k{each},v{each}\n" for each in range(50_000))))
    assert run(plan, [{"t": "k49999"}, {"t": "k50000"}])["records"] == [{"t": "v49999"}, {"t": "k50000"}]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("St,Street\nRd,Road\n", "file: t.csv", 'no column "key", "value".*name its columns'),
        ("key,value\na,1\na,2\n", "file: t.csv", 'row 2: "a" is there already'),
        ("key,value\n,1\n", "file: t.csv", "row 1: an entry has no key"),
        ("key,value\na,1\nb,2\nc,3,4\n", "file: t.csv", "line 4"),
        ("", "file: u.csv", 'no dataset "u.csv"'),
        ("", "file: ../t.csv", "is not inside"),
        ("", "file: t.csv, table: {a: b}", 'either "table" or "file"'),
    ],
)
def test_a_file_that_will_not_do(read, table, options, message):
    with pytest.raises(Invalid, match=f"p.yaml:8: .*{message}"):
        read(table, options)


def test_planning_reads_no_file(tmp_path):
    (tmp_path / "t.csv").write_text("key,value\na,b\n")
    with pytest.raises(Invalid, match="only the tidegate command reads a file"):
        plan_of({"t": "text"}, [{"table_lookup": {"column": "t", "file": str(tmp_path / "t.csv")}}])


def test_a_pipeline_with_a_large_table_is_read_back_as_it_is_exported(read):
    rows = "".join(f"k{each},{'long entry ' * 100}{each}\n" for each in range(1000))
    written = read("key,value\n" + rows).as_written()
    assert yaml_text.load(yaml_text.dump([written]), "")[0][0] == written


def test_tables_that_no_exported_file_could_hold_are_refused(read):
    twice = "file: t.csv}\n      - table_lookup: {column: t, file: t.csv"
    with pytest.raises(Invalid, match="more than 200,000 values, with its tables"):
        read("key,value\n" + "".join(f"k{each},v\n" for each in range(100_000)), twice)
