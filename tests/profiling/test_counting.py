"""The quick ways of counting give what the plain ways do."""

import io
import random
import tempfile
from collections import Counter

import polars as pl
import pytest

from tidegate.profiling import frame_file, tally
from tidegate.profiling.ranking import listed, top_of
from tidegate.profiling.summary import Values
from tidegate.profiling.tally import Tally
from tidegate.profiling.traits import TRAITS
from tidegate.schema.cells import WHITESPACE
from tidegate.schema.errors import Failed

EXAMPLES = [
    *("N/A", "NA", "(not known)", "\\N", "--", "USA", '="007"', "yes", "F", "unKnown", "ſ", "É"),
    *("0", "007", "-0.50", "1.0", "1e5", "1e999", "12 %", "USD 1,234.50", "€1.234,5", "(1'000)"),
    *("a@b.example", "www.a.example", "HTTPS://a", "123e4567-e89b-12d3-a456-426614174000"),
    *("+1 415-555-2671", "(415) 555-2671", "02134-1001", "SW1A 1AA", "12 Main St.", "P.O. Box 7"),
    *("2024-02-29", "2024-01-31T23:59:59.120Z", "20240131", "13/01/2024", "1-13-2024", "31.12.2024"),
    *("Mon, 3rd of Feb 2024", "March 5, 24", "7:10 a.m.", "17h05", "12:00:00 +01:00", "9:30 UTC"),
]


def mutated(chance, text):
    """Mostly swaps a letter or a digit for another, which keeps the shape but may change the traits."""
    characters = list(text)
    for at in chance.choices(range(len(text)), k=chance.randrange(4)):
        kinds = "0123456789", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
        alike = next((each for each in kinds if text[at] in each), text[at])
        others = ["", *"09aAeE.,-/:@ é٣\x1c", text[at] * 2, text[at].swapcase()]
        characters[at] = chance.choice(alike if chance.random() < 0.7 else others)
    return chance.choice(["", "", *WHITESPACE[:: chance.randint(1, 25)]]) + "".join(characters)


def counts_of(counter):
    schema = {"column": pl.Int32, "value": pl.String, "rows": pl.Int64}
    return pl.DataFrame([(*key, rows) for key, rows in counter.items()], schema, orient="row")


def test_shapes_find_the_traits_that_testing_every_value_finds():
    chance = random.Random(1)
    cells = Counter((chance.randrange(2), mutated(chance, each)) for each in EXAMPLES * 400)
    counts = counts_of(cells)
    values = Values(counts)
    summary, trimmed = values.summary(), pl.col("value").str.strip_chars(WHITESPACE)
    for trait, pattern in TRAITS.items():
        expected = counts.filter(trimmed.str.contains(pattern))
        assert expected.height, f"no example has the trait {trait}"
        assert sorted(values.having(trait).select(counts.columns).rows()) == sorted(expected.rows()), trait
        sums = summary.select("column", rows=f"sum {trait}").filter(pl.col("rows") > 0)
        assert sorted(sums.rows()) == sorted(expected.group_by("column").agg(pl.sum("rows")).rows()), trait


def test_the_top_values_of_many_are_those_of_a_full_sort():
    chance = random.Random(2)
    cells = Counter((0, str(chance.randrange(20_000))) for _ in range(40_000))
    cells.update((1, str(each)) for each in chance.sample(range(10**6), 20_000))
    cells.update((2, each) for each in "abbccc")
    found = listed([top_of([counts_of(cells)])])
    for column in range(3):
        ranked = sorted((-rows, value) for (at, value), rows in cells.items() if at == column)
        assert [(-each.rows, each.value) for each in found[column]] == ranked[:10]


def test_a_part_that_outgrows_memory_is_split_again(monkeypatch):
    monkeypatch.setattr(tally, "MEMORY_BYTES", 4_000)
    monkeypatch.setattr(tally, "_PARTS", 8)
    chance = random.Random(3)
    # One value is in a third of the cells, so that its part is far larger than the others.
    cells = [(chance.randrange(2), str(max(0, chance.randrange(-1_000, 2_000)))) for _ in range(6_000)]
    with Tally() as counted:
        for start in range(0, len(cells), 500):
            counted.add(pl.concat(counts_of({each: 1}) for each in cells[start : start + 500]))
        frames = list(counted.map(lambda frame: frame))
    assert sorted(pl.concat(frames).rows()) == sorted(counts_of(Counter(cells)).rows())
    assert max(frame.height for frame in frames) < len(set(cells)) / 16


def test_a_full_temporary_folder_is_named(monkeypatch):
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(frame_file, "_HELD_BYTES", 1)
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: io.BufferedRandom(Full()))
    with pytest.raises(Failed, match="temporary folder: No space"), frame_file.FrameFile() as file:
        file.write(pl.DataFrame({"value": ["a"]}))
