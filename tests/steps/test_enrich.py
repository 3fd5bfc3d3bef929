import pytest

from tests.engines.running import ENGINES, plan_of
from tidegate.schema.errors import BadData, Invalid
from tidegate.steps.reference_data import ReferenceData

DATA = ReferenceData(
    ["a", "b", "v"],
    [["1:x", "", "one"], ["", "1:x", "two"], ["x", None, "none"], ["r", "r", "1"], ["r", "r", "2"]],
)
COLUMNS = {"a": "text", "b": "text"}


@pytest.mark.parametrize("run", ENGINES)
def test_keys_match_as_in_a_join(run):
    plan = plan_of(COLUMNS, [{"enrich": {"reference": "mine", "on": ["a", "b"], "data": DATA.packed}}])
    rows = [{"a": "1:x", "b": ""}, {"a": "", "b": "1:x"}, {"a": "x", "b": None}, {"a": "1:", "b": "x"}]
    assert [each["v"] for each in run(plan, rows)["records"]] == ["one", "two", None, None]
    with pytest.raises(BadData, match='row 2: v: "mine" has this row\'s key more than once'):
        run(plan, [rows[0], {"a": "r", "b": "r"}])


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (COLUMNS, {"reference": "mine", "on": ["a"]}, "without a gateway there are only countries and"),
        ({"n": "integer"}, {"reference": "countries", "on": {"n": "numeric"}}, "convert one of them"),
        ({"name": "text"}, {"reference": "countries", "on": {"name": "alpha_2"}}, "two columns would be"),
    ],
)
def test_wrong_options(columns, options, message):
    with pytest.raises(Invalid, match=message):
        plan_of(columns, [{"enrich": options}])
