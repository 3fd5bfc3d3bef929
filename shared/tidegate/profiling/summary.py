"""Measures a frame of different values: their traits, lengths, ends and layouts."""

from collections.abc import Iterable
from typing import Literal

import polars as pl

from tidegate.profiling.patterns import LONGEST_SHOWN, cut, pattern_of
from tidegate.profiling.shapes import judge, shapes_of
from tidegate.profiling.tally import added_up
from tidegate.profiling.traits import TRAITS

Order = Literal["number", "date", "text"]

_VALUE, _ROWS, _TRIMMED = pl.col("value"), pl.col("rows"), pl.col("trimmed")


def combined(summaries: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Gives one row for each `column`. The first word of a figure's name says how its rows come together."""
    frame = pl.concat(summaries, how="diagonal")
    return frame.group_by("column").agg(
        getattr(pl.col(f"^{how} .*$"), how)() for how in ("sum", "min", "max")
    )


def _digits(pattern: str) -> pl.Expr:
    return _TRIMMED.str.extract(pattern).str.len_chars().fill_null(0)


class Values:
    """Holds a frame of `column`, `value` and `rows`, in which no column has a value twice. Whatever the
    values' shapes can tell is computed from the shapes."""

    def __init__(self, counts: pl.DataFrame) -> None:
        shapes, indexes = shapes_of(counts["value"])
        # By default Polars strips Unicode's white space, which is what `trim` removes.
        trimmed = _VALUE.str.strip_chars()
        self._values = counts.with_columns(trimmed=trimmed, shape=indexes)
        self._shapes = pl.DataFrame({"value": shapes}).with_columns(trimmed=trimmed)
        self._groups = self._values.group_by("column", "shape").agg(_ROWS.sum(), distinct=pl.len())
        self._certain, self._doubtful = judge(self._shapes["trimmed"], TRAITS)
        number = _TRIMMED.cast(pl.Float64, strict=False)
        day = _TRIMMED.str.head(10).str.to_date("%Y-%m-%d", strict=False).to_physical().cast(pl.Float64)
        self.placed: dict[Order, pl.DataFrame] = {
            "number": self._placed("number", number),
            "date": self._placed("iso", day),
        }
        """The values that are numbers, and those that are dates, each with its `position` as a float."""

    def _placed(self, trait: str, position: pl.Expr) -> pl.DataFrame:
        placed = self.having(trait).drop("value").with_columns(position=position)
        return placed.filter(pl.col("position").is_finite())

    def _of_shapes(self, chosen: pl.DataFrame, trait: str) -> pl.DataFrame:
        if trait not in chosen:
            return self._values.clear()
        return self._values.filter(chosen[trait].gather(self._values["shape"]))

    def _tested(self, trait: str) -> pl.DataFrame:
        """Gives the values that have a trait although their shape does not prove it."""
        candidates = self._of_shapes(self._doubtful, trait)
        return candidates.filter(_TRIMMED.str.contains(TRAITS[trait])) if candidates.height else candidates

    def having(self, trait: str) -> pl.DataFrame:
        """Gives the values that have a trait."""
        return pl.concat([self._of_shapes(self._certain, trait), self._tested(trait)])

    def patterns(self) -> pl.DataFrame:
        """Counts the layouts, as `column`, `value` and `rows`."""
        layouts = self._shapes.select(pattern_of(_VALUE)).to_series().gather(self._groups["shape"])
        return added_up(self._groups.select("column", value=layouts, rows=_ROWS))

    def summary(self) -> pl.DataFrame:
        """Gives one row for each column, which `combined` can join with those of other frames."""
        return combined([self._by_shape(), self._by_value(), self._of_numbers(), self._text_ends()])

    def _by_shape(self) -> pl.DataFrame:
        """Computes the lengths, and counts the cells whose shape proves a trait."""
        shapes = self._shapes.select(
            **{f"sum {each.name}": each for each in self._certain},
            **{"sum blank": _TRIMMED == "", "sum padded": _TRIMMED != _VALUE},
            **{f"{end} length": _VALUE.str.len_chars() for end in ("min", "max")},
        )
        groups = self._groups
        figures = shapes[groups["shape"]].with_columns(
            pl.col("^sum .*$") * groups["rows"],
            groups["column"],
            groups["rows"].alias("sum cells"),
            groups["distinct"].cast(pl.Int64).alias("sum distinct"),
        )
        return combined([figures])

    def _by_value(self) -> pl.DataFrame:
        """Counts the cells that have a trait although their shape does not prove it."""
        values, shape = self._values.lazy(), pl.col("shape")
        found = {
            each.name: values.filter(pl.lit(each).gather(shape)).select(
                "column", rows=_ROWS * _TRIMMED.str.contains(TRAITS[each.name])
            )
            for each in self._doubtful
        }
        found |= {f"placed {order}": frame.lazy() for order, frame in self.placed.items()}
        sums = (
            frame.group_by("column").agg(_ROWS.sum().alias(f"sum {name}")) for name, frame in found.items()
        )
        return pl.concat(sums, how="diagonal").collect(engine="in-memory")

    def _of_numbers(self) -> pl.DataFrame:
        """Counts the digits before and after the decimal mark, in the shapes of numbers."""
        frames = [self._tested("typed number"), self.placed["number"]]
        if "typed number" in self._certain:
            frames.append(self._groups.filter(self._certain["typed number"].gather(self._groups["shape"])))
        numeric = pl.concat(each.select("column", "shape") for each in frames).unique()
        figures = {
            "max whole digits": _digits("([0-9][0-9,' ]*)"),
            "max .": _digits(r"\.([0-9]+)[^0-9]*$"),
            "max ,": _digits(",([0-9]+)[^0-9]*$"),
            "min fewest places": _digits(r"\.([0-9]+)$"),
        }
        return self._shapes[numeric["shape"]].select(numeric["column"], **figures)

    def _text_ends(self) -> pl.DataFrame:
        filled = self._values.lazy().filter(_TRIMMED != "")
        ends = filled.group_by("column").agg(_VALUE.min().alias("min text"), _VALUE.max().alias("max text"))
        shown = (cut(pl.col(name), LONGEST_SHOWN).add("").alias(name) for name in ("min text", "max text"))
        return ends.with_columns(shown).collect()
