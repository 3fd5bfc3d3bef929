"""Writes the manual's table of the steps that each warehouse can run."""

from tidegate.connections.sql.warehouse.dialect import Dialect
from tidegate.engines.registry import ENGINES
from tidegate.engines.sql.abilities import needs_python, plan_of_example, refusal
from tidegate.engines.sql.kind import SqlKind
from tidegate.steps.catalog import built_in_steps
from tidegate.steps.operations import Operation


def steps_by_engine() -> str:
    """Returns a Markdown table of the steps of which some example needs more than a warehouse's SQL."""

    def support(dialect: type[Dialect], examples: list[list[Operation]]) -> str:
        lacks = [[lack for each in example if (lack := refusal(dialect, each))] for example in examples]
        if refused := dict.fromkeys(lack for each in lacks for lack in each):
            return f"{'no' if all(lacks) else 'partly'}: cannot {' or '.join(refused)}".replace("*", "\\*")
        return "in Python" if any(needs_python(dialect, each) for one in examples for each in one) else "yes"

    dialects = [each.dialect for each in ENGINES.all().values() if isinstance(each, SqlKind)]
    rows, plain = [["step", *(each.title for each in dialects)], ["---"] * (len(dialects) + 1)], []
    for keyword, step in sorted(built_in_steps().items()):
        plans = [plan_of_example(keyword, example) for example in step.examples]
        examples = [list(plan.nodes["main"].operations()) for plan in plans]
        cells = [support(dialect, examples) for dialect in dialects]
        if set(cells) == {"yes"}:
            plain.append(f"`{keyword}`")
        else:
            rows.append([f"`{keyword}`", *cells])
    rows.insert(2, [", ".join(plain), *["yes"] * len(dialects)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
