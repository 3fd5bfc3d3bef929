"""An output that replaces its own input loses no change of others, and no rejected row."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.databases import reading, sql, writing
from tests.object_store import below
from tests.runs.site import batch, file, pipeline, statuses, table
from tidegate.connections.kinds import open_connection
from tidegate.schema.errors import Conflict

CHANGED = "has changed since the run read it"
KEEPING = {"rejected": file("rejected.csv", "append"), "max_rejected": "100%"}


def in_place(source, target, **rest):
    return batch(inputs={"rows": source}, outputs={"result": target}, **rest)


def stopped_before_writing(site, bound):
    """A run that has read its input, and has nowhere to keep the row that it rejects."""
    record = site.run(pipeline(), bound)
    assert "nowhere to keep rejected rows" in record.error
    return record


def make_table(site, url):
    site.connect("db", url)
    sql(url, "CREATE TABLE t (id varchar(9), n bigint)", "INSERT INTO t VALUES ('a', 1), ('b', 2), ('x', 0)")


def test_a_change_fails_the_write_and_a_resume_reads_it(site, database_url):
    make_table(site, database_url)
    bound = in_place(table("t"), table("t", "truncate"))
    record = stopped_before_writing(site, bound)
    sql(database_url, "UPDATE t SET n = 3 - n WHERE n > 0")
    site.restart()
    record = site.resume(record, bound | KEEPING)
    assert CHANGED in record.error and not (site.files / "rejected.csv").exists()
    assert len(sql(database_url, "SELECT * FROM t")) == 3

    record = site.resume(record)
    assert record.status == "succeeded" and "are out of date" in record.notes[0]
    assert sql(database_url, "SELECT * FROM t ORDER BY id") == [("a", 2), ("b", 1)]
    assert [row["id"] for row in site.rows("rejected.csv")] == ["x"]


@pytest.mark.parametrize("kind", ["folder", "s3", "delta"])
def test_a_row_that_was_added_to_a_file_stays(site, kind, request, tmp_path):
    if kind == "delta":
        pytest.importorskip("deltalake")
    url = below(request.getfixturevalue("s3_url")) if kind == "s3" else f"{kind}://{site.files}"
    name = "t" if kind == "delta" else "t.csv"
    for connection in ("db", "again"):
        site.connect(connection, url)
    with closing(open_connection(url)) as connection:
        connection.write(name, writing(tmp_path, {"id": ["a", "x"], "n": [1, 0]}, run=-2))
        bound = in_place(table(name), table(name, "drop") | {"connection": "again"})
        record = stopped_before_writing(site, bound)
        connection.write(name, writing(tmp_path, {"id": ["c"], "n": [3]}, run=-1))
        record = site.resume(record, bound | KEEPING)
        assert CHANGED in record.error
        assert site.resume(record).status == "succeeded"
        assert sorted(reading(connection, name)["id"].to_pylist()) == ["a", "c"]


def test_a_table_is_known_through_views_and_another_address(database_url):
    sql(database_url, "CREATE TABLE t (n int)", "CREATE TABLE u (t int)")
    sql(database_url, "CREATE VIEW w AS SELECT * FROM t", "CREATE VIEW v AS SELECT * FROM w")
    respelt = database_url.replace("127.0.0.1", "localhost")
    with closing(open_connection(database_url)) as writer, closing(open_connection(respelt)) as reader:
        read = reader.identities_read("v")
        assert writer.identity("t") in read and writer.identity("u") not in read


def test_a_delete_behind_a_view_is_not_undone(site, sqlite_url):
    make_table(site, sqlite_url)
    sql(sqlite_url, "CREATE VIEW v AS SELECT * FROM t")
    bound = in_place(table("v"), table("t", "truncate"))
    record = stopped_before_writing(site, bound)
    sql(sqlite_url, "DELETE FROM t WHERE id = 'a'")
    assert CHANGED in site.resume(record, bound | KEEPING).error
    assert sql(sqlite_url, "SELECT id FROM t ORDER BY id") == [("b",), ("x",)]


def test_a_partition_shares_rows_with_its_table_but_not_with_its_sibling(postgres_url):
    sql(
        postgres_url,
        "CREATE TABLE t (n int) PARTITION BY LIST (n)",
        *(f"CREATE TABLE t{n} PARTITION OF t FOR VALUES IN ({n})" for n in (1, 2)),
    )
    with closing(open_connection(postgres_url)) as connection:
        assert connection.identities_read("t") == {*map(connection.identity, ("t", "t1", "t2"))}
        assert connection.identities_read("t1") == {*map(connection.identity, ("t", "t1"))}


def test_rejected_rows_cannot_replace_the_table_behind_an_input(site, sqlite_url):
    make_table(site, sqlite_url)
    sql(sqlite_url, "CREATE VIEW v AS SELECT * FROM t")
    record = site.run(pipeline(), batch(inputs={"rows": table("v")}, rejected=table("t", "drop")))
    assert 'the rejected rows and the input "rows" are one dataset' in record.error


@pytest.mark.parametrize("mode", ["truncate", "drop"])
def test_no_row_of_a_busy_application_is_lost(site, postgres_url, mode):
    site.connect("db", postgres_url)
    sql(postgres_url, "CREATE TABLE t (id text, n bigint)", "INSERT INTO t VALUES ('first', 1)")
    stop = threading.Event()

    def insert():
        count = 1
        while not stop.is_set():
            sql(postgres_url, f"INSERT INTO t VALUES ('{count}', 1)")
            count += 1
        return count

    with ThreadPoolExecutor(1) as pool:
        inserted = pool.submit(insert)
        try:
            record = site.run(pipeline(), in_place(table("t"), table("t", mode)))
        finally:
            stop.set()
    assert record.status == "succeeded" or CHANGED in record.error
    assert sql(postgres_url, "SELECT count(*), count(DISTINCT id) FROM t") == [(inserted.result(),) * 2]


def test_a_run_that_kept_no_digest_reads_again_before_it_replaces_its_input(site):
    """So it is with a run that release 0.1.0 began, or one whose batch had another target."""
    site.put("in.csv", "id,n", "a,1", "x,0")
    record = stopped_before_writing(site, batch())
    assert not list(site.checkpoints(record.id).glob("*.reading.json"))
    site.put("in.csv", "id,n", "a,1", "x,0", "c,3")
    record = site.resume(record, in_place(file("in.csv"), file("in.csv", "truncate"), **KEEPING))
    assert "cannot tell whether" in record.error
    assert site.resume(record).status == "succeeded"
    assert site.lines("in.csv") == ["id,n", "a,1", "c,3"]


def test_a_run_that_has_written_is_not_resumed_on_other_rows(site):
    site.put("in.csv", "id,n", "a,1", "x,0")
    bound = in_place(file("in.csv"), file("in.csv", "truncate"), rejected=KEEPING["rejected"])
    record = site.run(pipeline(), bound)
    assert statuses(record)["write:rejected"] == "succeeded"
    site.put("in.csv", "id,n", "a,1", "x,0", "c,3")
    record = site.resume(record, bound | KEEPING)
    assert CHANGED in record.error
    with pytest.raises(Conflict, match=r"out of date.*start a new run"):
        site.resume(record)


def test_an_input_stays_if_another_output_fails(site, sqlite_url):
    site.connect("db", sqlite_url)
    sql(sqlite_url, "CREATE TABLE t (id text, n bigint CHECK (n > 0))")
    site.put("in.csv", "id,n", "a,1", "x,0")
    nodes = {
        name: {"from": "rows", "steps": [{"filter": {"where": rule}}]}
        for name, rule in (("good", "n > 0"), ("bad", "n = 0"))
    }
    outputs = {"good": file("in.csv", "truncate"), "bad": table("t", "append")}
    record = site.run(pipeline(nodes=nodes, outputs={name: name for name in nodes}), batch(outputs=outputs))
    assert (statuses(record)["write:bad"], statuses(record)["write:good"]) == ("failed", "skipped")
    assert site.lines("in.csv") == ["id,n", "a,1", "x,0"]


@pytest.mark.parametrize("mode", ["truncate", "drop"])
def test_a_second_run_does_not_erase_the_only_copy_of_the_rejected_rows(site, mode):
    site.put("in.csv", "id,n", "a,1", "x,0")
    bound = in_place(file("in.csv"), file("in.csv", "truncate"), **KEEPING)
    replacing = bound | {"rejected": file("rejected.csv", mode)}
    assert site.run(pipeline(), replacing).status == "succeeded"

    site.put("in.csv", "id,n", "a,1", "y,0")
    stopped_by_a_guard = site.run(pipeline(), replacing | {"max_rejected": "0"})
    record = site.run(pipeline(), replacing)
    assert all("may exist nowhere else" in each.error for each in (stopped_by_a_guard, record))
    assert [row["id"] for row in site.rows("rejected.csv")] == ["x"]
    assert site.lines("in.csv") == ["id,n", "a,1", "y,0"]

    assert site.resume(record, bound).status == "succeeded"
    assert [row["id"] for row in site.rows("rejected.csv")] == ["x", "y"]


@pytest.mark.parametrize(
    "rejected",
    [file("rejected.csv", "truncate"), file("rejected.parquet", "drop"), table("rejected", "drop")],
)
def test_another_batch_does_not_erase_the_only_copy_either(site, sqlite_url, rejected):
    site.connect("db", sqlite_url)
    for name in ("in.csv", "other.csv"):
        site.put(name, "id,n", "a,1", f"{name},0")
    other = batch(inputs={"rows": file("other.csv")}, rejected=rejected)
    assert site.run(pipeline(), other).status == "succeeded"
    keeping = KEEPING | {"rejected": rejected | {"mode": "append"}}
    assert site.run(pipeline(), in_place(file("in.csv"), file("in.csv", "drop"), **keeping)).error is None

    assert "the run that rejected them replaced its input" in site.run(pipeline(), other).error
    with closing(site.catalog.entry(rejected["connection"]).open()) as connection:
        rows = reading(connection, rejected["dataset"]).to_pylist()
    assert [(row["id"], row["_reason"]) for row in rows] == [
        ("other.csv", "n > 0: false"),
        ("in.csv", "n > 0: false [its source is replaced]"),
    ]


def test_a_row_does_not_leave_its_input_for_a_masked_copy(site):
    lines = ["id,n", "a,1", "b,2,surplus"]
    site.put("in.csv", *lines)
    masking = pipeline(steps=[{"mask": {"columns": ["id"]}}])
    bound = in_place(file("in.csv"), file("in.csv", "truncate"), **KEEPING)
    assert "1 row, whose masked cells would be lost" in site.run(masking, bound).error
    assert site.lines("in.csv") == lines and not (site.files / "rejected.csv").exists()

    unmasked = bound | {"rejected": file("rejected.csv", "append", unmasked=True)}
    assert site.run(masking, unmasked).status == "succeeded"
    assert [(row["id"], row["n"]) for row in site.rows("rejected.csv")] == [("b", "2,surplus")]
    assert site.run(masking, bound).status == "succeeded"  # It rejects nothing now.
