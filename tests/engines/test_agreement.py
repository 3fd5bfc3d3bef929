"""Seeded random pipelines and cells give the same rows and rejections on both engines.

`TIDEGATE_SEEDS=500` tries many more.
"""

import os
import random
import re
import sys
from datetime import date, datetime

import polars as pl
import pytest

from tests.engines.running import as_batch, exactly, on_rows, plan_of
from tidegate.engines.frame.primitives import SETTLED
from tidegate.schema.cells import WHITESPACE
from tidegate.schema.errors import Invalid

seeded = pytest.mark.parametrize("seed", range(int(os.environ.get("TIDEGATE_SEEDS", 8))))

DECIMALS = ["0", "1", "-1", "0.5", "-2.5", "0.05", "12.25", "-0.01", "999.99", "3", "7"]
CELLS = {
    "text": [
        "",
        " ",
        "a",
        "A b",
        " x\t",
        "straße",
        "İΣ",
        "ɤ",
        "😀,é",
        "a,b,,c",
        "12",
        " 1.5",
        "2024-02-29",
        "%_",
    ],
    "integer": [0, 1, -1, 2, 3, -7, 10, 2**31, 2**53 + 1, 2**63 - 1, -(2**63)],
    "float": [*DECIMALS, "-0.0", "0.1", "2.675", "1e-7", "1e15", "1e16", "1e308", "5e-324", "123456.789"],
    "decimal(5,2)": DECIMALS,
    "decimal(38,6)": [*DECIMALS, "9" * 32 + ".999999", "-1e31", "1e12", "0.000001"],
    "decimal(38,37)": ["0", "0.5", "-9.5", "1e-37", "9." + "9" * 37],
    "boolean": [True, False],
    "date": ["0001-01-01", "1969-12-31", "2024-02-29", "9999-12-31"],
    "timestamp": ["0001-01-01", "1969-12-31 23:59:59.999999", "2024-02-29", "9999-12-31 23:59:59"],
    "timestamptz": ["1969-12-31T23:00:00-01:00", "2024-02-29T12:00:00.25Z"],
}
COLUMNS = {f"c{place}": type_ for place, type_ in enumerate(["text", "integer", *CELLS])}
_NUMBER_CASTS = [
    f"{cast}({{{of}}} as {to})" for cast in ("cast", "try_cast") for of in "NT" for to in list(CELLS)[1:6]
]
SHAPES = {
    "T": [
        *("upper({T})", "lower({T})", "trim({T})", "ltrim({T}, 'a ')", "{T} || {N}", "{D} || {B}"),
        *("substring({T}, {I}, {I})", "left({T}, {I})", "right({T}, {I})", "split_part({T}, ',', {I})"),
        *("replace({T}, {T}, {T})", "replace({T}, 'a', '$1')", "nullif({T}, {T})", "coalesce({T}, {T})"),
        "case when {B} then {T} when {B} then {T} end",
    ],
    "I": ["length({T})", "{I} + {I}", "{I} * {I}", "{I} % {I}", "- {I}", "year({D})", "cast({N} as integer)"],
    "N": [
        *("{N} + {N}", "{N} - {N}", "{N} * {N}", "{N} / {N}", "abs({N})", "round({N})", "round({N}, 1)"),
        *("coalesce({N}, {N})", "case when {B} then {N} else {N} end", "{I}", *_NUMBER_CASTS[::3]),
        *_NUMBER_CASTS[1:10:2],
    ],
    "B": [
        *("{N} < {N}", "{N} = {N}", "{T} >= {T}", "{D} <= {D}", "{B} and {B}", "{B} or {B}", "not {B}"),
        *("{N} is null", "{N} in (0, 1, 0.5)", "{T} in ('a', '')", "{N} between {N} and {N}", "{B} > {B}"),
        *(
            "{T} like '%a_%'",
            "regexp_like({T}, '^\\p{{L}}+$')",
            "starts_with({T}, {T})",
            "cast({I} as boolean)",
        ),
    ],
    "D": ["date({D})", "try_cast({T} as date)", "coalesce({D}, {D})", "cast({D} as date)"],
}
LEAVES = {
    "T": ["c0", "c2", "c0", "'a'", "''"],
    "I": ["c1", "c3", "c1", "2", "1"],
    "N": ["c1", "c4", "c5", "c5", "c6", "c7", "0.1", "3", "1e1"],
    "B": ["c8", "c8", "true", "cast(null as boolean)"],
    "D": ["c9", "c10", "c9", "c11", "date '2024-02-29'"],
}


def expression(chance, kind, depth):
    if depth == 0 or chance.random() < 0.15:
        return chance.choice(LEAVES[kind])
    shape = re.sub(
        r"(?<!{){(\w)}", lambda m: expression(chance, m[1], depth - 1), chance.choice(SHAPES[kind])
    )
    return f"({shape.replace('{{L}}', '{L}')})"


def step(chance, place):
    on_error = chance.choice(["reject", "clear", "clear"])
    condition = expression(chance, "B", 2)
    return chance.choice(
        [
            {"check": {"rule": f"{condition} or c1 <> 3", "on_error": on_error}},
            {"filter": {"where": f"{condition} or c3 <> 2", "on_error": on_error}},
            {"derive": {"column": "c0", "value": expression(chance, "T", 2), "on_error": "keep"}},
            *(
                {
                    "derive": {
                        "column": f"x{place}",
                        "value": expression(chance, kind, 3),
                        "on_error": on_error,
                    }
                }
                for kind in "TTNNNIBBD"
            ),
        ]
    )


def assert_agree(plan, records, **tables):
    one, other = on_rows(plan, records, **tables), as_batch(plan, records, **tables)
    assert one["rejected"] == other["rejected"]
    assert one["filtered"] == other["filtered"]
    assert exactly(one["records"]) == exactly(other["records"])


@seeded
def test_pipelines(seed):
    chance, compared = random.Random(seed), 0
    records = [
        {name: chance.choice([None, *CELLS[type_] * 2]) for name, type_ in COLUMNS.items()} for _ in range(60)
    ]
    while compared < 8:
        steps = [step(chance, place) for place in range(3)]
        try:
            plan = plan_of(COLUMNS, steps)
        except Invalid:
            continue
        print(steps)
        assert_agree(plan, records[: chance.choice([1, 60, 60, 60])])
        compared += 1


def mangled(chance, text):
    for _ in range(chance.choice([0, 1, 1, 2])):
        at = chance.randint(0, len(text))
        text = text[:at] + chance.choice(["", "", *"0019 .,-+eE:TZ_/١\t"]) + text[at + chance.randint(0, 1) :]
    return text


@seeded
def test_reading_declared_types(seed):
    chance = random.Random(seed)
    plain = {**CELLS, "decimal(2,2)": DECIMALS, "decimal(3,0)": DECIMALS}
    plain["timestamp"] = [*CELLS["timestamp"], "2024-02-29T10:00:59", "2023-12-31 00:00:00.100"]
    columns = {"columns": {type_: type_ for type_ in plain}, "on_error": "clear"}
    records = [{name: mangled(chance, str(chance.choice(plain[name]))) for name in plain} for _ in range(400)]
    assert_agree(plan_of(columns, []), records)


@seeded
def test_formats(seed):
    chance = random.Random(seed)
    layouts = ["%d/%m/%Y", "%m/%d/%Y", "%Y%m%d", "%d %b %Y", "%B %d, %Y", "%d%b%Y", "%Y-%m-%d %H:%M:%S"]
    times = (datetime.fromordinal(chance.randint(date(1000, 1, 1).toordinal(), 800_000)) for _ in range(400))
    records = [{"s": mangled(chance, time.strftime(chance.choice(layouts)))} for time in times]
    for type_ in ("date", "timestamp"):
        assert_agree(
            plan_of({"s": "text"}, [{"convert": {"column": "s", "to": type_, "formats": layouts}}]), records
        )


@seeded
def test_joins(seed):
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


def test_every_character():
    """Where the Polars engine trusts Polars, and Python's tables are the meaning."""
    characters = [chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code < 0xE000]
    column = pl.Series(characters)
    assert set(column.filter(column.str.strip_chars() == "")) == set(WHITESPACE)
    newer = [each for each in characters if "\u0180" <= each <= "\u03ff" or "\ua700" <= each <= "\ua7ff"]
    records = [{"s": each} for each in (*column.filter(column.str.contains(f"[{SETTLED}]")), *newer)]
    categories = ["L", "Lu", "Ll", "M", "N", "Nd", "P", "S", "Z"]
    tests = " || ".join(f"regexp_like(s, '\\p{{{each}}}')" for each in categories)
    few = [each for each in records if not "\u4e10" < each["s"] < "\ua700" and not each["s"] > "\uac10"]
    assert_agree(plan_of({"s": "text"}, [{"derive": {"column": "s", "value": tests}}]), few)
    assert_agree(
        plan_of({"s": "text"}, [{"derive": {"column": "s", "value": "upper(s) || lower('a' || s)"}}]), records
    )
