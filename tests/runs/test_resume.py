import shutil

import pytest

from tests.databases import sql
from tests.runs.site import POSITIVE, ROWS, attempts, batch, file, pipeline, statuses, table
from tidegate.engines.batch.checkpoints import Checkpoints
from tidegate.schema.errors import Conflict

DOUBLE = {"derive": {"column": "twice", "value": "n * 2"}}
COPIED = pipeline(outputs={"first": "main", "second": "main"})
CHAINED = pipeline(
    nodes={"a": {"from": "rows"}, "b": {"from": "a", "steps": [DOUBLE]}}, outputs={"result": "b"}
)


def join(other, column):
    return {"join": {"with": other, "on": ["id"], "columns": {f"{column}_of_{other}": column}}}


def unwritable(site, document, bound=None):
    """A run whose nodes have all been computed, and that a resume can finish."""
    site.put("out.csv", "other")
    run = site.run(document, bound or batch())
    assert "does not match" in run.error
    (site.files / "out.csv").unlink()
    return run


@pytest.fixture
def half_written(site, sqlite_url):
    """A run that has appended to its first output but not to its second, and that a resume can finish."""
    site.connect("db", sqlite_url)
    sql(sqlite_url, "CREATE TABLE t (id text UNIQUE, n bigint)", "INSERT INTO t VALUES ('b', 0)")
    run = site.run(
        COPIED, batch(outputs={"first": file("out.csv", "append"), "second": table("t", "append")})
    )
    assert statuses(run) == {"main": "succeeded", "write:first": "succeeded", "write:second": "failed"}
    sql(sqlite_url, "DELETE FROM t")
    return run


def test_a_node_that_succeeded_is_never_run_again(site):
    """A → B → C, where C also reads A. B and then C miss their files at first."""
    document = pipeline(
        inputs={"rows": ROWS, "x": ROWS, "y": ROWS},
        nodes={
            "A": {"from": "rows", "steps": [POSITIVE, DOUBLE]},
            "B": {"from": "x", "steps": [join("A", "n")]},
            "C": {"from": "y", "steps": [join("B", "n_of_A"), join("A", "twice")]},
        },
        outputs={"result": "C"},
    )
    inputs = {"rows": file("in.csv"), "x": file("x.csv"), "y": file("y.csv")}
    bound = batch(inputs=inputs, rejected=file("rejected.csv", "append"))
    source = ["id,n", "a,1", "b,2", "c,0"]
    site.put("in.csv", *source)
    run = site.run(document, bound)
    assert list(statuses(run).values())[:3] == ["succeeded", "failed", "skipped"]

    site.put("in.csv", "id,n", "a,100")
    site.put("x.csv", "id,n", "a,5", "b,6")
    site.restart()
    run = site.resume(run)
    assert list(statuses(run).values())[:3] == ["succeeded", "succeeded", "failed"]

    site.put("y.csv", "id,n", "b,7", "a,8")
    run = site.resume(run)
    assert (run.status, run.error, run.round, run.notes) == ("succeeded", None, 3, [])
    assert attempts(run) == {"A": 1, "B": 2, "C": 2, "write:rejected": 1, "write:result": 1}
    assert len(site.rows("rejected.csv")) == 1

    site.put("in.csv", *source)
    site.run(document, {**bound, "outputs": {"result": file("clean.csv", "append")}})
    assert (
        site.lines("out.csv")
        == site.lines("clean.csv")
        == ["id,n,n_of_A_of_B,twice_of_A", "b,7,2,4", "a,8,1,2"]
    )


def test_a_resume_has_fresh_reruns_and_can_take_a_new_source(site):
    run = site.run(pipeline(rerun_attempts=1), batch(inputs={"rows": file("missing.csv")}))
    run = site.resume(run, pipeline=pipeline(rerun_attempts=2))
    assert run.nodes["main"].attempts == 5
    assert site.resume(run, batch()).status == "succeeded"


def test_an_output_that_is_written_is_not_written_again(site, half_written, sqlite_url):
    assert attempts(site.resume(half_written)) == {"main": 1, "write:first": 1, "write:second": 2}
    assert (len(site.rows("out.csv")), len(sql(sqlite_url, "SELECT * FROM t"))) == (2, 2)


def test_a_checkpoint_that_its_target_took_is_not_missed(site, sqlite_url):
    site.connect("db", sqlite_url)
    sql(sqlite_url, "CREATE TABLE t (id text UNIQUE, n bigint)", "INSERT INTO t VALUES ('b', 0)")
    site.put("in.csv", "id,n", "a,1", "b,2", "c,0")
    nodes = {"a": {"from": "rows", "steps": [POSITIVE]}, "b": {"from": "a"}}
    document = pipeline(nodes=nodes, outputs={"x": "a", "y": "b"})
    outputs = {"x": file("x.parquet", "drop"), "y": table("t", "append")}
    run = site.run(document, batch(outputs=outputs, rejected=file("rejected.csv", "append")))
    assert (statuses(run)["write:x"], run.status) == ("succeeded", "failed")
    assert not Checkpoints(site.checkpoints(run.id)).file("a", "output").exists()
    sql(sqlite_url, "DELETE FROM t")
    run = site.resume(run)
    assert (run.status, run.notes, attempts(run)["a"]) == ("succeeded", [], 1)


def test_two_outputs_of_one_node_are_two_files(site):
    run = site.run(
        COPIED, batch(outputs={name: file(f"{name}.parquet", "drop") for name in COPIED["outputs"]})
    )
    first, second = site.files / "first.parquet", site.files / "second.parquet"
    assert (run.status, first.read_bytes(), first.samefile(second)) == (
        "succeeded",
        second.read_bytes(),
        False,
    )


def test_it_is_refused_once_a_later_run_has_written(site):
    run = unwritable(site, pipeline())
    later = site.run(pipeline(), batch())
    with pytest.raises(Conflict, match=f'a later run, {later.id}, has written "out.csv"'):
        site.resume(run)
    assert (site.records[run.id], len(site.rows("out.csv"))) == (run, 2)


def test_it_is_refused_if_what_a_succeeded_node_used_has_changed(site, half_written):
    bound = site.orders[half_written.id].configuration
    for change, message in [
        ({"inputs": {"rows": file("other.csv")}}, 'the input "rows" has changed'),
        ({"inputs": {"rows": file("in.csv", properties={"decimal": ","})}}, 'the input "rows" has changed'),
        ({"outputs": bound["outputs"] | {"first": file("x.csv", "append")}}, 'target of "first" has changed'),
        ({"inputs": {}}, "the batch is not valid"),
    ]:
        with pytest.raises(Conflict, match=message):
            site.resume(half_written, bound | change)
    with pytest.raises(Conflict, match="version of the pipeline"):
        site.resume(half_written, pipeline={**COPIED, "steps": []})
    moved = bound | {"outputs": bound["outputs"] | {"second": file("x.csv", "append")}}
    assert site.resume(half_written, moved).status == "succeeded"
    assert site.lines("x.csv") == site.lines("out.csv")


def test_a_damaged_checkpoint_is_computed_again_from_those_before_it(site):
    run = unwritable(site, CHAINED)
    checkpoint = Checkpoints(site.checkpoints(run.id)).file("b", "output")
    content = bytearray(checkpoint.read_bytes())
    content[40] ^= 1
    checkpoint.write_bytes(content)
    site.put("in.csv", "id,n", "new,9")
    run = site.resume(run)
    assert (run.nodes["a"].attempts, run.nodes["b"].attempts) == (1, 2)
    assert '"b" are gone or damaged' in run.notes[0]
    assert site.lines("out.csv") == ["id,n,twice", "a,1,2", "b,2,4"]


def test_if_a_source_is_read_again_nothing_old_is_kept(site):
    document = pipeline(nodes={"a": {"from": "rows"}, "b": {"from": "rows"}}, outputs={"x": "a", "y": "b"})
    run = unwritable(
        site, document, batch(outputs={"x": file("out.csv", "append"), "y": file("y.csv", "drop")})
    )
    for node in ("rows", "a"):
        Checkpoints(site.checkpoints(run.id)).discard(node)
    site.put("in.csv", "id,n", "new,9")
    assert "read its sources anew" in site.resume(run).notes[0]
    assert site.lines("out.csv") == site.lines("y.csv") == ["id,n", "new,9"]


def test_lost_checkpoints_after_a_write_are_refused(site, half_written):
    shutil.rmtree(site.checkpoints(half_written.id))
    with pytest.raises(Conflict, match=r'"main" are gone.*written "out.csv" already.*mix old and new'):
        site.resume(half_written)


def test_a_site_that_lost_the_run_learns_from_the_targets_what_was_written(site):
    unwritten = unwritable(site, pipeline())
    site.close()
    shutil.rmtree(site.home / "runs")
    site.open()
    assert attempts(site.resume(unwritten)) == {"main": 2, "write:result": 2}

    # The gateway never heard of that success, and asks again.
    site.close()
    shutil.rmtree(site.home / "runs")
    site.open()
    run = site.resume(unwritten)
    assert (run.status, len(site.rows("out.csv"))) == ("succeeded", 2)
    assert "its target has the rows" in run.notes[0]
