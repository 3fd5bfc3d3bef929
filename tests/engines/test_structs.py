"""A request that is read as structs gets, byte for byte, what it gets as dictionaries."""

import json
import random

import pytest

from tests.engines.running import further_inputs, plan_of
from tidegate.engines.row.program import RowProgram
from tidegate.schema.errors import TidegateError
from tidegate.services.bodies import MAX_RECORDS, RequestReader, write_answer

STEPS = [
    {"derive": {"column": "wörter", "value": "upper(a)"}},
    {"filter": {"where": "a <> 'gone'"}},
    {"drop_columns": {"columns": ["a"]}},
]
CELLS = ['"x"', '"gone"', '" 12 "', '"2024-02-29"', '"10:30"', '"\\":"', '"é\\n"', "null"]
ODD_CELLS = [
    "1",
    "-0",
    "1.50",
    "1e400",
    "9" * 30,
    "true",
    "[1]",
    '{"k":1,"k":2}',
    "[" * 40 + "]" * 40,
    '"\\ud800"',
]


def outcomes(plan, bodies):
    """Of each body by both ways, and how many were read as structs."""
    program, request = RowProgram(plan, plan.outputs["result"]), plan.inputs["rows"]
    as_structs = 0

    def outcome(read, body):
        nonlocal as_structs
        try:
            records = read(body)
            as_structs += any(type(each) is not dict for each in records)
            return write_answer(program(records, further_inputs(plan, {})))
        except TidegateError as error:
            return repr(error)

    readers = [
        RequestReader(request.schema, request.extra == "pass", struct=each) for each in (program.struct, None)
    ]
    quick, plain = ([outcome(read, body) for body in bodies] for read in readers)
    return quick, plain, as_structs


def body(chance):
    def record():
        names = chance.choice(
            [["a", "b"]] * 12 + [["b", "a"], ["a"], ["a", "B"], ["a", "b", "b"], ["a", "b", "c"]]
        )
        colon = chance.choice([":", ": ", ":", " :"])
        return (
            "{" + ",".join(f'"{name}"{colon}{chance.choice(CELLS * 4 + ODD_CELLS)}' for name in names) + "}"
        )

    start = chance.choice([""] * 20 + ['"records":[],', '"other":1,'])
    return f'{{{start}"records":[{",".join(record() for _ in range(chance.randrange(4)))}]}}'.encode()


@pytest.mark.parametrize("extra", ["pass", "refuse"])
@pytest.mark.parametrize("type_", ["text", "date", "integer", "float", "decimal(5,2)", "boolean"])
def test_any_request(type_, extra):
    chance = random.Random(1)
    plan = plan_of({"columns": {"a": "text", "b": type_}, "extra": extra}, STEPS)
    quick, plain, as_structs = outcomes(plan, [body(chance) for _ in range(1000)])
    assert quick == plain and as_structs > 100


@pytest.mark.parametrize("name", ['5" pipe', "back\\slash", "f1", "__class__", "two words", "日本"])
def test_any_name(name):
    request = json.dumps({"records": [{name: "x", "f0": "y"}]}, ensure_ascii=False).encode()
    quick, plain, _ = outcomes(
        plan_of({name: "text", "f0": "text"}, [{"trim": {"columns": ["f0"]}}]), [request]
    )
    assert quick == plain and json.loads(quick[0])["records"] == [{name: "x", "f0": "y"}]


def test_too_many_records_are_refused():
    request = json.dumps({"records": [{"a": ""}] * (MAX_RECORDS + 1)}).encode()
    quick, _, _ = outcomes(plan_of({"a": "text"}, STEPS), [request])
    assert "at most 100,000 records" in quick[0]
