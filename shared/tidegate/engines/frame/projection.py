"""A lazy frame and the values computed on it, each once.

Users' column names stay outside, since Polars takes `*` and `^a.*$` for patterns.
"""

from collections.abc import Mapping, Sequence
from itertools import count

import polars as pl

from tidegate.schema.names import fold


class Projection:
    """Collects expressions with `let`, and puts those that are needed on the frame with `build`."""

    def __init__(self, frame: pl.LazyFrame) -> None:
        self._numbers = count()
        self._pending: list[dict[str, pl.Expr]] = []
        """Values not yet on the frame. Those of one level need only earlier levels."""
        self._levels: dict[str, int] = {}
        schema = frame.collect_schema()
        names = {name: self.new_name() for name in schema}
        self.frame = frame.select(pl.nth(index).alias(name) for index, name in enumerate(names.values()))
        self.given = {name: pl.col(inner) for name, inner in names.items()}
        """The frame's own columns."""
        self.dtypes = dict(schema)

    def new_name(self) -> str:
        return f"c{next(self._numbers)}"

    def let(self, value: pl.Expr) -> pl.Expr:
        """Returns a column that holds the value, and that costs nothing to use again."""
        if value.meta.is_column():
            return value
        level = 1 + max((self._levels.get(name, -1) for name in value.meta.root_names()), default=-1)
        if level == len(self._pending):
            self._pending.append({})
        name = self.new_name()
        self._pending[level][name], self._levels[name] = value, level
        return pl.col(name)

    def build(self, *wanted: pl.Expr) -> pl.LazyFrame:
        """Computes what these expressions need, and drops each other column after its last use."""
        needed = {name for value in wanted for name in value.meta.root_names()}
        stages = []
        for level in reversed(self._pending):
            made = {name: value for name, value in level.items() if name in needed}
            if made:
                stages.append((made, sorted(needed)))
            needed = (needed - set(made)) | {
                name for each in made.values() for name in each.meta.root_names()
            }
        for made, kept in reversed(stages):
            self.frame = self.frame.select(made[name].alias(name) if name in made else name for name in kept)
        self._pending, self._levels = [], {}
        return self.frame


def named(frame: pl.LazyFrame, columns: Mapping[str, pl.Expr]) -> pl.LazyFrame:
    """Selects exactly these columns, under users' names."""
    inner = {f"column {index}": name for index, name in enumerate(columns)}
    return frame.select(columns[name].alias(each) for each, name in inner.items()).rename(inner)


def united(frames: Sequence[pl.LazyFrame]) -> list[pl.LazyFrame]:
    """Gives each frame the columns of all, by name in any spelling. Those that it lacks are null text."""
    projections, spellings = [Projection(frame) for frame in frames], dict[str, str]()
    for name in (name for projection in projections for name in projection.given):
        spellings.setdefault(fold(name), name)

    def widened(projection: Projection) -> pl.LazyFrame:
        cells, absent = (
            {fold(name): value for name, value in projection.given.items()},
            pl.lit(None, pl.String),
        )
        return named(projection.frame, {name: cells.get(key, absent) for key, name in spellings.items()})

    return [widened(projection) for projection in projections]
