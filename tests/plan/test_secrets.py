"""Which columns rejected rows hide."""

import pytest

from tests.engines.running import plan_of
from tidegate.plan.secrets import hiding_secrets

COLUMNS = dict.fromkeys(("id", "a", "b"), "text")


def mask(name):
    return {"mask": {"columns": [name]}}


def derive(name, value):
    return {"derive": {"column": name, "value": value}}


def hidden(plan, **datasets):
    plan = hiding_secrets(plan, {name: name for name in plan.inputs} | datasets)
    return {
        name: " ".join(sorted(each.hidden.secret)) for name, each in {**plan.inputs, **plan.nodes}.items()
    }


@pytest.mark.parametrize(
    ("steps", "secret"),
    [
        ([derive("c", "a")], ""),
        ([{"mask": {"columns": ["a"], "enabled": False}}], ""),
        ([mask("A")], "a"),
        ([{"trim": {"columns": ["a", "b"]}}, mask("a")], "a"),
        ([{"rename": {"columns": {"a": "b", "b": "a"}}}, mask("a")], "b"),
        ([derive("c", "a || b"), mask("c")], "a b"),
        ([derive("a", "b"), mask("a")], "b"),
        ([{"parse_email": {"column": "a"}}, mask("a_local")], "a"),
        ([mask("a"), derive("c", "a || b")], "a"),
        ([{"group": {"by": "id", "aggregates": {"c": "max(a)", "n": "count(a)"}}}, mask("c")], "a"),
    ],
)
def test_a_masked_value_is_followed_back_to_its_input(steps, secret):
    assert hidden(plan_of(COLUMNS, steps))["rows"] == secret


def test_copies_and_parts_are_hidden_in_every_branch_and_masked_values_are_not():
    nodes = {
        "parts": {"from": "rows", "steps": [derive("bank", "left(a, 6)"), derive("other", "b")]},
        "safe": {"from": "parts", "steps": [mask("a")]},
        "after": {"from": "safe", "steps": []},
        "aside": {"from": "parts", "steps": [{"rename": {"columns": {"a": "c"}}}]},
        "further": {"from": "aside", "steps": []},
    }
    found = hidden(plan_of(COLUMNS, nodes=nodes, outputs={"one": "after", "two": "further"}))
    assert found == {
        "rows": "a",
        "parts": "a",
        "safe": "a bank",
        "after": "bank",
        "aside": "a bank",
        "further": "a bank c",
    }


@pytest.mark.parametrize(
    ("steps", "rows", "more", "main"),
    [
        ([{"join": {"with": "more", "on": {"id": "key"}}}, mask("c")], "", "c", ""),
        ([{"join": {"with": "more", "on": {"a": "key"}}}, mask("a")], "a", "key", "a"),
        ([{"union": {"with": "more", "allow_missing": True}}, mask("c")], "", "c", "c"),
        ([mask("a"), {"join": {"with": "more", "on": {"a": "key"}}}], "a", "", "a"),
    ],
)
def test_a_value_is_followed_into_other_inputs(steps, rows, more, main):
    plan = plan_of(COLUMNS, steps, {"more": {"key": "text", "c": "text"}})
    assert hidden(plan) == {"rows": rows, "more": more, "main": main}


def test_two_inputs_of_one_dataset_have_the_same_secrets():
    nodes = {"one": {"from": "rows", "steps": [mask("a")]}, "two": {"from": "ids", "steps": []}}
    plan = plan_of(COLUMNS, None, {"ids": {"id": "text"}}, nodes=nodes, outputs={"one": "one", "two": "two"})
    assert hidden(plan)["two"] == ""
    assert hidden(plan, ids="rows") == dict.fromkeys(("rows", "ids", "one", "two"), "a")
