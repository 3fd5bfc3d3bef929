"""Seeded customers, dirty in the ways that typed-in data is, and the pipeline that cleans them."""

import random
from pathlib import Path

import numpy as np
import polars as pl

PIPELINE = """
kind: pipeline
name: cleanse
inputs:
  customers:
    columns:
      {id: integer, name: text, email: text, phone: text, country: text, joined: text, total: "decimal(12,2)"}
steps:
  - trim: {columns: [name, email, country]}
  - change_case: {columns: [email], to: lower}
  - change_case: {columns: [country], to: upper}
  - derive: {column: phone, value: "regexp_replace(phone, '[^0-9]+', '')"}
  - convert: {column: joined, to: date, formats: ["%Y-%m-%d"]}
  - check: {name: has_email, rule: "email like '%@%'"}
"""

_CHUNK = 500_000


def _words(count: int, syllables: list[str], chance: random.Random) -> pl.Series:
    return pl.Series(
        ["".join(chance.choices(syllables, k=chance.randint(2, 4))).title() for _ in range(count)]
    )


def write_customers(path: Path, rows: int) -> None:
    """About one row in fifty has no usable email, and one in a thousand an impossible date."""
    chance, numbers = random.Random(1), np.random.default_rng(1)
    syllables = [first + second for first in "bdfghklmnprstvwz" for second in "aeiou"]
    names, words = _words(50_000, [*syllables, "lé", "mü"], chance), _words(50_000, syllables, chance)
    hosts = _words(500, syllables, chance).str.to_lowercase() + ".example"

    def pick(choices: pl.Series | list[str]) -> pl.Series:
        return pl.Series(choices).gather(numbers.integers(len(choices), size=size))

    def number(low: int, high: int) -> pl.Series:
        return pl.Series(numbers.integers(low, high, size=size))

    def digits(count: int) -> pl.Series:
        return number(0, 10**count).cast(pl.String).str.zfill(count)

    def padded(text: pl.Series) -> pl.Series:
        return pick(["", "", "", " "]) + text + pick(["", "", "", "  "])

    with path.open("wb") as file:
        for start in range(0, rows, _CHUNK):
            size = min(_CHUNK, rows - start)
            phone = (
                pick(["", "+1 ", "0"]) + digits(3) + pick([*"- ./"]) + digits(3) + pick([*"- "]) + digits(4)
            )
            days = number(10_000, 20_000).cast(pl.Date).cast(pl.String)
            pl.select(
                id=pl.int_range(start, start + size),
                name=padded(pick(names) + pick([" "] * 19 + [", "]) + pick(names)),
                email=padded(pick(words) + digits(2) + pick(["@"] * 49 + [" at "]) + pick(hosts)),
                phone=pl.when(number(0, 20) > 0).then(phone),
                country=padded(pick(["us", "US", "de", "DE", "Fr", "gb", "NA", "no", "JP", "br"])),
                joined=pl.when(number(0, 1000) > 0).then(days).otherwise(pl.lit("2023-02-30")),
                total=number(0, 5000).cast(pl.String) + "." + digits(2),
            ).write_csv(file, include_header=start == 0)
