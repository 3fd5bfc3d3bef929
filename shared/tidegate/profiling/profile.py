"""Profiles a dataset in one reading. All that follows it looks at each distinct value only once."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Literal

import polars as pl

from tidegate.profiling.model import ColumnProfile, Count, Profile
from tidegate.profiling.patterns import cut, patterns_in
from tidegate.profiling.rows import TextRows
from tidegate.profiling.tally import Tally
from tidegate.profiling.traits import TRAITS, Facts, meaning_of
from tidegate.schema.cells import WHITESPACE

TOP = 10
BINS = 20
LONGEST_SHOWN = 100

_VALUE, _ROWS, _TRIMMED = pl.col("value"), pl.col("rows"), pl.col("trimmed")
Order = Literal["number", "date", "text"]
_PLACED: tuple[Order, ...] = ("number", "date")


def _having(trait: str) -> pl.Expr:
    return _TRIMMED.str.contains(TRAITS[trait])


def _placed(values: pl.DataFrame) -> pl.DataFrame:
    """With each value's position as a number and as a date, where it is one."""
    values = values.with_columns(trimmed=_VALUE.str.strip_chars(WHITESPACE))
    number = pl.when(_having("number")).then(_TRIMMED).cast(pl.Float64, strict=False)
    day = pl.when(_having("iso")).then(_TRIMMED.str.head(10)).str.to_date("%Y-%m-%d", strict=False)
    return values.with_columns(
        number=pl.when(number.is_finite()).then(number), date=day.to_physical().cast(pl.Float64)
    )


def _digits(pattern: str) -> pl.Expr:
    return _TRIMMED.str.extract(pattern).str.len_chars().fill_null(0)


def _summary(values: pl.DataFrame) -> pl.DataFrame:
    """A row for each column. A name's first word says how the rows of several frames come together."""
    is_numeric = _having("typed number") | pl.col("number").is_not_null()
    counts = {
        **{trait: _having(trait) for trait in TRAITS},
        "blank": _TRIMMED == "",
        "padded": _TRIMMED != _VALUE,
        **{f"placed {order}": pl.col(order).is_not_null() for order in _PLACED},
    }
    shown = pl.when(_TRIMMED != "").then(cut(_VALUE, LONGEST_SHOWN))
    cells = {
        **{f"sum {name}": _ROWS * each for name, each in counts.items()},
        "sum cells": _ROWS,
        "sum distinct": pl.lit(1, pl.Int64),
        **{f"{end} length": _VALUE.str.len_chars() for end in ("min", "max")},
        **{f"{end} text": shown for end in ("min", "max")},
        "max whole digits": pl.when(is_numeric).then(_digits("([0-9][0-9,' ]*)")),
        "max .": pl.when(is_numeric).then(_digits(r"\.([0-9]+)[^0-9]*$")),
        "max ,": pl.when(is_numeric).then(_digits(",([0-9]+)[^0-9]*$")),
        "min fewest places": pl.when(is_numeric).then(_digits(r"\.([0-9]+)$")),
    }
    return _combined(values.lazy().select("column", **cells))


def _combined(summaries: pl.LazyFrame) -> pl.DataFrame:
    names = summaries.collect_schema().names()[1:]
    return summaries.group_by("column").agg(getattr(pl.col(name), name[:3])() for name in names).collect()


def _ends(values: pl.DataFrame, order: str) -> pl.DataFrame:
    """Each column's least and greatest value. Of numbers that are one float, the digits decide."""
    position = pl.col(order)
    ends = values.filter(
        (position == position.min().over("column")) | (position == position.max().over("column"))
    )
    digits = _TRIMMED.rank() * (pl.when(position < 0).then(-1).otherwise(1) if order == "number" else 1)
    ordered = ends.select("column", "trimmed", order).sort(position, digits)
    return pl.concat(ordered.unique("column", keep=end) for end in ("first", "last"))


def _top(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    frame = pl.concat(each.select("column", "value", "rows") for each in frames)
    top = frame.group_by("column").agg(
        pl.col("value", "rows").top_k_by(["rows", "value"], TOP, reverse=[False, True])
    )
    return top.explode("value", "rows").with_columns(_VALUE + "")


def _listed(top: list[pl.DataFrame]) -> dict[int, list[Count]]:
    listed = defaultdict[int, list[Count]](list)
    for frame in top:
        ordered = frame.sort("rows", "value", descending=[True, False])
        for column, value, rows in ordered.with_columns(value=cut(_VALUE, LONGEST_SHOWN)).iter_rows():
            listed[column].append(Count(value, rows))
    return listed


class _Columns:
    """What the tally of values says of each column."""

    def __init__(self, values: Tally) -> None:
        summaries, top, top_patterns = list[pl.DataFrame](), list[pl.DataFrame](), list[pl.DataFrame]()
        ends = {order: list[pl.DataFrame]() for order in _PLACED}
        self.placeholders, self.patterns = defaultdict[int, set[str]](set), defaultdict[int, int](int)
        with Tally() as patterns:
            for frame in map(_placed, values):
                summaries = [_combined(pl.concat([*summaries, _summary(frame)]).lazy())]
                top = [_top([*top, frame])]
                for order, found in ends.items():
                    found[:] = [_ends(pl.concat([*found, _ends(frame, order)]), order)]
                patterns.add(patterns_in(frame))
                for column, text in frame.filter(_having("placeholder")).select("column", "trimmed").rows():
                    self.placeholders[column].add(text)
            for frame in patterns:
                top_patterns = [_top([*top_patterns, frame])]
                for column, number in frame["column"].value_counts().rows():
                    self.patterns[column] += number
        self.top, self.top_patterns = _listed(top), _listed(top_patterns)
        self.summaries = {row["column"]: row for each in summaries for row in each.iter_rows(named=True)}
        self.ends = defaultdict[tuple[int, str], list[tuple[str, float]]](list)
        for order, found in ends.items():
            for column, text, position in (row for each in found for row in each.rows()):
                self.ends[column, order].append((text[:LONGEST_SHOWN], position))
        self.histograms = self._histograms(values)

    def order(self, column: int) -> Order:
        summary = self.summaries.get(column)
        for order in _PLACED:
            if summary and 2 * summary[f"sum placed {order}"] > _filled(summary) - summary["sum placeholder"]:
                return order
        return "text"

    def _histograms(self, values: Tally) -> dict[int, list[int]]:
        ranges = [
            (column, order, low, high)
            for (column, order), ((_, low), (_, high)) in self.ends.items()
            if order == self.order(column) and low < high
        ]
        histograms = {column: [0] * BINS for column, *_ in ranges}
        schema = {"column": pl.Int32, "order": pl.String, "low": pl.Float64, "high": pl.Float64}
        bounds = pl.DataFrame(ranges, schema, orient="row")
        # Halves, since the difference of two floats can overflow.
        low, high = pl.col("low") / 2, pl.col("high") / 2
        position = pl.when(pl.col("order") == "date").then("date").otherwise("number") / 2
        part = ((position - low) / (high - low) * BINS).fill_nan(0).clip(0, BINS - 1).cast(pl.Int32)
        for frame in values if ranges else ():
            binned = _placed(frame.join(bounds, "column")).group_by("column", part=part).agg(_ROWS.sum())
            for column, at, rows in binned.drop_nulls().rows():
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


def _once(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.select(pl.col("column").cast(pl.Int32), "value", rows=pl.lit(1, pl.Int64))


def examine(rows: TextRows) -> tuple[Profile, list[Facts]]:
    total = 0
    with Tally() as values, Tally() as whole_rows:
        for frame in rows:
            total += frame.height
            values.add(_once(frame.unpivot(variable_name="column").drop_nulls()))
            # Two rows are taken for one if 128 bits of their hashes agree.
            hashes = [frame.hash_rows(seed).cast(pl.String) for seed in (1, 2)]
            whole_rows.add(_once(pl.DataFrame({"column": 0, "value": hashes[0] + " " + hashes[1]})))
        repeated = total - sum(frame.height for frame in whole_rows)
        found = _Columns(values)
    facts = [_facts(rows, total, found, index) for index in range(len(rows.names))]
    columns, layout = [each.profile for each in facts], rows.layout.description if rows.layout else None
    return Profile(
        rows.dataset, total, repeated, rows.unreadable, columns, layout, dict(+rows.skipped)
    ), facts


def profile(rows: TextRows) -> Profile:
    return examine(rows)[0]
