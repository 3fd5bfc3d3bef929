import gzip
import json
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.file_datasets import Datasets
from tidegate.connections.files.formats.cell_text import format_column
from tidegate.connections.files.formats.json import records as json_records
from tidegate.schema.cells import reader, to_text
from tidegate.schema.errors import BadData
from tidegate.schema.types import parse_type
from tidegate.spec.dataset import Properties

NAMES = ["a.csv", "a.tsv", "a.csv.gz", "a.jsonl", "a.jsonl.gz", "a.json", "a.JSON.GZ", "a.parquet", "a.xlsx"]
TYPED = {
    "text": ["007", "", "=1+1"],
    "integer": [9007199254740993, -1, None],
    "float": [0.1 + 0.2, 1e-7, 1e22],
    "decimal(30,2)": [Decimal("0.10"), Decimal("12345678901234567890.12"), None],
    "boolean": [True, False, None],
    "date": [date(2024, 2, 29), date(1, 1, 1), date(9999, 12, 31)],
    "timestamp": [
        datetime(2024, 1, 2),
        datetime(2024, 1, 2, 3, 4, 5, 6),
        datetime(2024, 1, 2, 3, 4, 5, 6000),
    ],
    "timestamptz": [datetime(2024, 1, 2, 3, tzinfo=UTC), None, None],
}


@pytest.fixture
def files(tmp_path):
    return Datasets(tmp_path)


@pytest.mark.parametrize("name", NAMES)
def test_every_type_comes_back_exact_in_every_mode(files, name):
    def read():
        table = files.table(name, {type_: type_ for type_ in TYPED})
        return {type_: [*map(reader(parse_type(type_)), table[type_].to_pylist())] for type_ in TYPED}

    files.write(name, TYPED)
    files.write(name, dict(reversed(TYPED.items())), "append")
    assert read() == {type_: values * 2 for type_, values in TYPED.items()}
    files.write(name, TYPED, "truncate")
    assert read() == TYPED
    assert files.connection.has_rows(name, Properties())
    with pytest.raises(BadData, match='the target lacks "other"'):
        files.write(name, {**TYPED, "other": [1, 2, 3]}, "append")
    files.write(name, pa.table(TYPED).slice(0, 0), "truncate")
    assert not files.connection.has_rows(name, Properties())
    files.write(name, TYPED, "append")
    assert read() == TYPED


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl", "a.json", "a.xlsx"])
@pytest.mark.parametrize("width", [1, 2])
@settings(max_examples=40)
@given(st.lists(st.none() | st.text(',;|\t" \r\n\0\ufeff\\<&é😀') | st.just("_x0041_"), max_size=5))
def test_any_text_and_null_come_back(tmp_path_factory, name, width, cells):
    files = Datasets(tmp_path_factory.mktemp("text"))
    columns = dict(
        [("^a,b.*$", pa.array(cells, pa.string())), ("n", pa.array(["1"] * len(cells), pa.string()))][:width]
    )
    files.write(name, columns)
    assert files.read(name, list(columns)) == pa.table(columns).to_pylist()


@given(
    st.lists(st.floats() | st.floats(-1e16, 1e16), min_size=1)
    | st.lists(st.datetimes(), min_size=1)
    | st.lists(st.datetimes(timezones=st.just(UTC)), min_size=1)
    | st.lists(st.dates(), min_size=1)
    | st.lists(st.times(), min_size=1)
    | st.lists(st.decimals(-10, 10, places=12), min_size=1)
)
def test_columns_are_spelt_like_single_values(values):
    column = pa.array([*values, None])
    assert format_column(column).to_list() == [*map(to_text, column.to_pylist()[:-1]), None]


def test_foreign_types_are_spelt_or_refused_by_name(files):
    files.write("a.jsonl", {"l": [[{"d": Decimal("0.10"), "t": time(1)}]]})
    assert (files.root / "a.jsonl").read_text() == '{"l":[{"d":0.10,"t":"01:00:00"}]}\n'
    with pytest.raises(BadData, match=r'cannot hold "b" \(binary\)'):
        files.write("a.csv", {"b": [b"x"]})
    with pytest.raises(BadData, match="NaN"):
        files.write("a.json", {"f": [float("nan")]})


@pytest.mark.parametrize("name", ["a.csv.gz", "a.parquet", "a.xlsx", "a.json"])
def test_a_file_cut_short_is_an_error_and_is_guarded(files, name):
    files.write(name, {"a": ["secret"] * 100})
    with pytest.raises(BadData, match=name) as caught:
        files.parse((files.root / name).read_bytes()[:-9], name=name)
    assert "secret" not in str(caught.value)
    assert files.connection.has_rows(name, Properties())


def test_json_numbers_keep_their_digits(files):
    rows = files.parse('[{"a": 1.10}, {"A": 1e5}, {"a": -0}, {"a": {"b": [1.0]}}, {}]', "a", "a.json")
    assert [row["a"] for row in rows] == ["1.10", "1e5", "-0", '{"b":[1.0]}', None]


def test_undeclared_json_values_pass_through_as_they_came(files):
    content = '{"i":9007199254740993,"d":0.10,"f":1.5,"b":true,"s":"7"}\n'
    content += '{"i":1,"d":2.00,"f":2.25,"b":null,"s":""}\n'
    files.parse(content, name="a.jsonl")
    files.write("b.jsonl", files.table("a.jsonl").select(list("idfbs")))
    assert (files.root / "b.jsonl").read_text() == content


def test_bad_json_lines_keep_their_places(files):
    content = '\ufeff{"a":"1"}\r\n\n{"a":\n[1]\n{"a":"1","A":"2"}\n{"a":"\\ud800"}\n{"a":"2","late":"x"}'
    rows = files.parse(content, "a", "a.jsonl")
    assert [row.get("fault", "")[:6] for row in rows] == ["", "line 3", "line 4", "line 5", "line 6", ""]
    assert (rows[1]["a"], rows[-1]) == ('{"a":', {"a": "2", "late": "x"})


def test_records_wrapped_in_an_object_are_read_but_not_overwritten(files):
    assert files.parse('{"count": 1, "records": [{"a": "x"}]}', "a", "a.json") == [{"a": "x"}]
    with pytest.raises(BadData, match="not a plain list"):
        files.write("a.json", {"a": ["y"]}, "truncate")


def test_a_json_document_has_a_limit_once_unpacked(files, monkeypatch):
    monkeypatch.setattr(json_records, "LARGEST_DOCUMENT", 1000)
    with pytest.raises(BadData, match="JSON Lines"):
        files.parse(gzip.compress(json.dumps([{"a": 1}] * 1000).encode()), name="a.json.gz")
    with pytest.raises(BadData, match="JSON Lines"):
        files.write("b.json", {"a": [1] * 1000})


def test_a_parquet_drop_is_a_copy(files, monkeypatch):
    monkeypatch.setattr("tidegate.connections.files.formats.base._WINDOW", 1 << 16)
    write = files.staged({"a": range(30_000)})
    files.connection.write("a.parquet", write)
    assert (files.root / "a.parquet").read_bytes() == write.rows.read_bytes()


def test_a_parquet_target_keeps_its_schema(files):
    schema = pa.schema([pa.field("A", pa.decimal128(9, 3), nullable=False)], {"owner": "sales"})
    pq.write_table(pa.table([[Decimal(1)]], schema=schema), files.root / "a.parquet", compression="gzip")
    files.write("a.parquet", {"a": [Decimal("0.5")]}, "truncate", description="Totals")
    file = pq.ParquetFile(files.root / "a.parquet")
    assert file.schema_arrow == schema
    assert file.schema_arrow.metadata == {b"owner": b"sales", b"description": b"Totals"}
    assert file.metadata.row_group(0).column(0).compression == "GZIP"
    for column, message in [(["007"], "is text in the output"), ([Decimal(1), None], "has nulls")]:
        with pytest.raises(BadData, match=message):
            files.write("a.parquet", {"a": column}, "append")
