"""`read: new` delivers each file once."""

import os
from contextlib import closing
from datetime import UTC, datetime

import msgspec
import pytest

from tests.databases import reading, sql, writing
from tests.object_store import below
from tests.runs.site import POSITIVE, ROWS, batch, file, pipeline, table
from tidegate.connections.catalog import Entry
from tidegate.connections.kinds import open_connection
from tidegate.engines.batch.incremental.abilities import require_able
from tidegate.runs.graph import graph_of
from tidegate.runs.record import RunOrder
from tidegate.schema.errors import Invalid
from tidegate.spec.batch import Batch

TWO = pipeline(
    nodes={"all": {"from": "rows", "steps": [POSITIVE]}, "copy": {"from": "all", "steps": [POSITIVE]}},
    outputs={"result": "all", "other": "copy"},
)


def new(pattern="in/*.csv", **rest):
    return batch(**{"inputs": {"rows": {"connection": "files", "pattern": pattern, "read": "new"}}, **rest})


def drop(site, name, *rows):
    (site.files / "in").mkdir(exist_ok=True)
    site.put(f"in/{name}", "id,n", *rows)


def ids(site, name="out.csv"):
    return "".join(sorted(row["id"] for row in site.rows(name)))


def run(site, document, steps=None, **order):
    order = msgspec.structs.replace(site.order(steps or pipeline(), document), **order)
    site.call(site.runs.start(order))
    return site.wait(order.id)


def counts(record):
    assert record.status == "succeeded", record.error
    return record.nodes["main"].files_new, record.nodes["main"].files_passed_over


def test_the_pass_rate_is_of_the_new_rows_that_are_united_with_earlier_ones(site):
    nodes = {
        "checked": {"from": "rows", "steps": [POSITIVE]},
        "all": {"from": "known", "steps": [{"union": {"with": "checked"}}]},
    }
    steps = pipeline(inputs={"rows": ROWS, "known": ROWS}, nodes=nodes, outputs={"result": "all"})
    nightly = new(rejected=file("bad.csv", "append"))
    nightly["inputs"]["known"] = {"connection": "files", "dataset": "known.csv"}
    site.put("known.csv", "id,n", "a,1", "b,2", "c,3")
    drop(site, "1.csv", "d,4", "x,-1")
    record = run(site, nightly, steps)
    assert (record.main_input, record.rows_read, record.pass_rate) == ("rows", 2, 0.5), record.error


def test_each_night_delivers_only_its_own_files(site):
    nightly = new(rejected=file("bad.csv", "truncate"))
    drop(site, "2.csv", "a,1")
    drop(site, "3.csv", "x,-1")
    assert counts(run(site, nightly)) == (2, 0)
    quiet = run(site, nightly)
    assert (counts(quiet), quiet.notes) == ((0, 2), ["nothing is new, so nothing was written"])
    assert (ids(site), ids(site, "bad.csv")) == ("a", "x")

    # A late file has an early name, one is copied again, one is gone, and one has only rejected rows.
    drop(site, "1.csv", "b,1")
    drop(site, "2.csv", "a,1")
    drop(site, "4.csv", "y,-1")
    (site.files / "in/3.csv").unlink()
    assert counts(run(site, nightly)) == (2, 1)

    # The file comes back, and the batch has been deleted and applied again with another pattern.
    drop(site, "3.csv", "x,-1")
    drop(site, "5.csv", "z,-1")
    assert counts(run(site, nightly | new("in/?.csv"), configuration_id="another")) == (1, 4)
    assert counts(run(site, nightly)) == (0, 5)
    assert (ids(site), ids(site, "bad.csv")) == ("ab", "z")


def test_a_changed_file_fails_an_append_and_is_read_again_into_an_upsert(site, sqlite_url):
    site.connect("db", sqlite_url)
    upsert = new(name="other", outputs={"result": table("t", "upsert", key=["id"])})
    drop(site, "1.csv", "a,1")
    assert counts(run(site, new())) == counts(run(site, upsert)) == (1, 0)
    before = (site.files / "in/1.csv").stat()
    drop(site, "1.csv", "a,2")
    os.utime(site.files / "in/1.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert 'changed since this batch delivered it: "in/1.csv"' in run(site, new()).error
    assert counts(run(site, upsert)) == (1, 0)
    assert (ids(site), sql(sqlite_url, "select * from t")) == ("a", [("a", 2)])
    sql(sqlite_url, "update t set n = 9")
    assert counts(run(site, upsert, from_start=True)) == (1, 0)
    assert sql(sqlite_url, "select * from t") == [("a", 2)]


def test_one_file_is_read_once_and_its_target_is_not_lost_or_doubled_in_silence(site):
    single = batch(inputs={"rows": file("in.csv", read="new")})
    assert counts(run(site, single)) == (1, 0)
    assert counts(run(site, single)) == (0, 1)
    assert 'add every row to "out.csv" a second time' in run(site, single, from_start=True).error
    (site.files / "out.csv").unlink()
    assert '"out.csv" is gone or empty' in run(site, single).error
    assert counts(run(site, single, from_start=True)) == (1, 0)
    assert ids(site) == "ab"


@pytest.mark.parametrize("kind", ["s3", "az", "sftp"])
def test_a_server_of_files_is_a_source_and_a_target(site, kind, request, tmp_path):
    url = request.getfixturevalue(f"{kind}_url")
    site.connect("files", url := below(url) if kind == "s3" else url)
    with closing(open_connection(url)) as bucket:
        for night, name in enumerate("ab"):
            bucket.write(f"in/{name}.csv", writing(tmp_path, {"id": [name], "n": [1]}))
            assert counts(run(site, new(), configuration_id="reader")) == (1, night)
        assert reading(bucket, "out.csv")["id"].to_pylist() == ["a", "b"]


def test_a_batch_that_has_appended_everything_before_is_stopped(site):
    run(site, batch())
    assert 'without "read: new"' in run(site, batch(inputs={"rows": file("in.csv", read="new")})).error
    assert ids(site) == "ab"


def test_rows_that_a_failed_run_has_rejected_are_not_added_again(site):
    strict = new(rejected=file("bad.csv", "append"), max_rejected="1")
    drop(site, "2.csv", "a,1", "x,-1", "x,-1")
    dated = {"derive": {"column": "day", "value": ":run_date"}}
    nodes = {"main": {"from": "rows", "steps": [dated]}, "then": {"from": "main", "steps": [POSITIVE]}}
    steps = pipeline(nodes=nodes, outputs={"result": "then"})
    assert "more than 1" in run(site, strict, steps, parameters={"run_date": "2024-03-01"}).error
    drop(site, "1.csv", "x,-1")
    record = run(site, strict | {"max_rejected": "9"}, steps, parameters={"run_date": "2024-03-02"})
    write = record.nodes["write:rejected"]
    assert (counts(record), write.rows_out, write.rows_filtered) == ((2, 0), 1, 2)
    assert (ids(site), ids(site, "bad.csv")) == ("a", "xxx")


def test_an_output_that_is_behind_catches_up_before_anything_new_is_read(site, sqlite_url):
    site.connect("db", sqlite_url)
    both = new(
        outputs={"result": file("out.csv", "append"), "other": table("t", "append")},
        rejected=file("bad.csv", "append"),
    )
    drop(site, "1.csv", "a,1", "x,-1")
    run(
        site,
        new(rejected=both["rejected"]),
        TWO | {"nodes": {"all": TWO["nodes"]["all"]}, "outputs": {"result": "all"}},
    )
    drop(site, "2.csv", "b,1", "y,-1")
    assert '"other" lacked rows' in run(site, both, TWO).notes[0]
    assert (ids(site), sql(sqlite_url, "select id from t")) == ("a", [("a",)])

    sql(sqlite_url, "create trigger no before insert on t begin select raise(abort, 'no'); end")
    assert run(site, both, TWO).is_half_written(["result", "other"])
    sql(sqlite_url, "drop trigger no")
    drop(site, "3.csv", "c,1")
    assert [run(site, both, TWO).status for _ in range(2)] == ["succeeded"] * 2
    assert (ids(site), ids(site, "bad.csv")) == ("abc", "xy")
    assert sql(sqlite_url, "select id from t") == [("a",), ("b",), ("c",)]


def test_a_run_that_another_has_overtaken_does_not_commit(site, sqlite_url):
    """The other run was asked for earlier, as on a second instance, so only the progress can stop this."""
    site.connect("db", sqlite_url)
    nightly, earlier = new(outputs={"result": table("t", "append")}), datetime.now(UTC)
    drop(site, "1.csv", "a,1")
    sql(sqlite_url, "create table t (id text)")
    stopped = run(site, nightly)
    sql(sqlite_url, "alter table t add n integer")
    assert counts(run(site, nightly, created=earlier)) == (1, 0)
    assert "another run has written" in site.resume(stopped).error
    assert sql(sqlite_url, "select id from t") == [("a",)]


LOOKUP = pipeline(
    inputs={"rows": ROWS, "more": ROWS}, steps=[{"join": {"with": "more", "on": ["id"], "how": "anti"}}]
)


@pytest.mark.parametrize(
    ("steps", "document", "message"),
    [
        (pipeline(), new(outputs={"result": file("o.csv", "truncate")}), '"mode: truncate" would remove'),
        (pipeline(), new(outputs={"result": file("o.csv", "drop")}), '"mode: drop" would remove'),
        (
            pipeline(),
            new(outputs={"result": table("t", "upsert", key=["id"], absent="delete")}),
            '"absent: delete" would remove',
        ),
        (pipeline(), new(outputs={"result": file("{run_date}.csv", "append")}), "each day's dataset"),
        (
            LOOKUP,
            batch(inputs={"rows": file("a.csv"), "more": file("b.csv", read="new")}),
            "steps look rows up",
        ),
        (pipeline(), batch(inputs={"rows": table("t", cursor="n")}), 'only for "read: new"'),
        (pipeline(), batch(inputs={"rows": table("t", read="new", lookback="1")}), 'needs a "cursor"'),
        (pipeline(), batch(inputs={"rows": table("t", read="new", cursor="id")}), '"id" is text'),
        (pipeline(), batch(inputs={"rows": table("t", read="new", cursor="m")}), 'no column "m"'),
        (pipeline(), batch(inputs={"rows": table("t", read="new", cursor="n", lookback="1h")}), "is a count"),
    ],
)
def test_what_would_lose_or_double_rows_is_refused(steps, document, message):
    with pytest.raises(Invalid, match=message):
        graph_of(RunOrder("run", 1, "configuration", datetime.now(UTC), 1, document, steps), None)


def test_what_a_connection_cannot_do_is_refused(site, sqlite_url):
    site.connect("db", sqlite_url)
    sql(sqlite_url, "create table t (id text, n integer)")
    by_cursor = {"rows": table("t", read="new", cursor="n")}
    for document, message in [
        (batch(inputs={"rows": table("t", read="new")}), 'needs a "cursor"'),
        (batch(inputs={"rows": file("in.csv", read="new", cursor="n")}), "has no cursors"),
        (batch(inputs=by_cursor, outputs={"result": table("main.t", "append")}), "is also the input"),
    ]:
        assert message in run(site, document).error


def test_a_warehouse_is_refused_without_being_reached():
    bound, lake = Batch.parse(batch(inputs={"rows": table("t", read="new", cursor="n")})), Entry(url="sc://")
    with pytest.raises(Invalid, match="spark connection has no cursors"):
        require_able(lake, bound.inputs["rows"])
    with pytest.raises(Invalid, match="spark connection cannot record"):
        require_able(lake, bound.outputs["result"])
