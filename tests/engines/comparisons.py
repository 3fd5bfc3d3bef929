"""Seeded random patterns and joins. Each is given the function that asserts that two engines agree."""

import contextlib
import random

from tests.engines import random_pipelines
from tests.engines.running import plan_of
from tidegate.schema.errors import Invalid


def compare_patterns(assert_agree, seed):
    chance, steps = random.Random(seed), []
    while len(steps) < 40:
        source = random_pipelines.pattern(chance)
        shape = chance.choice(
            [
                "extract(s, '{}')",
                "extract(s, '{}', 1)",
                r"replace(s, '{}', '<\0>')",
                r"replace(s, '{}', '<\2\1>')",
            ]
        )
        step = {"derive": {"column": f"x{len(steps)}", "value": "regexp_" + shape.format(source)}}
        with contextlib.suppress(Invalid):
            plan_of({"s": "text"}, [step])
            steps.append(step)
    records = [{"s": "".join(chance.choices("aab,é1 \nÉ😀", k=chance.randint(0, 8)))} for _ in range(60)]
    print(steps)
    assert_agree(plan_of({"s": "text"}, steps), records)


def compare_joins(assert_agree, seed):
    chance = random.Random(seed)

    def table(size):
        return [{"k": chance.choice([None, 1, 2, 3, 4]), "v": place} for place in range(size)]

    def join(name):
        how = chance.choice(["left", "left", "inner", "anti"])
        columns = {} if how == "anti" else {name: "v"}
        return {"join": {"with": "other", "on": ["k"], "how": how, "many": True, "columns": columns}}

    steps = [{"check": {"rule": "v <> 2"}}, join("a"), {"filter": {"where": "v <> 5"}}, join("b")]
    plan = plan_of({"k": "integer", "v": "integer"}, steps, {"other": {"k": "decimal(4,1)", "v": "text"}})
    assert_agree(plan, table(20), other=table(6))
