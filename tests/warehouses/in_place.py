"""What every warehouse promises of an output that replaces its input. Each one's test file imports this."""

import pytest

from tests.databases import writing
from tests.runs.site import ROWS, batch, pipeline
from tests.warehouses.suite import table


@pytest.mark.parametrize(("engine", "source"), [("cloud/lake", "rows"), ("cloud", "seen")])
def test_an_output_that_replaces_its_input_loses_no_later_row(site, tmp_path, engine, source):
    def run(statement):
        site.lake.pooled(lambda session: session.run(statement.format(*map(session.path, ("rows", "seen")))))

    site.lake.write("rows", writing(tmp_path, {"id": ["a", "x"], "n": [1, 0]}, run=0))
    run("CREATE VIEW {1} AS SELECT * FROM {0}")
    bound = batch(
        engine=engine, inputs={"rows": table(source)}, outputs={"result": table("rows", "truncate")}
    )
    record = site.run(pipeline(), bound)
    assert "nowhere to keep rejected rows" in record.error
    run("INSERT INTO {0} VALUES ('c', 3)")
    record = site.resume(record, bound | {"rejected": table("rejected", "append"), "max_rejected": "1"})
    assert "has changed since the run read it" in record.error
    record = site.resume(record)
    assert record.status == "succeeded", record.error
    assert sorted(row["id"] for row in site.read("rows")) == ["a", "c"]

    other = {"outputs": {"result": table("other", "drop")}, "rejected": table("rejected", "truncate")}
    assert "the run that rejected them replaced its input" in site.run(pipeline(), bound | other).error
    assert [row["_reason"] for row in site.read("rejected")] == ["n > 0: false [its source is replaced]"]


@pytest.mark.parametrize("engine", ["cloud/lake", "cloud"])
def test_an_output_may_replace_an_input_that_does_not_exist_yet(site, engine):
    site.load("rows", {"id": ["a"], "n": [1]})
    steps = [{"union": {"with": "seen"}}]
    inputs = {"rows": table("rows"), "seen": table("seen", if_missing="empty")}
    bound = batch(engine=engine, inputs=inputs, outputs={"result": table("seen", "truncate")})
    record = site.run(pipeline(inputs={"rows": ROWS, "seen": ROWS}, steps=steps), bound)
    assert (record.error, site.read("seen")) == (None, [{"id": "a", "n": 1}])
