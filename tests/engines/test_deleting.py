"""Deleting a class of characters takes another way through many rows than through a few."""

import random

import pytest

from tests.engines.running import as_batch, on_rows, plan_of


@pytest.mark.parametrize("alphabet", ["019az -.\n\t\x7fé\xa0٣😀", "1a\0"])
@pytest.mark.parametrize(
    "pattern",
    [
        "[^0-9]+",
        r"\D",
        r"[-. \n]",
        r"[^\x00a]",
        r"[\x00-9]+",
        r"\s",
        r"[\xe9]",
        "[é]",
        "[a-z0-9]",
        r"[^\x00-\x7f]",
    ],
)
def test_agrees_with_the_row_engine(pattern, alphabet):
    chance = random.Random(1)
    cells = ["".join(chance.choices(alphabet, k=chance.choice([0, 1, 5, 30]))) for _ in range(9000)]
    records = [{"a": None if place % 7 == 0 else cell} for place, cell in enumerate(cells)]
    plan = plan_of(
        {"a": "text"}, [{"derive": {"column": "a", "value": f"regexp_replace(a, '{pattern}', '')"}}]
    )
    assert as_batch(plan, records)["records"] == on_rows(plan, records)["records"]
