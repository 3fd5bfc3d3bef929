"""Profiles a dataset in one reading. All that follows it looks at each distinct value only once."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from tidegate.profiling.frame_file import FrameFile, Piece
from tidegate.profiling.model import ColumnProfile, Count, Profile
from tidegate.profiling.patterns import LONGEST_SHOWN
from tidegate.profiling.ranking import listed, top_of
from tidegate.profiling.rows import TextRows
from tidegate.profiling.summary import Order, Values, combined
from tidegate.profiling.tally import THREADS, Tally, added_up
from tidegate.profiling.traits import Facts, meaning_of
from tidegate.threads import mapped_ahead

BINS = 20

_ROWS, _TRIMMED, _POSITION = map(pl.col, ("rows", "trimmed", "position"))
_PLACED: tuple[Order, ...] = ("number", "date")


def _ends(values: pl.DataFrame, order: str) -> pl.DataFrame:
    """Each column's least and greatest value. Of numbers that are one float, the digits decide."""
    ends = values.select("column", "trimmed", "position").filter(
        (_POSITION.min().over("column") == _POSITION) | (_POSITION.max().over("column") == _POSITION)
    )
    digits = _TRIMMED.rank() * (pl.when(_POSITION < 0).then(-1).otherwise(1) if order == "number" else 1)
    ordered = ends.sort(_POSITION, digits).with_columns(_TRIMMED + "")
    return pl.concat(ordered.unique("column", keep=end) for end in ("first", "last"))


class _Measures(NamedTuple):
    """What one frame of different values adds to the profile."""

    summary: pl.DataFrame
    top: pl.DataFrame
    patterns: pl.DataFrame
    placeholders: pl.DataFrame
    ends: dict[Order, pl.DataFrame]
    positions: dict[Order, pl.DataFrame]


def _measure(counts: pl.DataFrame) -> _Measures:
    values = Values(counts)
    placed = {order: frame for order, frame in values.placed.items() if frame.height}
    return _Measures(
        values.summary(),
        top_of([counts]),
        values.patterns(),
        values.having("placeholder").select("column", "trimmed"),
        {order: _ends(frame, order) for order, frame in placed.items()},
        {order: frame.select("column", "position", "rows") for order, frame in placed.items()},
    )


def _top_and_distinct(tally: Tally) -> tuple[dict[int, list[Count]], Counter[int]]:
    """Gives each column's most frequent values, and the number of its different ones."""
    top, distinct = list[pl.DataFrame](), Counter[int]()
    for ranked, numbers in tally.map(lambda counts: (top_of([counts]), counts["column"].value_counts())):
        top = [top_of([*top, ranked])]
        distinct.update(dict(numbers.iter_rows()))
    return listed(top), distinct


class _Columns:
    """What the tally of values says of each column."""

    def __init__(self, values: Tally) -> None:
        summaries, top = list[pl.DataFrame](), list[pl.DataFrame]()
        ends = {order: list[pl.DataFrame]() for order in _PLACED}
        positions = {order: list[Piece]() for order in _PLACED}
        self.placeholders = defaultdict[int, set[str]](set)
        # A histogram needs the whole range first, so the positions wait in a file.
        with Tally() as patterns, FrameFile() as file:
            for measured in values.map(_measure):
                summaries = [combined([*summaries, measured.summary])]
                top = [top_of([*top, measured.top])]
                for order, frame in measured.ends.items():
                    ends[order] = [_ends(pl.concat([*ends[order], frame]), order)]
                    positions[order].append(file.write(measured.positions[order]))
                patterns.add(measured.patterns)
                for column, text in measured.placeholders.rows():
                    self.placeholders[column].add(text)
            self.top = listed(top)
            self.top_patterns, self.patterns = _top_and_distinct(patterns)
            rows = (row for each in summaries for row in each.iter_rows(named=True))
            self.summaries = {row["column"]: defaultdict(int, row) for row in rows}
            self.ends = defaultdict[tuple[int, str], list[tuple[str, float]]](list)
            self.histograms: dict[int, list[int]] = {}
            for order, found in ends.items():
                for column, text, position in (row for each in found for row in each.rows()):
                    self.ends[column, order].append((text[:LONGEST_SHOWN], position))
                self.histograms |= self._histograms(order, (file.read([each]) for each in positions[order]))

    def order(self, column: int) -> Order:
        summary = self.summaries.get(column)
        for order in _PLACED:
            if summary and 2 * summary[f"sum placed {order}"] > _filled(summary) - summary["sum placeholder"]:
                return order
        return "text"

    def _histograms(self, order: Order, positions: Iterable[pl.DataFrame]) -> dict[int, list[int]]:
        ranges = [
            (column, low, high)
            for (column, placed_as), ((_, low), (_, high)) in self.ends.items()
            if placed_as == order == self.order(column) and low < high
        ]
        histograms = {column: [0] * BINS for column, *_ in ranges}
        schema = {"column": pl.Int32, "low": pl.Float64, "high": pl.Float64}
        bounds = pl.DataFrame(ranges, schema, orient="row")
        # Halves, since the difference of two floats can overflow.
        low, high, position = pl.col("low") / 2, pl.col("high") / 2, _POSITION / 2
        part = ((position - low) / (high - low) * BINS).fill_nan(0).clip(0, BINS - 1).cast(pl.Int32)
        for frame in positions if ranges else ():
            binned = frame.join(bounds, "column").group_by("column", part=part).agg(_ROWS.sum())
            for column, at, rows in binned.rows():
                histograms[column][at] += rows
        return histograms


def _filled(summary: dict[str, Any]) -> int:
    return int(summary["sum cells"] - summary["sum blank"])


def _facts(rows: TextRows, total: int, found: _Columns, index: int) -> Facts:
    summary = defaultdict(int, found.summaries.get(index, {}))
    counts = defaultdict(int, {name[4:]: each for name, each in summary.items() if name.startswith("sum ")})
    name, order, filled = rows.names[index], found.order(index), _filled(summary)
    ends: list[Any] = [text for text, _ in found.ends[index, order]] or [
        summary.get(f"{end} text") for end in ("min", "max")
    ]
    profile = ColumnProfile(
        name=name,
        type=rows.held_as[index],
        meaning=meaning_of(name, filled, counts, found.top[index]),
        nulls=total - counts["cells"],
        blanks=counts["blank"],
        distinct=counts["distinct"],
        minimum=ends[0],
        maximum=ends[1],
        ordered_as=order,
        shortest=summary.get("min length"),
        longest=summary.get("max length"),
        top_values=found.top[index],
        distinct_patterns=found.patterns[index],
        patterns=found.top_patterns[index],
        histogram=found.histograms.get(index, []),
    )
    most = {name: summary[f"max {name}"] or 0 for name in ("whole digits", ".", ",")}
    most["fewest places"] = summary["min fewest places"] or 0
    return Facts(index, profile, rows.types[index], filled, counts, most, sorted(found.placeholders[index]))


def _count(values: Tally, whole_rows: Tally, frame: pl.DataFrame) -> int:
    """Adds a batch to the tallies, and returns the number of its rows."""
    once = pl.lit(1, pl.Int64)

    def cells(names: Iterable[str]) -> pl.DataFrame:
        chosen = frame.select(names)
        indexes = pl.Series(chosen.columns).cast(pl.Int32)
        column = pl.lit(indexes).gather(pl.int_range(pl.len(), dtype=pl.UInt32) // frame.height)
        stacked = pl.concat(chosen.get_columns(), rechunk=True).to_frame("value")
        return stacked.select(column=column, value="value", rows=once).drop_nulls()

    # The estimate decides only where it pays to add up at once. No count rests on it.
    different = frame.select(pl.all().approx_n_unique()).row(0, named=True)
    repeating = {name for name, number in different.items() if 2 * number < frame.height}
    counts = [added_up(cells(repeating))] if repeating else []
    counts += [cells(varied)] if (varied := different.keys() - repeating) else []
    values.add(pl.concat(counts))
    # Two rows are taken for one if 128 bits of their hashes agree.
    hashes = pl.DataFrame({"value": frame.hash_rows(1), "other": frame.hash_rows(2)})
    whole_rows.add(hashes.with_columns(rows=once))
    return frame.height


def examine(rows: TextRows) -> tuple[Profile, list[Facts]]:
    with Tally() as values:
        with Tally() as whole_rows:
            total = sum(
                mapped_ahead(partial(_count, values, whole_rows), rows, threads=THREADS, ahead=THREADS)
            )
            repeated = total - sum(whole_rows.map(len))
        found = _Columns(values)
    facts = [_facts(rows, total, found, index) for index in range(len(rows.names))]
    columns, layout = [each.profile for each in facts], rows.layout.description if rows.layout else None
    return Profile(
        rows.dataset, total, repeated, rows.unreadable, columns, layout, dict(+rows.skipped)
    ), facts


def profile(rows: TextRows) -> Profile:
    return examine(rows)[0]
