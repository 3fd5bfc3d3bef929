"""Tests of steps over a whole dataset. `test_datasets.py` runs them on Polars, and each warehouse in SQL."""

import pytest

from tests.engines.running import as_batch, on_frames, plan_of, spelt
from tidegate.engines.checks import ChecksFailed

engines = pytest.mark.parametrize("run", [on_frames, as_batch])


@engines
def test_blanks_are_no_key_and_the_last_choice(run):
    records = [
        {"k": k, "t": t}
        for k, t in [(" ", "a"), (" ", "b"), ("1", ""), ("1", ""), ("1", "c"), ("2", None), ("2", "")]
    ]
    answer = run(
        plan_of({"k": "text", "t": "text"}, [{"consolidate": {"by": "k", "default": "most_common"}}]), records
    )
    assert ([row["t"] for row in answer["records"]], answer["filtered"]) == (["a", "b", "c", ""], [3, 4, 6])


@engines
def test_columns_that_go_together_come_from_the_row_that_the_rule_chooses(run):
    rows = [
        (" ", "u0", 9),
        ("bb", None, 2),
        ("a", "u2", 1),
        ("ccc", "u3", 5),
        ("a", "", 3),
        (None, "u5", None),
    ]
    records = [{"k": 1, "s": s, "u": u, "n": n} for s, u, n in rows]
    records += [{"k": 2, "s": None, "u": u, "n": 1} for u in (None, "only")] + [{"k": 3, "s": " ", "u": ""}]
    plain = {"first": 0, "last": 5, "first_not_null": 1, "last_not_null": 4, "most_common": 2, "longest": 3}
    for rule, place in [*plain.items(), ("min", 2), ("max", 3), ({"newest": "n"}, 3), ({"oldest": "n"}, 2)]:
        step = {"consolidate": {"by": "k", "together": [["u", "s"]], "rules": {"s": rule}}}
        answer = run(plan_of({"k": "integer", "s": "text", "u": "text", "n": "integer"}, [step]), records)
        expected = [rows[place][:2], (None, None if rule == "first" else "only"), (" ", "")]
        assert [(row["s"], row["u"]) for row in answer["records"]] == expected, rule


@engines
def test_two_addresses_are_not_mixed_unless_that_is_asked_for(run):
    names = ["ShipAddress1", "ship_unit", "ship_zip_code", "city"]
    rows = [
        ("2 Old St", "Apt 4", "01970", None),
        ("9 New Rd", None, None, None),
        ("9 new rd.", None, "02139", "York"),
    ]
    records = [
        {"k": 1, "n": n, **dict(zip(names, rows[at], strict=True))} for n, at in ((2, 0), (3, 1), (1, 2))
    ]
    newest = {"default": {"newest": "n"}}
    for options, expected in [
        ({}, ("2 Old St", "Apt 4", "01970", "York")),
        (newest, ("9 New Rd", None, "02139", "York")),
        ({"rules": {"ship_zip_code": {"newest": "n"}}}, ("9 New Rd", None, "02139", "York")),
        ({"default": "last"}, rows[2]),
        ({**newest, "together": [names[:3]]}, ("9 New Rd", None, None, "York")),
        ({**newest, "together": []}, ("9 New Rd", "Apt 4", "01970", "York")),
    ]:
        columns = {"k": "integer", "n": "integer", **dict.fromkeys(names, "text")}
        (merged,) = run(plan_of(columns, [{"consolidate": {"by": "k", **options}}]), records)["records"]
        assert tuple(merged[name] for name in names) == expected, options


@engines
def test_the_two_zeros_are_alike(run):
    records = [{"f": "0.0"}, {"f": "-0.0"}, {"f": "0.0"}]
    for step, count in [({"sort": {"by": "f"}}, 3), ({"distinct": None}, 1), ({"group": {"by": "f"}}, 1)]:
        answer = run(plan_of({"f": "float"}, [step]), records)
        assert [{"f": spelt(row["f"])} for row in answer["records"]] == records[:count]


@engines
def test_no_rows(run):
    aggregates = {
        "n": "count(*)",
        "d": "count(distinct i)",
        "s": "sum(i)",
        "f": "first(i)",
        "m": "most_common(i)",
    }
    (record,) = run(plan_of({"i": "integer"}, [{"group": {"aggregates": aggregates}}]), [])["records"]
    assert record == {"n": 0, "d": 0, "s": None, "f": None, "m": None}
    steps = [
        {"sort": {"by": "i"}},
        {"distinct": None},
        {"consolidate": {"by": "i"}},
        {"group": {"by": "i", "aggregates": aggregates}},
    ]
    assert run(plan_of({"i": "integer"}, steps), []) == {"records": [], "rejected": [], "filtered": []}


def places(answer):
    return [each["index"] for each in answer["rejected"]], answer["filtered"]


@engines
def test_a_merged_record_has_no_place(run):
    plan = plan_of({"k": "integer"}, [{"consolidate": {"by": "k"}}, {"check": {"rule": "false"}}])
    assert places(run(plan, [{"k": 1}, {"k": 2}, {"k": 1}])) == ([1, None], [2])


@engines
def test_a_rule_fails_a_call_and_names_no_cell(run):
    plan = plan_of({"t": "text"}, [{"check_dataset": {"rules": [{"unique": "t"}, {"rows": {"min": 3}}]}}])
    with pytest.raises(ChecksFailed) as caught:
        run(plan, [{"t": "secret"}] * 2)
    assert str(caught.value).splitlines() == [
        'step "check_dataset#1" of "main": "unique t" needs at least 100% passing, '
        "but of 2 rows, 1 passed, 1 failed and 0 had null",
        'step "check_dataset#1" of "main": "rows" needs a count of at least 3, but got 2 rows',
    ]
