"""What a run that fails on rejected rows says about them."""

import pytest

from tests.plugins.homes import write_plugin
from tests.runs.site import POSITIVE, batch, file, pipeline
from tidegate.plugins.snapshot import take_snapshot

REMEDIES = ["`decimal`", "`null_values`", "parse_number", "parse_date", "wider", "dateadd"]


def test_the_error_names_columns_reasons_counts_and_first_rows(site):
    site.put(
        "in.csv", "id,n", "a,1", *(f"b,secret{letter}" for letter in "wxyz"), "c,0", "d,1,2", "e,1,2", "f,1"
    )
    assert site.run(pipeline(), batch()).error.splitlines() == [
        '"write:result" failed: 7 rows rejected, with nowhere to keep rejected rows; '
        'set "rejected" to a dataset (run-local: --rejected)',
        '  "read" in "main": n: not a valid integer (4 rows: rows 2, 3, 4, …)',
        '  "read" in "main": line 8 has 3 cells, but the header has 2 (2 rows: rows 7, 8)',
        '  "positive" in "main": n > 0: false (1 row: row 6)',
    ]


@pytest.mark.parametrize(
    ("type_", "cell", "remedies"),
    [
        ("float", '"1,5"', ["`decimal`"]),
        ("float", '"1,500"', ["`decimal`", "parse_number"]),
        ("float", "#DIV/0!", ["`null_values`"]),
        ("date", "45325", ["dateadd"]),
        ("date", "N/A", ["`null_values`"]),
        ("date", "03/04/2024", ["parse_date"]),
        ("decimal(5,1)", "1.25", ["wider"]),
    ],
)
def test_only_the_remedies_that_apply_are_given(site, type_, cell, remedies):
    site.put("in.csv", "id,n", f"a,{cell}")
    document = pipeline(inputs={"rows": {"columns": {"id": "text", "n": type_}}}, steps=[])
    error = site.run(document, batch()).error
    assert [each for each in REMEDIES if each in error] == remedies
    assert '"n"' in error.splitlines()[-1] and cell.strip('"') not in error


def test_many_causes_are_cut_short_and_told_once_for_all_outputs(site):
    names = [f"c{place}" for place in range(10)]
    site.put(
        "in.csv", ",".join(names), *(",".join("x" if each == bad else "1" for each in names) for bad in names)
    )
    document = pipeline(
        inputs={"rows": {"columns": dict.fromkeys(names, "integer")}},
        nodes={"main": {"from": "rows"}},
        outputs={"one": "main", "two": "main"},
    )
    bound = batch(outputs={name: file(f"{name}.csv", "append") for name in ("one", "two")})
    lines = site.run(document, bound).error.splitlines()
    assert lines[0].startswith('"write:one", "write:two" failed: 10 rows rejected')
    assert (len(lines), lines[-1]) == (10, "  and 2 rows for other reasons")


def test_a_plugin_s_reason_stays_at_the_site(site):
    code = "class Refuse(RecordStep):\n    def process(self, record, context): raise Reject(record['id'])"
    write_plugin(site.home, "steps.py", code)
    site.restart(plugins=lambda _: take_snapshot(site.home))
    site.put("in.csv", "id,n", "secret,1", "private,2")
    run = site.run(pipeline(steps=[POSITIVE, {"plugin": {"module": "steps", "class": "Refuse"}}]), batch())
    assert run.error.endswith('"plugin#2" in "main": a reason of the plug-in\'s own (2 rows: rows 1, 2)')
