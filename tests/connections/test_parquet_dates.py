"""Dates that Parquet and Delta can hold, but nanoseconds or Tidegate's types cannot."""

import struct
from datetime import UTC, date, datetime

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.file_datasets import Datasets
from tidegate.connections.base import FAULT
from tidegate.connections.delta.connection import Delta
from tidegate.profiling.rows import TextRows
from tidegate.schema.errors import BadData
from tidegate.spec.dataset import Properties

INT96 = {"use_deprecated_int96_timestamps": True, "store_schema": False}
ENDS = [datetime(1, 1, 1), datetime(2024, 1, 2, 3, 4, 5, 6), datetime(9999, 12, 31), None]
FAR = pa.array([0, 1_700_000_000_000_000_000, None, 2**63 - 1], pa.timestamp("us"))
FAR_DAYS = pa.array([0, -800_000, None, 2**31 - 1], pa.date32())
LISTS = pa.ListArray.from_arrays([0, 1, 2, 3, 4], FAR)


@pytest.fixture
def files(tmp_path):
    return Datasets(tmp_path)


def test_int96_keeps_the_years_1_and_9999_also_through_an_append(files):
    rows = pa.table({"t": ENDS, "nested": [[{"t": each}] for each in ENDS]})
    pq.write_table(rows, files.root / "a.parquet", row_group_size=2, **INT96)
    assert files.read("a.parquet") == rows.to_pylist()
    files.write("a.parquet", rows, "append")
    assert files.read("a.parquet") == rows.to_pylist() * 2


def test_int96_keeps_its_nanoseconds_and_rejects_a_year_that_they_cannot_reach(files):
    path, ticks = files.root / "a.parquet", [1, 86_400 * 10**9, 2]
    rows = pa.table({"t": pa.array(ticks, pa.timestamp("ns"))})
    pq.write_table(rows, path, compression="none", row_group_size=1, **INT96)
    assert files.table("a.parquet")["t"].cast(pa.int64()).to_pylist() == ticks

    def midnight(day):
        return struct.pack("<qi", 0, day.toordinal() + 1_721_425)

    path.write_bytes(path.read_bytes().replace(midnight(date(1970, 1, 2)), midnight(date.max)))
    read = files.table("a.parquet")
    assert read["t"].cast(pa.int64()).to_pylist() == [1, None, 2]
    assert read[FAULT].is_valid().to_pylist() == [False, True, False]
    with pytest.raises(BadData, match="cannot be rewritten"):
        files.write("a.parquet", rows, "append")


@pytest.mark.parametrize("statistics", [True, False])
@pytest.mark.parametrize(
    "cells",
    [
        FAR,
        FAR_DAYS,
        LISTS,
        pa.StructArray.from_arrays([pa.array("abcd"), LISTS], ["name", "times"]),
        pa.MapArray.from_arrays([0, 1, 2, 3, 4], pa.array("abcd"), FAR),
    ],
    ids=lambda cells: str(cells.type),
)
def test_a_far_year_rejects_only_its_row(files, cells, statistics):
    pq.write_table(pa.table({"c": cells}), files.root / "a.parquet", write_statistics=statistics)
    rejected = {"c": None, "fault": '"c" holds a year outside 1 to 9999'}
    assert files.read("a.parquet") == [{"c": cells[0].as_py()}, rejected, {"c": cells[2].as_py()}, rejected]
    profiled = TextRows(files.connection, "a.parquet", Properties())
    assert (sum(frame.height for frame in profiled), profiled.unreadable) == (2, 2)


@pytest.mark.parametrize("kind", ["parquet", "delta"])
def test_a_declared_column_of_far_years_is_text(tmp_path, kind):
    rows = pa.table({"t": FAR[:3].cast(pa.timestamp("us", "UTC")), "d": FAR_DAYS[:3]})
    files = Datasets(tmp_path, Delta(f"delta://{tmp_path}/root") if kind == "delta" else None)
    if kind == "delta":
        as_delta_table(files.root / "a.delta", rows)
    else:
        pq.write_table(rows, files.root / "a.parquet")
    assert files.read(f"a.{kind}", ["t", "d"]) == [
        {"t": "1970-01-01T00:00:00Z", "d": "1970-01-01"},
        {"t": "+55840-11-08T22:13:20Z", "d": "-0221-09-04"},
        {"t": None, "d": None},
    ]


def as_delta_table(folder, rows, **options):
    """The table's one file is written by Arrow, with these options."""
    folder.mkdir()
    pq.write_table(rows, folder / "rows.parquet", **options)
    table = deltalake.DeltaTable.create(folder, rows.schema)
    size = (folder / "rows.parquet").stat().st_size
    added = deltalake.transaction.AddAction("rows.parquet", size, {}, 0, True, "{}")
    table.create_write_transaction([added], "append", rows.schema)


def test_a_delta_table_s_int96_keeps_the_year_9999(tmp_path):
    files = Datasets(tmp_path, Delta(f"delta://{tmp_path}/root"))
    rows = pa.table({"t": [datetime(9999, 12, 31, tzinfo=UTC)]})
    as_delta_table(files.root / "t", rows, **INT96)
    assert files.read("t") == rows.to_pylist()
