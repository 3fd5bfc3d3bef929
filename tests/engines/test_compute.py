"""A Python function over all rows at once."""

from dataclasses import replace

import pyarrow as pa
import pytest

from tests.engines.running import as_batch, on_frames, plan_of
from tidegate.plan.model import PlannedStep
from tidegate.schema.errors import BadData
from tidegate.schema.types import INTEGER
from tidegate.steps.operations import Compute, Computed

pytestmark = pytest.mark.parametrize("run", [on_frames, as_batch])


def computing(function, steps):
    plan = plan_of({"*": "integer"}, steps)
    node, operation = plan.nodes["main"], Compute(("*",), {"total": INTEGER}, function)
    steps = (*node.steps, PlannedStep("sum", (operation,)))
    return replace(
        plan, nodes={"main": replace(node, steps=steps, schema=operation.schema_after(node.schema))}
    )


def with_total(table):
    cells = table["*"].to_pylist()
    return Computed(pa.table({"total": pa.array([sum(cells) + cell for cell in cells], pa.int32())}), {})


def test_it_sees_the_rows_that_go_on(run):
    records = [{"*": cell} for cell in (1, -5, "x", 2)]
    answer = run(computing(with_total, [{"check": {"rule": '"*" > 0'}}]), records)
    assert answer["records"] == [{"*": 1, "total": 4}, {"*": 2, "total": 5}]
    assert [each["index"] for each in answer["rejected"]] == [1, 2]
    assert run(computing(with_total, []), records[:2])["records"][1] == {"*": -5, "total": -9}


def test_its_error_comes_out_and_no_rows_need_no_call(run):
    def refuse(table):
        raise BadData("too many pairs")

    with pytest.raises(BadData, match=r'^step "sum" of "main": too many pairs$'):
        run(computing(refuse, []), [{"*": 1}])
    assert run(computing(refuse, []), [])["records"] == []
    assert run(computing(refuse, [{"filter": {"where": "false"}}]), [{"*": 1}])["filtered"] == [0]
