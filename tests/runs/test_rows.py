"""Counts, rejected rows and guards."""

import msgspec
import openpyxl
import polars as pl
import pytest

from tests.databases import sql
from tests.runs.site import POSITIVE, ROWS, attempts, batch, file, pipeline, statuses, table, workers

MIXED = ["id,n,note", "a,1,x", "b,-1,y", "c,secret,z", "d,4", "e,5,", "skip,6,w"]
SKIP = {"filter": {"where": "id <> 'skip'"}}
REJECTED = file("rejected.csv", "append")


def counts(node):
    return node.rows_in, node.rows_out, node.rows_rejected, node.rows_filtered


def test_an_input_with_one_reader_is_read_inside_it(site):
    site.put("in.csv", *MIXED)
    run = site.run(pipeline(steps=[POSITIVE, SKIP]), batch(rejected=REJECTED))
    assert (run.status, run.error) == ("succeeded", None)
    assert {name: counts(node) for name, node in run.nodes.items()} == {
        "main": (6, 2, 3, 1),
        "write:rejected": (3, 3, 0, 0),
        "write:result": (2, 2, 0, 0),
    }
    assert set(attempts(run).values()) == {1}
    assert run.nodes["main"].rejected_by_step == {"read": 2, "positive": 1}
    assert site.lines("out.csv") == ["id,n,note", "a,1,x", "e,5,"]
    assert site.lines("rejected.csv") == [
        "_run,_node,_step,_row,_reason,id,n,note",
        f"{run.id},main,positive,2,n > 0: false,b,-1,y",
        f"{run.id},main,read,3,n: not a valid integer,c,secret,z",
        f'{run.id},main,read,4,"line 5 has 2 cells, but the header has 3",d,4,',
    ]
    assert b"secret" not in msgspec.json.encode(site.reports)
    assert not site.checkpoints(run.id).exists()
    assert not workers()


def test_column_names_are_never_patterns(site):
    site.put("in.csv", "id,n,^.*$,*", "a,1,x,y", "b,0,v,w")
    nodes = {"first": {"from": "rows"}, "second": {"from": "first", "steps": [POSITIVE]}}
    run = site.run(pipeline(nodes=nodes, outputs={"result": "second"}), batch(rejected=REJECTED))
    assert run.error is None
    assert site.lines("out.csv") == ["id,n,^.*$,*", "a,1,x,y"]
    assert site.lines("rejected.csv")[1].endswith(",b,0,v,w")


JOINED = pipeline(
    inputs={"rows": ROWS, "labels": {"columns": {"key": "text", "label": "text"}}},
    nodes={
        "named": {"from": "rows", "steps": [{"join": {"with": "labels", "on": {"id": "key"}}}]},
        "checked": {"from": "named", "steps": [POSITIVE]},
    },
    outputs={"result": "checked"},
)


@pytest.mark.parametrize("extra", ["note", "key"])
def test_mended_rejected_rows_feed_back_in(site, extra):
    def run(source):
        inputs = {"rows": file(source), "labels": file("labels.csv")}
        return site.run(JOINED, batch(inputs=inputs, rejected=REJECTED))

    site.put("labels.csv", "key,label,unused", "a,A,", "b,B,", "c,C,")
    site.put("in.csv", f"id,n,{extra}", "a,1,x", "b,-2,y", "c,three,z")
    first = run("in.csv")
    assert list(first.nodes) == ["labels", "named", "checked", "write:rejected", "write:result"]
    assert [(row["_node"], row["label"]) for row in site.rows("rejected.csv")] == [
        ("named", ""),
        ("checked", "B"),
    ]
    site.put(
        "mended.csv",
        *(line.replace("-2,y", "2,y").replace("three", "3") for line in site.lines("rejected.csv")),
    )
    assert run("mended.csv").error is None
    assert site.lines("out.csv") == [f"id,n,{extra},label", "a,1,x,A", "c,3,z,C", "b,2,y,B"]


def test_rejected_rows_have_the_same_columns_whichever_node_rejects(site):
    bound = batch(inputs={"rows": file("in.csv"), "labels": file("labels.csv")}, rejected=REJECTED)
    for labels, rows in [("a,A", "a,1"), ("ragged", "a,1"), ("a,A", "a,0")]:
        site.put("labels.csv", "key,label", "z,Z", labels)
        site.put("in.csv", "id,n", rows)
        assert site.run(JOINED, bound).error is None
    assert [row["_node"] for row in site.rows("rejected.csv")] == ["labels", "checked"]


def test_a_clean_run_empties_rejected_rows_that_it_replaces(site):
    bound = batch(rejected=file("rejected.parquet", "truncate"))
    for rows, rejected in [("a,0", 1), ("a,1", 0)]:
        site.put("in.csv", "id,n", rows)
        assert site.run(pipeline(), bound).error is None
        assert pl.read_parquet(site.files / "rejected.parquet").height == rejected


def test_each_guard_says_what_to_set_and_a_resume_takes_it(site):
    site.put("in.csv", "id,n", "a,0")
    site.put("out.csv", "id,n", "old,1")
    bound = batch(outputs={"result": file("out.csv", "truncate")})
    run = site.run(pipeline(rerun_attempts=3), bound)
    assert 'set "rejected"' in run.error and "n > 0: false" in run.error and "was not rerun" in run.error

    run = site.resume(run, bound := {**bound, "rejected": REJECTED})
    assert 'raise "max_rejected"' in run.error and "10%" in run.error and 'set "rejected"' not in run.error
    assert statuses(run) == {"main": "succeeded", "write:rejected": "succeeded", "write:result": "failed"}

    run = site.resume(run, bound := {**bound, "max_rejected": "100%"})
    assert "allow_empty: true" in run.error and "max_rejected" not in run.error
    assert site.lines("out.csv") == ["id,n", "old,1"]

    run = site.resume(run, {**bound, "outputs": {"result": file("out.csv", "truncate", allow_empty=True)}})
    assert (run.status, attempts(run)) == ("succeeded", {"main": 1, "write:rejected": 1, "write:result": 4})
    assert (site.lines("out.csv"), len(site.rows("rejected.csv"))) == (["id,n"], 1)


@pytest.mark.parametrize(
    ("mode", "old", "limits", "status"),
    [
        ("drop", True, (None, None), "failed"),
        ("drop", False, (None, None), "succeeded"),
        ("append", True, (None, None), "succeeded"),
        ("append", True, (1, None), "failed"),
        ("drop", True, (0, "20%"), "succeeded"),
    ],
)
def test_max_rejected(site, mode, old, limits, status):
    site.put("in.csv", "id,n", *["a,1"] * 8, "b,0", "c,x")
    site.put("out.csv", "id,n", *["old,1"] * old)
    inputs = {"rows": file("in.csv", max_rejected=limits[1])}
    bound = batch(
        inputs=inputs, outputs={"result": file("out.csv", mode)}, max_rejected=limits[0], rejected=REJECTED
    )
    assert site.run(pipeline(), bound).status == status
    assert ("a,1" in site.lines("out.csv"), len(site.rows("rejected.csv"))) == (status == "succeeded", 2)


def test_a_row_that_two_branches_reject_counts_once(site):
    site.put("in.csv", "id,n", "a,1", "b,0")
    nodes = {name: {"from": "rows", "steps": [POSITIVE]} for name in "xy"}
    outputs = {name: file(f"{name}.csv", "drop") for name in "xy"}
    bound = batch(outputs=outputs, rejected=REJECTED, max_rejected=1)
    run = site.run(pipeline(nodes=nodes, outputs={"x": "x", "y": "y"}), bound)
    assert (run.error, counts(run.nodes["rows"]), len(site.rows("rejected.csv"))) == (None, (2, 2, 0, 0), 2)


def test_every_target_is_checked_before_any_is_written(site):
    site.put("second.csv", "id,other")
    outputs = {"first": file("first.csv", "drop"), "second": file("second.csv", "append")}
    run = site.run(
        pipeline(rerun_attempts=2, outputs={"first": "main", "second": "main"}),
        batch(outputs=outputs, rejected=REJECTED),
    )
    assert 'lacks "other"' in run.error and "was not rerun" in run.error
    assert attempts(run) == {"main": 1, "write:rejected": 0, "write:first": 0, "write:second": 1}
    assert sorted(path.name for path in site.files.iterdir()) == ["in.csv", "second.csv"]


def test_a_connection_that_does_not_allow_writing(site):
    site.connect("files", str(site.files), allow=())
    assert "does not allow write" in site.run(pipeline(), batch()).error
    assert not (site.files / "out.csv").exists()


@pytest.mark.parametrize("database", ["sqlite_url", "postgres_url"])
def test_a_table_is_read_and_replaced(site, database, request):
    site.connect("db", url := request.getfixturevalue(database))
    sql(url, "CREATE TABLE t (id text, n bigint)", "INSERT INTO t VALUES ('a', 1), ('b', 0)")
    bound = batch(
        inputs={"rows": table("t")},
        outputs={"result": table("t", "truncate")},
        rejected=table("bad", "append"),
        max_rejected=1,
    )
    assert site.run(pipeline(), bound).error is None
    assert sql(url, "SELECT * FROM t") == [("a", 1)]
    assert sql(url, "SELECT _node, _step, _row, id, n FROM bad") == [("main", "positive", 2, "b", "0")]


def test_united_inputs_pass_their_extras(site):
    site.put("in.csv", "id,n", "a,1", "b,0")
    site.put("more.csv", "id,n,note", "y,3,kept", "z,1,")
    steps = [{"union": {"with": "more", "allow_missing": True}}, {"sort": {"by": ["n"]}}, POSITIVE]
    inputs = {"rows": file("in.csv"), "more": file("more.csv", max_rejected=0)}
    run = site.run(
        pipeline(inputs={"rows": ROWS, "more": ROWS}, steps=steps), batch(inputs=inputs, rejected=REJECTED)
    )
    assert (run.error, counts(run.nodes["main"])) == (None, (4, 3, 1, 0))
    assert site.lines("out.csv") == ["id,n,note", "a,1,", "z,1,", "y,3,kept"]


UNION = {"union": {"with": "more"}}


@pytest.mark.parametrize(
    ("mode", "limit", "steps", "later"),
    [("drop", None, [UNION, POSITIVE], []), ("append", 1, [UNION, {"sort": {"by": ["id"]}}], [POSITIVE])],
)
def test_a_large_input_does_not_hide_a_small_one_that_it_is_united_with(site, mode, limit, steps, later):
    site.put("in.csv", "id,n", "a,0", *["b,1"] * 99)
    site.put("more.csv", "id,n", "y,0", "z,0")
    site.put("out.csv", "id,n", "old,1")
    nodes = {"both": {"from": "rows", "steps": steps}, "last": {"from": "both", "steps": later}}
    inputs = {"rows": file("in.csv"), "more": file("more.csv", max_rejected=limit)}
    run = site.run(
        pipeline(inputs={"rows": ROWS, "more": ROWS}, nodes=nodes, outputs={"result": "last"}),
        batch(inputs=inputs, outputs={"result": file("out.csv", mode)}, rejected=REJECTED),
    )
    assert '2 of 2 rows of "more" rejected' in run.error and 'of "rows"' not in run.error
    assert site.lines("out.csv") == ["id,n", "old,1"]
    assert [row["id"] + row["_row"] for row in site.rows("rejected.csv")] == ["a1", "y1", "z2"]


def test_a_failure_below_a_union_names_the_row_in_its_source(site):
    site.put("in.csv", "id,n", "1,1")
    site.put("more.csv", "id,n", "2,1", "x,1")
    steps = [UNION, {"convert": {"column": "id", "to": "integer", "on_error": "fail"}}]
    inputs = {"rows": file("in.csv"), "more": file("more.csv")}
    run = site.run(pipeline(inputs={"rows": ROWS, "more": ROWS}, steps=steps), batch(inputs=inputs))
    assert ", row 2: " in run.error


@pytest.mark.parametrize("name", ["bare.csv", "bare.xlsx"])
def test_the_first_row_of_a_file_with_no_header_is_never_quoted(site, name):
    site.put("bare.csv", "private,private", "b,2")
    book = openpyxl.Workbook()
    book.active.append(["private", 1])
    book.save(site.files / "bare.xlsx")
    read = site.run(pipeline(), batch(inputs={"rows": file(name)}))
    written = site.run(pipeline(), batch(outputs={"result": file(name, "append")}))
    assert 'no column "id", "n": it has no header' in read.error and 'lacks "id", "n"' in written.error
    assert b"private" not in msgspec.json.encode(site.reports)


def test_feeding_back_skips_the_rows_of_other_inputs(site):
    site.put("labels.csv", "key,label", "a,A", "ragged")
    site.put("in.csv", "id,n", "a,-1")
    inputs = {"rows": file("in.csv"), "labels": file("labels.csv")}
    assert site.run(JOINED, batch(inputs=inputs, rejected=REJECTED)).error is None
    site.put("labels.csv", "key,label", "a,A")
    site.put("in.csv", *(line.replace("a,-1", "a,1") for line in site.lines("rejected.csv")))
    run = site.run(JOINED, batch(inputs=inputs))
    assert (run.error, site.lines("out.csv")) == (None, ["id,n,label", "a,1,A"])
    assert run.nodes["named"].rows_skipped == {"rejected from another input": 1}


def test_a_row_that_two_branches_rejected_is_not_fed_back_twice(site):
    site.put(
        "in.csv", "_run,_node,_step,_row,_reason,id,n", "r,x,positive,7,why,b,1", "r,y,positive,7,why,b,1"
    )
    nodes = {name: {"from": "rows", "steps": [POSITIVE]} for name in "xy"}
    outputs = {name: file(f"{name}.csv", "append") for name in "xy"}
    run = site.run(pipeline(nodes=nodes, outputs={"x": "x", "y": "y"}), batch(outputs=outputs))
    assert "row 2 of the rejected rows" in run.error and "would be doubled" in run.error


@pytest.mark.parametrize("name", ["nulls.csv", "nulls.xlsx"])
def test_a_row_of_nulls_that_reads_back_as_blank_is_counted(site, name):
    site.put("in.jsonl", '{"id": "a", "n": 1}', "{}", '{"id": "b", "n": 2}', "{}")
    copy = pipeline(steps=[])
    run = site.run(copy, batch(inputs={"rows": file("in.jsonl")}, outputs={"result": file(name, "drop")}))
    assert run.nodes["write:result"].rows_out == 4
    node = site.run(copy, batch(inputs={"rows": file(name)})).nodes["main"]
    assert (node.rows_in, node.rows_skipped) == (2, {"blank": 2})


def test_blank_rows_are_counted_beside_irregular_ones_and_the_error_names_the_properties(site):
    site.put("in.csv", "id;n", ";", "a;1,5", "", 'short 5" pipe', "", ";")
    run = site.run(pipeline(), batch())
    assert (run.nodes["main"].rows_in, run.nodes["main"].rows_skipped) == (2, {"blank": 4})
    assert "`decimal`" in run.error and "`null_values`" not in run.error


def test_rows_are_rejected_before_and_after_a_group(site):
    site.put("in.csv", "id,n", "a,1", "a,2", "b,x", "c,-1", "d,-1")
    group = {"group": {"by": ["id"], "aggregates": {"total": "sum(n)"}}}
    steps = [group, {"check": {"name": "large", "rule": "total > 0"}}]
    run = site.run(pipeline(steps=steps), batch(rejected=REJECTED, max_rejected=2))
    assert '3 of 5 rows of "rows" rejected' in run.error
    assert counts(run.nodes["main"]) == (5, 1, 3, 1)
    found = [(row["_step"], row["id"], row["total"]) for row in site.rows("rejected.csv")]
    assert found == [("read", "b", ""), ("large", "c", "-1"), ("large", "d", "-1")]


@pytest.mark.parametrize(("least", "verdict"), [(2, "passed"), (3, "failed")])
def test_a_rule_on_the_whole_dataset_is_recorded_and_can_stop_the_run(site, least, verdict):
    run = site.run(pipeline(steps=[{"check_dataset": {"rules": [{"rows": {"min": least}}]}}]), batch())
    assert [(each.status, each.evaluated) for each in run.nodes["main"].checks] == [(verdict, 2)]
    assert (site.files / "out.csv").exists() == (run.status == "succeeded") == (verdict == "passed")


def test_a_declared_column_does_not_pass_unchecked_inside_a_json_object(site):
    site.put("in.jsonl", '{"address.zip": 1}', '{"address": {"zip": "junk"}}')
    document = pipeline(inputs={"rows": {"columns": {"address.zip": "integer"}}}, steps=[])
    run = site.run(document, batch(inputs={"rows": file("in.jsonl")}))
    assert '"in.jsonl", line 2: "address.zip" is nested inside "address"' in run.error


def test_a_source_s_own_columns_may_be_named_like_those_of_rejected_rows(site):
    site.put("in.csv", "_Row,id,_reason,n", "7,a,late,1", "8,b,early,0")
    assert site.run(pipeline(), batch(rejected=file("rejected.csv", "append"))).status == "succeeded"
    header, row = site.lines("rejected.csv")
    assert header == "_run,_node,_step,_row,_reason,_Row (source),id,_reason (source),n"

    site.put("mended.csv", header, row.removesuffix("0") + "2")
    assert site.run(pipeline(), batch(inputs={"rows": file("mended.csv")})).status == "succeeded"
    assert site.lines("out.csv") == ["_Row,id,_reason,n", "7,a,late,1", "8,b,early,2"]
