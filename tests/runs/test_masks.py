"""What a pipeline masks stays out of its rejected rows."""

import polars as pl
import pytest

from tests.engines.running import ENGINES, plan_of
from tests.runs.site import POSITIVE, batch, file, pipeline
from tidegate.plan.secrets import MASKED, STILL_MASKED
from tidegate.schema.errors import Conflict

COLUMNS = {"n": "integer", "card": "text"}
MASK = {"mask": {"columns": ["card"], "keep_last": 4}}
CARDS = pipeline(inputs={"rows": {"columns": COLUMNS}}, steps=[MASK, POSITIVE])
LINES = ["n,card,note", "1,4111111111111111,a", "0,4222222222222222,b", "x,4333333333333333,c", "0,,d"]
SHIFTED = ["5,x,4444444444444444,e", "4555555555555555,f"]


def cells(site, name):
    return [(row["_step"], row["n"], row["card"], row["note"]) for row in site.rows(name)]


def test_rejected_rows_and_their_checkpoints_hide_a_masked_column(site):
    site.put("in.csv", *LINES, *SHIFTED)
    bound = batch(rejected=file("rejected.csv", "append"), max_rejected="1")
    failed = site.run(CARDS, bound)
    assert cells(site, "rejected.csv") == [
        ("positive", "0", MASKED, "b"),
        ("read", "x", MASKED, "c"),
        ("positive", "0", "", "d"),
        ("read", MASKED, MASKED, MASKED),
        ("read", MASKED, MASKED, ""),
    ]
    kept = "".join(
        pl.read_parquet(each).write_csv() for each in site.checkpoints(failed.id).glob("*.parquet")
    )
    assert "************1111" in kept
    assert not any(digit * 15 in kept + repr(failed) for digit in "12345")

    with pytest.raises(Conflict, match='"unmasked" has changed'):
        site.resume(failed, bound | {"rejected": file("rejected.csv", "append", unmasked=True)})


def test_a_row_that_is_fed_back_needs_its_real_value(site):
    site.put("in.csv", *LINES[:4])
    site.run(CARDS, batch(rejected=file("rejected.csv", "append")))
    header, second, third = site.lines("rejected.csv")
    mended = third.replace(f"x,{MASKED}", "3,4333333333333333")
    site.put("mended.csv", header, second.replace(f"0,{MASKED}", f"2,{MASKED}"), mended)
    bound = batch(inputs={"rows": file("mended.csv")}, rejected=file("again.csv", "append"))
    assert site.run(CARDS, bound).status == "succeeded"
    assert site.lines("out.csv")[1:] == ["1,************1111,a", "3,************3333,c"]
    assert [row["_reason"] for row in site.rows("again.csv")] == [f"card: {STILL_MASKED}"]

    without_mask = site.run(CARDS | {"steps": [POSITIVE]}, bound)
    assert without_mask.nodes["main"].rejected_by_step == {"read": 1}


@pytest.mark.parametrize("run", ENGINES)
@pytest.mark.parametrize("on_error", ["reject", "clear"])
def test_every_engine_rejects_the_marker(run, on_error):
    plan = plan_of({"columns": COLUMNS, "on_error": on_error}, [MASK])
    assert run(plan, [{"n": "x", "card": f"{MASKED} ****1111"}])["rejected"] == [
        {"index": 0, "node": "main", "step": "read", "reason": f"card: {STILL_MASKED}"}
    ]


def test_a_value_is_hidden_in_other_nodes_and_after_steps_over_the_whole_dataset(site):
    site.put("in.csv", *LINES[:3])
    site.put("more.csv", "n,pan", "-1,4666666666666666", "y,4777777777777777")
    nodes = {
        "renamed": {"from": "more", "steps": [{"rename": {"columns": {"pan": "card"}}}]},
        "united": {
            "from": "rows",
            "steps": [{"union": {"with": "renamed"}}, {"sort": {"by": "n"}}, POSITIVE],
        },
        "safe": {"from": "united", "steps": [MASK]},
        "after": {"from": "safe", "steps": [{"check": {"name": "late", "rule": "n > 1"}}]},
    }
    inputs = {"rows": {"columns": COLUMNS}, "more": {"columns": {"n": "integer", "pan": "text"}}}
    bound = batch(
        inputs={"rows": file("in.csv"), "more": file("more.csv")}, rejected=file("rejected.csv", "append")
    )
    run = site.run(pipeline(inputs=inputs, nodes=nodes, outputs={"result": "after"}), bound)
    assert run.status == "succeeded", run.error
    assert [(row["n"], row["card"] + row["pan"]) for row in site.rows("rejected.csv")] == [
        ("y", MASKED),
        ("-1", MASKED),
        ("0", MASKED),
        ("1", f"{MASKED} ************1111"),
    ]


def test_a_line_that_is_not_json_is_hidden_whole(site):
    site.put("in.jsonl", '{"note": "a", "n": 1, "card": "1"}', '{"card": "4222222222222222"')
    site.run(CARDS, batch(inputs={"rows": file("in.jsonl")}, rejected=file("rejected.csv", "append")))
    assert cells(site, "rejected.csv") == [("read", "", "", MASKED)]
