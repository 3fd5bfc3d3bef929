"""Steps over a whole dataset give the same results when they spill to the disk."""

import json
import os
import random
import re
import resource
import subprocess
import sys
from datetime import date
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pytest

from tests.engines.running import plan_of
from tidegate.connections.base import Source
from tidegate.engines.frame.checkpoints import row_bytes
from tidegate.engines.frame.nodes import read_and_run
from tidegate.engines.frame.outcome import collect
from tidegate.engines.frame.sources import scan
from tidegate.engines.frame.spilling import BUDGET, expect_rows_of, is_too_large_to_hold, spilling
from tidegate.schema.errors import BadData, Invalid

ROWS = 4000
COLUMNS = {
    "k": "integer",
    "t": "text",
    "f": "float",
    "d": "decimal(38,2)",
    "day": "date",
    "n": "integer",
    "street": "text",
    "zip": "text",
}
OTHER = {"k": "integer", "once": "integer", "label": "text"}
FUNCTIONS = ["first", "last", "first_not_null", "last_not_null", "most_common", "min", "max"]
AGGREGATES = {f"{name}_{column}": f"{name}({column})" for name in FUNCTIONS for column in "td"}
AGGREGATES |= {"kinds": "count(distinct f)", "total": "sum(d)", "mean": "avg(n)", "ratio": "sum(6 / n)"}
AGGREGATES |= {"inexact": "sum(f)"}
RULES = {"t": "longest", "f": "most_common", "d": {"oldest": "f"}, "n": "sum", "street": {"newest": "day"}}
LOOKUP = {"with": "other", "columns": ["label"]}
PIPELINES = {
    "sort": [{"sort": {"by": ["t", {"column": "f", "descending": True, "nulls": "first"}]}}],
    "distinct": [{"distinct": {"columns": ["t", "f", "day"]}}],
    "distinct rows": [
        {"drop_columns": {"columns": ["k", "d", "n", "street", "zip", "day"]}},
        {"distinct": {}},
    ],
    "unique": [{"check_dataset": {"rules": [{"unique": ["k", "t"]}, {"unique": ["n"]}], "on_fail": "warn"}}],
    "group": [{"group": {"by": ["k"], "aggregates": AGGREGATES}}],
    "one group": [{"group": {"aggregates": AGGREGATES}}],
    "consolidate": [{"consolidate": {"by": "k", "rules": RULES}}],
    "join": [{"join": {**LOOKUP, "on": {"k": "once"}, "how": "inner"}}],
    "join many": [{"join": {**LOOKUP, "on": ["k"], "many": True}}],
    "anti join": [{"join": {"with": "other", "on": ["k"], "how": "anti"}}],
    "several": [
        {"join": {**LOOKUP, "on": {"k": "once"}}},
        {"sort": {"by": "day"}},
        {"check": {"rule": "k <> 7"}},
        {"distinct": {"columns": ["k", "t"]}},
        {"consolidate": {"by": "k"}},
    ],
}


@pytest.fixture(scope="module")
def people():
    choose = random.Random(23).choice
    choices = {
        "k": [None, *range(900)],
        "t": [None, "", " ", "Z", "a", "Ä", "😀", "a text that is too long to be stored in its view"],
        "f": [None, 0.0, -0.0, 0.1, -2.0, 1e16, -1e16],
        "d": [None, Decimal("0.01"), Decimal("-7.50"), Decimal(10**30)],
        "day": [None, date(1960, 1, 1), date(2024, 2, 29), date(2025, 1, 1)],
        "n": [None, "x", "0", *map(str, range(-3, 40))],
        "street": [None, "9 New Rd", "9 NEW RD.", "2 Old St"],
        "zip": [None, "01970", "02139"],
        "^odd.*$": [None, 0.0, -0.0, float("nan")],
        "list": [None, [], [{"a": "an item that is too long to be stored in its view"}, None]],
        "bytes": [None, b"\xff"],
        "json": [None, "[1]"],
    }
    cells = {name: pa.array([choose(each) for _ in range(ROWS)]) for name, each in choices.items()}
    return pa.table(cells | {"json": cells["json"].cast(pa.json_())})


@pytest.fixture(scope="module")
def others():
    numbers = pl.int_range(ROWS * 2, eager=True).shuffle(1)
    cells = {"k": numbers % 5000 * 2, "once": numbers * 2, "label": numbers.cast(pl.String), "_row": numbers}
    return {"other": pl.LazyFrame(cells)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """There is one for all tests, since a process keeps the folder of its first spill."""
    return tmp_path_factory.mktemp("spill")


def results(plan, people, others):
    rows = scan(Source(people.schema, iter(people.to_batches(max_chunksize=500))))
    read, node = read_and_run(plan, "main", rows, others)
    warned = [] if node.warned is None else [node.warned]
    tally, *frames = collect([node.tally, node.rows, read.rejected, node.rejected, node.filtered, *warned])
    return node.counts(tally), *(list(map(repr, each.rows())) for each in frames), frames[0].schema


def planned(steps):
    check = {"check": {"rule": "k is null or k <> 3", "on_fail": "warn"}}
    return plan_of(COLUMNS, [check, *steps], {"other": OTHER} if "join" in steps[0] else {})


@pytest.mark.parametrize("name", PIPELINES)
def test_spilling_changes_no_result(name, people, others, folder, monkeypatch):
    plan = planned(PIPELINES[name])
    expected = results(plan, people, others)
    monkeypatch.setenv(BUDGET, "1")
    with spilling(plan.nodes.values(), others, folder):
        assert is_too_large_to_hold(others["other"])
        assert results(plan, people, others) == expected
        expect_rows_of(100_000)
        assert results(plan, people, others) == expected
    assert expected[1]
    assert (folder / str(os.getpid())).stat().st_mode & 0o777 == 0o700


@pytest.fixture
def graph(name, people, others, folder, monkeypatch):
    """What Polars would run for this pipeline while it spills."""
    plan = planned(PIPELINES[name])
    monkeypatch.setenv(BUDGET, "1")
    with spilling(plan.nodes.values(), others, folder):
        rows = read_and_run(plan, "main", pl.LazyFrame(people), others)[1].rows
        return rows.show_graph(raw_output=True, engine="streaming", plan_stage="physical")


@pytest.mark.parametrize("name", ["distinct", "group", "consolidate", "join"])
def test_a_step_uses_nothing_that_polars_cannot_spill(graph):
    assert re.search("window|group-by|equi-join", graph)
    assert not re.search(r"in-memory-(map|join)|is-first-distinct|scalar-window|\.(first|last)", graph)


@pytest.mark.parametrize("name", ["group", "consolidate"])
def test_a_group_spills_its_key_once(graph):
    groups = [line for line in graph.splitlines() if 'label="group-by' in line]
    assert groups and not any("len()" in each for each in groups)


def test_a_spilled_sum_of_integers_may_pass_64_bits_on_its_way(others, folder, monkeypatch):
    plan = plan_of({"k": "text", "n": "integer"}, [{"group": {"by": ["k"], "aggregates": {"n": "sum(n)"}}}])
    rows = pa.table({"k": list(map(str, range(20_000))) * 5, "n": [2**62] * 60_000 + [-(2**62)] * 40_000})
    monkeypatch.setenv(BUDGET, "1")
    with spilling(plan.nodes.values(), others, folder):
        assert results(plan, rows, others)[1] == [repr((str(k), 2**62, None)) for k in range(20_000)]


def test_a_repeated_key_in_a_large_lookup_fails_at_the_same_row(people, others, folder, monkeypatch):
    plan = planned([{"join": {**LOOKUP, "on": ["k"]}}])
    # Only even keys are repeated there. One row has such a key, since threads may meet several in any order.
    keys = [2 if index == 300 else 1 for index in range(len(people))]
    people = people.set_column(0, "k", pa.array(keys)).set_column(5, "n", pa.array(["1"] * len(people)))
    with pytest.raises(BadData) as expected:
        results(plan, people, others)
    monkeypatch.setenv(BUDGET, "1")
    with spilling(plan.nodes.values(), others, folder), pytest.raises(BadData) as found:
        results(plan, people, others)
    assert str(found.value) == str(expected.value) and "row 301" in str(found.value)


def test_long_rows_leave_a_sort_in_batches_of_some_megabytes(folder, tmp_path):
    texts = [str(n).ljust(20_000 if n >= 3000 else 1) for n in range(4000)]
    pl.DataFrame({"t": texts}).write_parquet(file := tmp_path / "rows.parquet", row_group_size=1000)

    def largest_batch():
        sizes = []
        collect(
            [pl.scan_parquet(file).sort("t").sink_batches(lambda rows: sizes.append(len(rows)), lazy=True)]
        )
        return max(sizes)

    usual = largest_batch()
    with spilling(planned(PIPELINES["sort"]).nodes.values(), {}, folder):
        expect_rows_of(row_bytes(file))
        expect_rows_of(1)
        assert largest_batch() * 20_000 < 9 << 20
    assert largest_batch() == usual > 1000


def test_a_budget_must_be_a_number(folder, monkeypatch):
    monkeypatch.setenv(BUDGET, "2GB")
    with pytest.raises(Invalid, match="whole number of megabytes"), spilling([], {}, folder):
        pass


def test_the_budget_does_not_make_rows_spill_outside_a_run(tmp_path):
    pipeline = {"inputs": {"rows": {"columns": {"t": "text"}}}, "steps": [{"sort": {"by": "t"}}]}
    (tmp_path / "p.yaml").write_text(json.dumps({"kind": "pipeline", "name": "p", **pipeline}))
    program = """
import os, polars, tidegate
tidegate.load("p.yaml").run(polars.DataFrame({"t": ["b", "a"] * 200_000}))
assert not os.path.exists("elsewhere")
"""
    settings = {BUDGET: "1", "POLARS_OOC_SPILL_DIR": str(tmp_path / "elsewhere")}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=os.environ | settings, check=True)


def test_a_run_whose_spill_finds_no_room_says_so_and_leaves_nothing(tmp_path):
    """The source and the result are far below the limit on a file's size, so only a spill can pass it.
    There are many rows, since Polars may get past a few failed spills by keeping their rows in memory."""
    pipeline = {"inputs": {"rows": {"columns": {"t": "text"}}}, "steps": [{"sort": {"by": "t"}}]}
    (tmp_path / "p.yaml").write_text(json.dumps({"kind": "pipeline", "name": "p", **pipeline}))
    pl.DataFrame({"t": ["b", "a"] * 1_500_000}).write_parquet(tmp_path / "in.parquet")
    (scratch := tmp_path / "scratch").mkdir()
    run = subprocess.run(
        [
            sys.executable,
            "-m",
            "tidegate_cli",
            "run-local",
            "p.yaml",
            "-i",
            "in.parquet",
            "-o",
            "out.parquet",
        ],
        cwd=tmp_path,
        env={**os.environ, BUDGET: "1", "TMPDIR": str(scratch)},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000)),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert run.returncode and "is full" in run.stdout + run.stderr, run.stderr
    assert not (tmp_path / "out.parquet").exists() and not list(scratch.iterdir())
