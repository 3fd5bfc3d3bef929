"""Large batches take other ways to change case and to check shapes, and must give the same results."""

import random

import polars as pl
import pytest

from tests.engines.running import exactly, on_rows, plan_of
from tidegate.engines.frame.memory import result_of
from tidegate.engines.frame.nodes import read_and_run
from tidegate.engines.frame.text_bytes import LARGE_BATCH_ROWS, expecting_batches_of


def run(plan, cells, batch_rows):
    with expecting_batches_of(batch_rows):
        read, node = map(result_of, read_and_run(plan, "main", cells.to_frame("a").lazy(), {}))
    return exactly(node.rows.drop("_row").to_dicts()), read.rejected, node.rejected


def require_agreement(plan, texts):
    """The column starts inside its buffers, and its null slots still hold text."""
    padded = pl.Series("a", ["1", *texts, "x"], pl.String)
    cells = pl.select(pl.when(pl.int_range(len(padded)) % 11 != 5).then(padded)).to_series()[1:-1]
    large = run(plan, cells, LARGE_BATCH_ROWS)
    assert large == run(plan, cells, 1)
    assert large[0] == exactly(on_rows(plan, cells.to_frame("a").to_dicts())["records"])
    return large


def variants(chance, usual, count, signs, longest):
    """Returns the usual texts with other digits, and so many with a sign added, dropped or replaced."""
    texts = [
        "".join(
            chance.choice("0123456789") if each.isdigit() and chance.random() < 0.3 else each for each in text
        )
        for text in chance.choices(usual, k=600)
    ]
    for text in chance.choices(texts, k=count):
        at = chance.randrange(len(text))
        texts.append(text[:at] + chance.choice(["", *signs]) + text[at + chance.randrange(2) :])
    return [text for text in texts if len(text.encode()) <= longest]


DAMAGE = pytest.mark.parametrize(("damaged", "longest"), [(0, 12), (40, 12), (1000, 12), (40, 20)])


@DAMAGE
@pytest.mark.parametrize("type_", ["decimal(6,2)", "decimal(2,2)", "decimal(12,0)"])
def test_decimals(type_, damaged, longest):
    usual = ["1234.56", "-0.5", "0.25", "7", "1.500", "12345.6", "123456789012", "1234567890.120"]
    texts = variants(random.Random(damaged), usual, damaged, "01.-+e_ ,\0/:٣", longest)
    rows, rejected, _ = require_agreement(plan_of({"a": type_}, []), texts)
    assert rows and rejected


@DAMAGE
@pytest.mark.parametrize("layout", [None, "%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%Y%m%d", "%d%b%Y", "%Y0%m%d"])
def test_dates(layout, damaged, longest):
    days = [("2024", "02", "29"), ("0000", "01", "01"), ("9999", "12", "31"), ("1999", "1", "5")]
    spelt = (layout or "%Y-%m-%d").replace("%b", "Feb")
    usual = [spelt.replace("%Y", year).replace("%m", month).replace("%d", day) for year, month, day in days]
    texts = variants(random.Random(damaged), [*usual, "2024-01-01 00:00"], damaged, "01-+ ./\0٣", longest)
    convert = {"convert": {"column": "a", "to": "date", "formats": [layout]}}
    plan = plan_of({"a": "text"}, [convert]) if layout else plan_of({"a": "date"}, [])
    rows, *rejected = require_agreement(plan, texts)
    assert rows and any(rejected)


@pytest.mark.parametrize("case", ["lower", "upper"])
@pytest.mark.parametrize("share", [0, 0.005, 0.5])
def test_letter_case(case, share):
    chance, ascii_ = random.Random(1), [*map(chr, range(128))]
    texts = [
        "".join(chance.choice("éÉßİΣжǅ😀ꞔ" if chance.random() < share else ascii_) for _ in range(length))
        for length in chance.choices([0, 1, 5, 12, 13, 40], k=2000)
    ]
    require_agreement(plan_of({"a": "text"}, [{"change_case": {"columns": ["a"], "to": case}}]), texts)


@pytest.mark.parametrize("texts", [[], [None], [""], ["", None, ""]])
@pytest.mark.parametrize(
    "value", ["upper(a)", "cast(a as date)", "cast(a as decimal(5,2))", "a || upper('b')"]
)
def test_a_batch_without_text(value, texts):
    require_agreement(plan_of({"a": "text"}, [{"derive": {"column": "a", "value": value}}]), texts)
