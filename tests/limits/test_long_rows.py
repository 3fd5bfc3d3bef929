"""A run over a small file that swells to more than the run may hold."""

import random
import subprocess
import sys

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.cluster import TIDEGATE
from tidegate.connections.files.formats.parquet.batches import Parquet

PIPELINE = """
kind: pipeline
name: long
inputs: {rows: {columns: {id: integer, text: text}}}
nodes:
  first: {from: rows, steps: [check: {name: most, rule: "id % 1000 <> 999"}]}
  second: {from: first, steps: [derive: {column: text, value: "text || '!'"}]}
outputs: {result: second}
"""
PEAK = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr);"
PEAK += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)"


@pytest.mark.skipif(sys.platform != "linux", reason="it reads peak memory in Linux's unit")
def test_long_rows_after_short_ones_pass_two_nodes_in_less_memory_than_they_fill(tmp_path):
    short, long, size = 70_000, 5000, 1 << 18
    text = pa.DictionaryArray.from_arrays([0] * short + [1] * long, ["a", "a" * size])
    table = pa.table({"id": range(short + long), "text": text})
    pq.write_table(table, tmp_path / "in.parquet", store_schema=False)
    (tmp_path / "long.yaml").write_text(PIPELINE)
    run = [
        *TIDEGATE,
        "run-local",
        "long.yaml",
        "-i",
        "in.parquet",
        "-o",
        "out.parquet",
        "--rejected",
        "no.parquet",
    ]
    done = subprocess.run([sys.executable, "-c", PEAK, *run], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) < 1000 < long * size >> 20

    def sizes(name):
        rows = pl.scan_parquet(tmp_path / name).select(pl.col("id").cast(int), pl.col("text").str.len_bytes())
        return rows.collect(engine="streaming").rows()

    given = list(enumerate([1] * short + [size] * long))
    assert sizes("out.parquet") == [(id_, length + 1) for id_, length in given if id_ % 1000 != 999]
    assert sizes("no.parquet") == [(id_, length) for id_, length in given if id_ % 1000 == 999]


def test_a_large_value_that_does_not_swell_is_read_and_leaves_its_neighbours_in_large_batches(tmp_path):
    table = pa.table({"blob": [random.Random(0).randbytes(17 << 20), *[b"a"] * 1000]})
    pq.write_table(table, tmp_path / "blobs.parquet")
    batches = list(Parquet(tmp_path / "blobs.parquet", "blobs").batches(["blob"]))
    assert pa.Table.from_batches(batches) == table and [*map(len, batches)] == [1, 1000]
