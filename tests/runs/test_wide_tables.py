"""A table of many columns costs in proportion to them."""

import polars as pl
import pytest

from tests.engines.running import as_batch, on_rows, plan_of
from tests.runs.site import batch, file, pipeline
from tidegate.engines.frame.nodes import read_and_run
from tidegate.engines.frame.stacking import FEWEST_COLUMNS, MOST_COLUMNS


@pytest.mark.parametrize("on_error", ["reject", "clear"])
def test_the_query_gets_no_deeper_with_each_column(on_error):
    def stages(width):
        names = [f"c{place}" for place in range(width)]
        steps = [{"check": {"rule": f"{name} + 1 > 0"}} for name in names]
        plan = plan_of({"columns": dict.fromkeys(names, "integer"), "on_error": on_error}, steps)
        _, node = read_and_run(plan, "main", pl.LazyFrame({name: ["1"] for name in names}), {})
        return node.rows.explain(optimized=False).count("SELECT")

    assert 0 < stages(64) - stages(16) < 10


@pytest.mark.parametrize("on_error", ["reject", "clear"])
@pytest.mark.parametrize("type_", ["date", "timestamp", "timestamptz"])
def test_many_columns_of_times_are_read_as_each_is_alone(type_, on_error):
    names = [f"c{place}" for place in range(MOST_COLUMNS + FEWEST_COLUMNS)]
    plan = plan_of({"columns": dict.fromkeys(names, type_), "on_error": on_error}, [])
    odd = ["29 Feb 2024", "0001-01-01", "2024-02-03 10:30 +01:00", "02/03/2024", "2023-02-29", "x", " ", None]
    good = "2024-02-{:02}" + ("T00:00:00Z" if type_ == "timestamptz" else "")
    row = {name: good.format(1 + place % 28) for place, name in enumerate(names)}
    records = [row | {name: cell, names[-2]: cell} for cell in odd for name in ("c0", "c70", names[-1])]
    assert as_batch(plan, records) == on_rows(plan, records)
    assert as_batch(plan, [])["records"] == []


def test_long_rows_pass_steps_that_wait_for_other_rows(site):
    """Only a few batches of them are let in at a time, which must not hold up such steps."""
    rows = 12_000
    site.put("in.csv", "n,text", *(f"{n},{'x' * 4000}" for n in range(rows)))
    site.put("more.csv", "n", "1")
    steps = [{"distinct": {"columns": "n"}}, {"join": {"with": "more", "on": "n", "how": "anti"}}]
    nodes = {
        "joined": {"from": "rows", "steps": steps},
        "sorted": {"from": "joined", "steps": [{"sort": {"by": "n", "descending": True}}]},
    }
    inputs = {name: {"columns": {"n": "integer"}} for name in ("rows", "more")}
    bound = batch(
        inputs={"rows": file("in.csv"), "more": file("more.csv")},
        outputs={"result": file("out.parquet", "drop")},
    )
    run = site.run(pipeline(inputs=inputs, nodes=nodes, outputs={"result": "sorted"}), bound)
    assert run.status == "succeeded", run.error
    assert pl.read_parquet(site.files / "out.parquet")["n"].to_list() == [*range(rows - 1, 1, -1), 0]
