"""The Polars engine as a runner drives it: from a connection's source to sinks, in one pass."""

import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pytest

from tests.engines.running import plan_of
from tidegate.connections.base import FAULT, Source
from tidegate.engines.checks import CheckResult
from tidegate.engines.frame.memory import result_of
from tidegate.engines.frame.nodes import read_and_run, run_node
from tidegate.engines.frame.outcome import Counts, execute
from tidegate.engines.frame.reading import read_input
from tidegate.engines.frame.sources import scan
from tidegate.schema.errors import BadData, Failed


def scanned(columns):
    table = pa.table(columns)
    return scan(Source(table.schema, iter(table.to_batches(max_chunksize=1000))))


def read(declared, columns, **options):
    return result_of(read_input(plan_of(declared, []).inputs["rows"], scanned(columns), **options))


@pytest.mark.parametrize("at_once", [True, False])
def test_reading_and_a_node_sink_in_one_pass(tmp_path, at_once):
    steps = [
        {"trim": {"columns": "*"}},
        {"check": {"name": "small", "rule": "id < 4000"}},
        {"join": {"with": "tags", "on": "id", "many": True}},
        {"filter": {"where": "id % 2 = 0"}},
    ]
    plan = plan_of({"id": "integer", "*": "text"}, steps, {"tags": {"id": "integer", "tag": "text"}})
    ids = ["x", *map(str, range(1, 5000))]
    dataset = scanned({"^.*$": range(5000), " ID ": ids, "*": [" a "] * 5000})
    tags = read_input(plan.inputs["tags"], scanned({"id": [2, 2], "tag": ["b", "a"], "extra": [1, 2]}))
    if at_once:
        rows, node = read_and_run(plan, "main", dataset, {"tags": tags.rows})
    else:
        rows = read_input(plan.inputs["rows"], dataset)
        node = run_node(plan, "main", {"rows": rows.rows, "tags": tags.rows})
    frames = {"rows": node.rows, "rejected": node.rejected, "read": rows.rows, "unread": rows.rejected}
    sinks = [frame.sink_parquet(tmp_path / name, lazy=True) for name, frame in frames.items()]
    small = CheckResult("small", "id < 4000", "counted", None, 4999, 3999, 1000, 0)
    assert execute([rows, tags, node], sinks) == [
        Counts(5000, 4999, 1, 0, {"read": 1}),
        Counts(2, 2, 0, 0, {}),
        Counts(4999, 2000, 1000, 2000, {"small": 1000}, [small]),
    ]
    written = {name: pl.read_parquet(tmp_path / name) for name in frames}
    assert written["rows"].columns == ["^.*$", "id", "*", "tag", "_row"]
    assert written["rows"].rows()[:3] == [(2, 2, "a", "b", 3), (2, 2, "a", "a", 3), (4, 4, "a", None, 5)]
    assert written["rows"]["_row"].is_sorted()
    assert written["rejected"].columns == ["_node", "_step", "_row", "_reason", "^.*$", "id", "*"]
    assert written["rejected"].row(0) == ("main", "small", 4001, "id < 4000: false", "4000", "4000", " a ")
    assert written["read"].rows() == [(id_, id_, " a ", id_ + 1) for id_ in range(1, 5000)]
    assert written["unread"].rows() == [("main", "read", 1, "id: not a valid integer", "0", "x", " a ")]


def test_a_node_runs_from_a_checkpoint(tmp_path):
    plan = plan_of({"*": "integer"}, [{"check": {"rule": '"*" > 1'}}])
    rows = read_input(plan.inputs["rows"], scanned({"*": ["x", "1", "2"], "^a$": ["a", "b", "c"]}))
    execute([rows], [rows.rows.sink_parquet(tmp_path / "rows", lazy=True)])
    result = result_of(run_node(plan, "main", {"rows": pl.scan_parquet(tmp_path / "rows")}))
    assert (result.rows.rows(), [row["_row"] for row in result.rejected]) == ([(2, "c", 3)], [2])


def test_a_source_without_rows():
    plan = plan_of({"a": "date"}, [{"filter": {"where": "year(a) > 1"}}])
    rows = read_input(plan.inputs["rows"], scanned({"a": pa.array([], pa.string())}))
    assert execute([run_node(plan, "main", {"rows": rows.rows})], []) == [Counts(0, 0, 0, 0, {})]


def test_an_error_of_the_source_comes_out_as_it_is():
    def batches():
        yield pa.record_batch({"a": ["1"]})
        raise Failed("the disk went away")

    frame = scan(Source(pa.schema({"a": pa.string()}), batches()))
    with pytest.raises(Failed, match=r"^the disk went away$"):
        execute([read_input(plan_of({"a": "text"}, []).inputs["rows"], frame)], [])


def test_faults_are_rejected_and_old_reasons_dropped():
    columns = {
        "_run": ["r", "r"],
        "_node": ["main", "main"],
        "_Row": ["9", "9"],
        "_reason": ["old", "old"],
        "a": ["1", "x"],
        FAULT: [None, "line 3: too few cells"],
    }
    result = read({"columns": {"a": "integer"}, "extra": "refuse", "on_error": "clear"}, columns)
    assert result.rows.to_dicts() == [{"a": 1, "_row": 1}]
    assert result.rejected == [
        {"_node": "main", "_step": "read", "_row": 2, "_reason": "line 3: too few cells", "a": "x"}
    ]


def test_a_decimal_comma():
    cells = ["1,5", "1.500", "2"]
    result = read({"d": "decimal(8,3)", "t": "text"}, {"d": cells, "t": cells}, decimal=",")
    assert result.rows.rows() == [(Decimal("1.5"), "1,5", 1), (2, "2", 3)]
    assert result.rejected[0]["d"] == "1.500"


@pytest.mark.parametrize(
    ("declared", "columns", "message"),
    [
        ({"email": "text"}, {"emial": ["a"]}, 'no column "email"; did you mean "emial"'),
        ({"a": "text"}, {"a": ["a"], "A ": ["a"]}, 'two columns named "A "'),
        ({"columns": {"a": "text"}, "extra": "refuse"}, {"a": ["a"], "b": ["a"]}, 'undeclared column "b"'),
        (
            {"a": "text"},
            {"a": pa.array([(1, 1, 1)], pa.month_day_nano_interval())},
            'column "a" has the type',
        ),
    ],
)
def test_columns_that_do_not_fit(declared, columns, message):
    with pytest.raises(BadData, match=message):
        read(declared, columns)


def test_an_extra_may_not_collide_with_a_made_column():
    plan = plan_of({"a": "text"}, [{"derive": {"column": "b", "value": "a"}}])
    rows = read_input(plan.inputs["rows"], scanned({"a": ["1"], "B": ["2"]}))
    with pytest.raises(BadData, match='undeclared column "B"'):
        run_node(plan, "main", {"rows": rows.rows})


BAD = object()
ID = uuid.UUID(int=1)

# An Arrow type and a cell of it, a declared type and what that makes of the cell, and the cell as text.
ARRIVALS = [
    (pa.int8(), 1, "boolean", True, "1"),
    (pa.int64(), 7, "text", "7", "7"),
    (pa.uint64(), 2**64 - 1, "integer", BAD, str(2**64 - 1)),
    (pa.bool_(), True, "integer", BAD, "true"),
    (pa.float32(), 0.1, "float", 0.1, "0.1"),
    (pa.float64(), 2.0, "integer", 2, "2.0"),
    (pa.float64(), 0.125, "decimal(5,2)", BAD, "0.125"),
    (pa.float64(), float("inf"), "float", BAD, "inf"),
    (pa.decimal128(6, 3), Decimal("1.250"), "decimal(5,2)", Decimal("1.25"), "1.250"),
    (pa.decimal256(50, 2), Decimal("1.25"), "float", 1.25, "1.25"),
    (pa.date32(), date(2024, 1, 2), "timestamp", datetime(2024, 1, 2), "2024-01-02"),
    (pa.date32(), 3_000_000, "date", BAD, "+10183-09-21"),
    (pa.date64(), date(2024, 1, 2), "text", "2024-01-02", "2024-01-02"),
    (pa.timestamp("ns"), 1, "timestamp", BAD, "1970-01-01 00:00:00.000000001"),
    (pa.timestamp("ns"), -1000, "text", "1969-12-31T23:59:59.999999", "1969-12-31T23:59:59.999999"),
    (pa.timestamp("s"), 0, "timestamptz", BAD, "1970-01-01T00:00:00"),
    (
        pa.timestamp("s", "Asia/Tokyo"),
        0,
        "timestamptz",
        datetime(1970, 1, 1, tzinfo=UTC),
        "1970-01-01T00:00:00Z",
    ),
    (pa.time32("s"), time(1, 2), "text", "01:02:00", "01:02:00"),
    (pa.duration("s"), timedelta(seconds=1), "text", BAD, "0:00:01"),
    (pa.dictionary(pa.int8(), pa.string()), "5", "integer", 5, "5"),
    (pa.null(), None, "date", None, None),
    (pa.uuid(), ID.bytes, "text", str(ID), str(ID)),
    (pa.json_(), "{}", "text", "{}", "{}"),
    (pa.binary(), b"\xff", "text", BAD, "ff"),
    (pa.list_(pa.date32()), [date(2024, 1, 2)], "text", BAD, '["2024-01-02"]'),
    (pa.struct({"a": pa.int8()}), {"a": 1}, "text", BAD, '{"a": 1}'),
]


@pytest.mark.parametrize(
    ("arrow", "cell", "declared", "value", "text"),
    ARRIVALS,
    ids=[f"{each[0]} as {each[2]}" for each in ARRIVALS],
)
def test_any_arrow_type_may_arrive(arrow, cell, declared, value, text):
    cells = pa.array([cell, None], arrow)
    result = read({"a": declared}, {"a": cells})
    assert result.rows["a"].to_list() == ([None] if value is BAD else [value, None])
    assert len(result.rejected) == (value is BAD)

    as_extra = read({"i": "integer"}, {"extra": pa.concat_arrays([cells, cells]), "i": ["1", "1", "x", "x"]})
    assert as_extra.rows["extra"].equals(scanned({"a": cells}).collect()["a"], check_dtypes=True)
    assert [row["extra"] for row in as_extra.rejected] == [text, None]
