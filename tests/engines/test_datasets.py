"""Steps over a whole dataset: their results beside plain Python's, and the account of every row."""

import pickle
import random
from collections import Counter
from decimal import Context, Decimal
from functools import reduce

import polars as pl
import pyarrow as pa
import pytest

from tests.engines.dataset_suite import *  # noqa: F403
from tests.engines.dataset_suite import engines, places
from tests.engines.running import on_frames, plan_of, spelt
from tidegate.connections.base import Source
from tidegate.engines.checks import ChecksFailed
from tidegate.engines.frame.nodes import read_and_run, run_node
from tidegate.engines.frame.outcome import collect, execute
from tidegate.engines.frame.reading import read_input
from tidegate.engines.frame.sources import scan
from tidegate.schema.errors import BadData
from tidegate.steps.address_columns import addresses_among

MAX = 2**63 - 1


def scanned(columns):
    table = pa.table(columns)
    return scan(Source(table.schema, iter(table.to_batches(max_chunksize=700))))


def streamed(columns, steps, cells):
    plan = plan_of(columns, steps)
    return read_and_run(plan, "main", scanned(cells), {})[1]


@pytest.fixture(scope="module")
def many():
    choose, size = random.Random(1).choice, 6000
    cells = {
        "k": [choose([None, *range(300)]) for _ in range(size)],
        "t": [choose([None, "Z", "a", "Ä", "10", "9", "\uffff", "😀", "a "]) for _ in range(size)],
        "n": [choose([None, *range(-3, 4)]) for _ in range(size)],
        "place": list(range(size)),
    }
    rows = [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]

    def result(step):
        outcome = streamed({"k": "integer", "t": "text", "n": "integer", "place": "integer"}, [step], cells)
        return collect([outcome.rows])[0].drop("_row").to_dicts()

    return rows, result


def present(rows, name):
    return [row[name] for row in rows if row[name] is not None]


def by_key(rows, key):
    groups = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return list(groups.values())


def test_sort_is_stable(many):
    rows, result = many
    expected = sorted(
        rows, key=lambda row: (row["t"] is None, row["t"], row["n"] is not None, -(row["n"] or 0))
    )
    assert (
        result({"sort": {"by": ["t", {"column": "n", "descending": True, "nulls": "first"}, "T"]}})
        == expected
    )
    expected = sorted(rows, key=lambda row: (row["n"] is None, -(row["n"] or 0)))
    assert result({"sort": {"by": "n", "descending": True}}) == expected


def test_distinct_keeps_the_first(many):
    rows, result = many
    expected = [group[0] for group in by_key(rows, lambda row: (row["k"], row["t"]))]
    assert result({"distinct": {"columns": ["k", "t"]}}) == expected


def test_group_agrees_with_python(many):
    rows, result = many
    meanings = {
        "count(*)": len,
        "count(n)": lambda group: len(present(group, "n")),
        "count(distinct t)": lambda group: len(set(present(group, "t"))),
        "sum(n)": lambda group: sum(present(group, "n")),
        "min(t)": lambda group: min(present(group, "t")),
        "max(t)": lambda group: max(present(group, "t")),
        "max(n > 2)": lambda group: 3 in present(group, "n"),
        "first(t)": lambda group: group[0]["t"],
        "last(t)": lambda group: group[-1]["t"],
        "first_not_null(t)": lambda group: present(group, "t")[0],
        "last_not_null(t)": lambda group: present(group, "t")[-1],
        "most_common(t)": lambda group: Counter(present(group, "t")).most_common(1)[0][0],
    }
    groups = by_key(rows, lambda row: row["k"])
    for texts in (list(meanings), list(meanings)[:-1]):
        aggregates = {text: text for text in texts}
        expected = [{"k": each[0]["k"]} | {text: meanings[text](each) for text in texts} for each in groups]
        assert result({"group": {"by": "k", "aggregates": aggregates}}) == expected
        assert result({"group": {"aggregates": aggregates}}) == [
            {text: meanings[text](rows) for text in texts}
        ]


@pytest.mark.parametrize(
    ("rule", "rank"),
    [
        ("longest", lambda row: -len(row["t"].strip())),
        ("shortest", lambda row: len(row["t"].strip())),
        ({"newest": "n"}, lambda row: (row["n"] is None, -(row["n"] or 0))),
        ({"oldest": "n"}, lambda row: (row["n"] is None, row["n"])),
    ],
)
def test_consolidate_takes_the_first_of_the_best(many, rule, rank):
    rows, result = many
    groups = by_key(rows, lambda row: (row["place"],) if row["k"] is None else row["k"])
    best = [min((row for row in each if row["t"]), key=rank, default=each[0])["t"] for each in groups]
    merged = result({"consolidate": {"by": "k", "rules": {"t": rule}}})
    assert [(row["place"], row["t"]) for row in merged] == [
        (each[0]["place"], t) for each, t in zip(groups, best, strict=True)
    ]


def test_the_first_row_s_address_is_not_filled_in():
    records = [{"k": 1, "street": "9 New Rd", "unit": unit} for unit in (None, "Apt 4")]
    step = {"consolidate": {"by": "k", "default": "first"}}
    plan = plan_of({"k": "integer", "street": "text", "unit": "text"}, [step])
    assert on_frames(plan, records)["records"] == records[:1]


@pytest.mark.parametrize(
    ("names", "addresses"),
    [
        ("city address_line_2 address_line_1 email_address", ["address_line_1 city address_line_2"]),
        ("bill_addr ship_street bill_zip ship_zip zip", ["bill_addr bill_zip", "ship_street ship_zip"]),
        ("address address_city real_estate capacity", ["address address_city"]),
        ("ip_address state unit country", []),
    ],
)
def test_addresses_are_recognised_by_their_names(names, addresses):
    assert [" ".join(each) for each in addresses_among(names.split())] == addresses


HUGE = "9" * 36 + ".99"


@engines
@pytest.mark.parametrize("by", [{}, {"by": "k"}])
@pytest.mark.parametrize(
    ("type_", "aggregate", "cells", "gives"),
    [
        ("integer", "sum(x)", [MAX, MAX, -MAX], str(MAX)),
        ("integer", "sum(x)", [MAX, 1], "overflow"),
        ("integer", "avg(x)", [MAX, MAX, None], f"{MAX}.000000"),
        ("integer", "avg(x)", [-1, -1, 0], "-0.666667"),
        ("decimal(38,2)", "sum(x)", [HUGE] * 4 + [f"-{HUGE}"] * 5, f"-{HUGE}"),
        ("decimal(38,2)", "sum(x)", [HUGE, "0.01"], "overflow"),
        ("decimal(38,2)", "sum(x)", [f"-{HUGE}", "-0.01"], "overflow"),
        ("decimal(38,2)", "sum(x)", [HUGE] * 4, "overflow"),
        ("decimal(38,38)", "sum(x)", ["0.5", "0.25"], "0.75" + "0" * 36),
        ("float", "sum(x)", ["1e308", "1e308"], "overflow"),
        ("float", "avg(x)", ["1", "2", None], "1.5"),
        ("float", "sum(x)", [None], None),
    ],
)
def test_sums(run, by, type_, aggregate, cells, gives):
    plan = plan_of({"k": "text", "x": type_}, [{"group": {**by, "aggregates": {"y": aggregate}}}])
    records = [{"x": cell} for cell in cells]
    if gives == "overflow":
        with pytest.raises(BadData, match=r'^step "group#1" of "main": y: overflow$'):
            run(plan, records)
    else:
        assert spelt(run(plan, records)["records"][0]["y"]) == gives


def test_a_sum_of_wide_decimals_is_exact():
    draw, exact = random.Random(2), Context(prec=60)
    cells = [exact.scaleb(Decimal(draw.randrange(-(10**34), 10**34)), -4) for _ in range(3000)]
    steps = [{"group": {"aggregates": {"y": "sum(x)"}}}]
    outcome = streamed({"x": "decimal(38,4)"}, steps, {"x": list(map(spelt, cells))})
    assert collect([outcome.rows])[0]["y"].item() == reduce(exact.add, cells)


@pytest.mark.parametrize("at_once", [True, False])
def test_every_row_is_accounted_for(tmp_path, at_once):
    steps = [
        {"check": {"name": "before", "rule": "i <> 7"}},
        {"sort": {"by": "i", "descending": True}},
        {"check": {"name": "sorted", "rule": "i not in (3, 9)"}},
        {"union": {"with": "more"}},
        {"check": {"name": "united", "rule": "i not in (5, 5001)"}},
        {"distinct": {"columns": "i"}},
        {"derive": {"column": "k", "value": "i % 10"}},
        {"group": {"name": "totals", "by": "k", "aggregates": {"n": "count(1 % (i - 20))"}}},
        {"check": {"name": "grouped", "rule": "k <> 1"}},
        {"filter": {"where": "k <> 2"}},
    ]
    plan = plan_of({"i": "integer"}, steps, {"more": {"i": "integer"}})
    dataset = scanned({"i": ["x", *map(str, range(2, 3001))]})
    frames = {
        "more": collect([read_input(plan.inputs["more"], scanned({"i": [2, 5001, 5002]})).rows])[0].lazy()
    }
    if at_once:
        read, node = read_and_run(plan, "main", dataset, frames)
    else:
        read = read_input(plan.inputs["rows"], dataset)
        node = run_node(plan, "main", {**frames, "rows": read.rows})
    sinks = [
        frame.sink_parquet(tmp_path / name, lazy=True)
        for name, frame in [("a", node.rows), ("b", node.rejected)]
    ]
    first, counts = execute([read, node], sinks)
    assert (first.rows_in, first.rows_out, first.rows_rejected) == (3000, 2999, 1)
    assert (counts.rows_in, counts.rows_out, counts.rows_rejected, counts.rows_filtered) == (3002, 8, 7, 2987)
    assert [(each.step, each.evaluated, each.failed) for each in counts.checks] == [
        ("before", 2999, 1),
        ("sorted", 2998, 2),
        ("united", 2999, 2),
        ("grouped", 10, 1),
    ]
    assert pl.read_parquet(tmp_path / "a")["k"].to_list() == [0, 9, 8, 7, 6, 5, 4, 3]
    assert pl.read_parquet(tmp_path / "b").sort("_row").select("_step", "_row", "i", "k", "n").rows() == [
        ("grouped", None, None, "1", "299"),
        ("united", 2, "5001", None, None),
        ("sorted", 3, "3", None, None),
        ("united", 5, "5", None, None),
        ("before", 7, "7", None, None),
        ("sorted", 9, "9", None, None),
        ("totals", 20, "20", None, None),
    ]


def test_a_call_names_only_its_own_records():
    steps = [{"union": {"with": "more"}}, {"filter": {"where": "i <> 0"}}, {"check": {"rule": "i > 0"}}]
    plan = plan_of({"i": "integer"}, steps, {"more": {"i": "integer"}})
    answer = on_frames(plan, [{"i": 1}, {"i": -1}, {"i": 0}], more=[{"i": 0}, {"i": 2}, {"i": -2}])
    assert (answer["records"], *places(answer)) == ([{"i": 1}, {"i": 2}], [1, None], [2])


def test_a_record_that_one_branch_passes_is_not_filtered():
    nodes = {
        "low": {"from": "rows", "steps": [{"filter": {"where": "i < 2"}}]},
        "main": {"from": "rows", "steps": [{"filter": {"where": "i > 2"}}, {"union": {"with": "low"}}]},
    }
    plan = plan_of({"i": "integer"}, nodes=nodes, outputs={"result": "main"})
    answer = on_frames(plan, [{"i": 1}, {"i": 2}, {"i": 3}, {"i": "x"}])
    assert (answer["records"], *places(answer)) == ([{"i": 3}, {"i": 1}], [3], [1])
    assert answer["rejected"][0]["node"] == "rows"


def checked(rules, cells, before=(), after=(), **options):
    steps = [*before, {"check_dataset": {"rules": rules, **options}}, *after]
    try:
        checks = execute([streamed({"i": "integer"}, steps, {"i": pa.array(cells, pa.int64())})], [])[
            0
        ].checks
    except ChecksFailed as error:
        checks = pickle.loads(pickle.dumps(error)).checks
        assert "failed" in [each.status for each in checks]
    return [(each.status, each.evaluated, each.passed, each.failed, each.null) for each in checks]


def test_each_rule_is_counted_over_the_rows_that_reach_it():
    rules = [
        {"rows": {"min": 5, "max": 5}},
        {"rows": {"max": 4}},
        {"unique": "i"},
        {"unique": "i", "at_least": "75%"},
        {"nulls": "i", "at_most": "20%"},
        {"nulls": "i", "at_most": "19.999999999999%"},
        {"rule": "4 / i > 1", "at_least": "40%"},
        {"rule": "i < 9"},
    ]
    before = [{"filter": {"where": "i is distinct from 9"}}]
    assert checked(rules, [9, 1, 1, 4, 0, None, 9], before, [{"filter": {"where": "false"}}]) == [
        ("passed", 5, 5, 0, 0),
        ("failed", 5, 0, 5, 0),
        ("failed", 5, 3, 1, 1),
        ("passed", 5, 3, 1, 1),
        ("passed", 5, 4, 0, 1),
        ("failed", 5, 4, 0, 1),
        ("passed", 5, 2, 1, 2),
        ("failed", 5, 4, 0, 1),
    ]


def test_nothing_to_judge_never_passes():
    rules = [{"rule": "i > 0", "at_least": "0%"}, {"unique": "i"}, {"nulls": "i"}]
    assert checked(rules, []) == [("failed", 0, 0, 0, 0)] * 3
    assert checked(rules, [], allow_empty=True) == [("empty", 0, 0, 0, 0)] * 3
    assert checked([{"unique": "i"}], [None]) == [("failed", 1, 0, 0, 1)]


def test_checks_of_rows_are_counted_once_despite_a_join():
    steps = [
        {"check": {"name": "flagged", "rule": "i > 1", "on_fail": "flag"}},
        {"check": {"rule": "4 / i > 1"}},
        {"join": {"with": "more", "on": "i", "many": True}},
    ]
    plan = plan_of({"i": "integer"}, steps, {"more": {"i": "integer"}})
    more = read_input(plan.inputs["more"], scanned({"i": [1, 1, 1]})).rows
    outcomes = read_and_run(plan, "main", scanned({"i": [0, 1, 4, None]}), {"more": more})
    checks = execute(outcomes, [])[1].checks
    assert [(each.passed, each.failed, each.null) for each in checks] == [(1, 2, 1), (1, 1, 2)]


def test_rejected_rows_of_a_union_are_as_each_came_in():
    steps = [
        {"copy": {"column": "t", "into": "u"}},
        {"convert": {"column": "t", "to": "integer"}},
        {"union": {"with": "more", "allow_missing": True}},
        {"union": {"with": "more", "allow_missing": True}},
        {"check": {"rule": "t > 5"}},
    ]
    plan = plan_of({"t": "text"}, steps, {"more": {"t": "integer", "u": "text", "d": "date"}})
    more = read_input(plan.inputs["more"], scanned({"t": [2, 8], "u": ["a", "b"], "d": ["2024-01-01"] * 2}))
    frames = {"more": collect([more.rows])[0].lazy()}
    _, node = read_and_run(plan, "main", scanned({"t": ["01", "09", "x"]}), frames)
    rows, rejected, tally = collect([node.rows, node.rejected, node.tally])
    assert rows.select("t", "u", "_row").rows() == [(9, "09", 2), (8, "b", 2), (8, "b", 2)]
    assert rejected.select("t", "u", "d").rows() == [
        ("01", None, None),
        ("x", None, None),
        *[("2", "a", "2024-01-01")] * 2,
    ]
    counts = node.counts(tally)
    assert (counts.rows_in, counts.rows_added, counts.rows_out, counts.rows_rejected) == (7, 4, 3, 4)
