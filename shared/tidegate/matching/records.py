"""Rows in the form in which they are compared.

The values of all columns are in one list, so that the work on one row takes few calls however wide it is.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tidegate.matching import features
from tidegate.matching.criteria import Criteria
from tidegate.matching.features import Features, Floats, Hashes, Integers, mixed
from tidegate.matching.kinds import Kind, as_date, as_exact, as_words, kind_of

BLANK = -1
_LOCAL_DIGITS = 7
"""Phone numbers end alike, whatever country and area codes they have."""

_KIND, _SPELLING = pl.col("kind"), pl.col("spelling")
_SPACED = pl.when(_KIND < Kind.EXACT).then(as_words(_SPELLING)).otherwise(_SPELLING).alias("spaced")
_TEXT = (
    pl.when(_KIND < Kind.EXACT)
    .then(pl.col("spaced").str.replace_all(" ", "", literal=True))
    .otherwise("spaced")
).alias("text")
_WORDED = (
    pl.when(_KIND < Kind.DIGITS)
    .then("spaced")
    .when(_KIND == Kind.DIGITS)
    .then(pl.col("text").str.tail(_LOCAL_DIGITS))
    .otherwise("text")
)
_VALUES = [
    pl.col("position", "spaced", "text"),
    pl.col("text").hash().alias("hash"),
    pl.col("text").str.len_chars().cast(pl.Int32).alias("length"),
    features.word_hashes(_WORDED).alias("words"),
]


@dataclass(frozen=True)
class Columns:
    """The columns to compare, in order of name."""

    criteria: Criteria
    names: list[str]
    kinds: Integers

    @classmethod
    def of(cls, frame: pl.DataFrame, criteria: Criteria) -> "Columns":
        names = sorted(criteria.columns)
        return cls(
            criteria,
            names,
            np.array([kind_of(_cells(frame, name), criteria.columns[name]) for name in names]),
        )

    def distances(self) -> Floats:
        """How far apart the values of each column may be, where that is how they are compared."""
        comparisons = map(self.criteria.columns.__getitem__, self.names)
        return np.array([0 if isinstance(each, str) else each for each in comparisons], np.float64)


class Texts:
    """Many texts, held compactly. Arrow picks out a few far more quickly than Polars."""

    def __init__(self, texts: pl.Series) -> None:
        self._texts = texts.to_arrow(compat_level=pl.CompatLevel.oldest())

    def __getitem__(self, positions: Integers) -> list[str]:
        found: list[str] = self._texts.take(positions).to_numpy(zero_copy_only=False).tolist()
        return found


@dataclass(frozen=True)
class Values:
    """The distinct values of all the columns, sorted by column and text."""

    columns: Integers
    spaced: Texts
    texts: Texts
    """Without spaces. Two values are equal if these are."""
    lengths: Integers
    hashes: Hashes
    words: Features


@dataclass(frozen=True)
class Records:
    columns: Columns
    values: Values
    codes: Integers
    """For each column and record, the position of its value, or `BLANK`."""
    blocks: Hashes
    """For each of the criteria's keys and each record, a hash of the key. Zero if a part of it is blank."""

    def __len__(self) -> int:
        return int(self.codes.shape[1])

    def take(self, positions: Integers | slice) -> "Records":
        return replace(self, codes=self.codes[:, positions], blocks=self.blocks[:, positions])

    def distinct(self, own: Integers | None = None) -> tuple["Records", Integers]:
        """Each record once, and the position of each given record among those.

        Their order depends on the values alone, which is why shuffling the rows changes no result. Records
        that differ in `own` are kept apart.
        """
        parts = [*self.codes, *self.blocks, *([] if own is None else [own])]
        order = np.lexsort(parts[::-1])
        is_first = np.arange(len(self)) == 0
        for part in parts:
            is_first[1:] |= np.diff(part[order]) != 0
        positions = np.empty(len(self), np.int32)
        positions[order] = np.cumsum(is_first) - 1
        return self.take(order[is_first]), positions


def read(frame: pl.DataFrame, columns: Columns, *, independent: bool = False) -> Records:
    """Cells that differ only in their spaces, as "Mary Ann" and "Maryann", become one value with the words
    of one of them. If the rows are `independent`, each keeps its own words, so that no row affects another.
    """
    cells = [
        _as_text(_cells(frame, name), Kind(kind))
        for name, kind in zip(columns.names, columns.kinds, strict=True)
    ]
    stacked = pl.concat(cells, rechunk=True)
    column_of = np.repeat(np.arange(len(cells), dtype=np.int8), frame.height)
    filled = np.flatnonzero(stacked.to_arrow(compat_level=pl.CompatLevel.newest()).is_valid())
    # Each spelling is made plain once, however many rows have it.
    spellings = mixed(stacked.hash().to_numpy(), column_of)[filled]
    _, firsts, spelling_of = np.unique(spellings, return_index=True, return_inverse=True)
    firsts = filled[firsts]
    values, value_of = _values(stacked[firsts], column_of[firsts], columns.kinds, independent)
    codes = np.full(len(stacked), BLANK, np.int32)
    codes[filled] = value_of[spelling_of]
    blocks = np.array([_block(frame, key) for key in map(sorted, columns.criteria.keys)], np.uint64)
    shape = len(columns.criteria.keys), frame.height
    return Records(columns, values, codes.reshape(len(cells), frame.height), blocks.reshape(shape))


def _cells(frame: pl.DataFrame, name: str) -> pl.Series:
    """Without their name, which Polars might take for a pattern."""
    return frame.get_column(name).alias("cell")


def _as_text(cells: pl.Series, kind: Kind) -> pl.Series:
    if kind == Kind.DISTANCE:
        return as_exact(cells.cast(pl.Float64))
    return as_exact(cells) if kind == Kind.EXACT else cells.cast(pl.String)


def _block(frame: pl.DataFrame, key: list[str]) -> Hashes:
    found, is_blank = np.zeros(frame.height, np.uint64), np.zeros(frame.height, np.bool_)
    for name in key:
        text = as_exact(_cells(frame, name)).fill_null("")
        found, is_blank = mixed(found, text.hash().to_numpy()), is_blank | (text == "").to_numpy()
    return np.where(is_blank, np.uint64(0), found)


def _values(
    spellings: pl.Series, columns: Integers, kinds: Integers, independent: bool
) -> tuple[Values, Integers]:
    """Also gives the position of each spelling's value."""
    if len(dates := np.flatnonzero(kinds[columns] == Kind.DATE)):
        spellings = spellings.scatter(dates, [as_date(each) for each in spellings[dates].to_list()])
    # One query for all columns: setting one up takes longer than its work on a row.
    given = pl.LazyFrame({"column": columns, "kind": kinds[columns].astype(np.int8), "spelling": spellings})
    plain = (
        given.with_row_index("position")
        .with_columns(_SPACED)
        .with_columns(_TEXT)
        .filter(pl.col("text") != "")
    )
    identity = pl.col("spaced" if independent else "text").hash().alias("identity")
    query = plain.sort("column", "text", "spaced").select(*_VALUES, identity)
    found = query.collect(engine="in-memory", optimizations=pl.QueryOptFlags.none())
    positions, hashes = found["position"].to_numpy(), found["hash"].to_numpy()
    is_first = np.ones(len(positions), np.bool_)
    identities = found["identity"].to_numpy()
    is_first[1:] = (np.diff(identities) != 0) | (np.diff(columns[positions]) != 0)
    value_of = np.full(len(spellings), BLANK, np.int32)
    value_of[positions] = np.cumsum(is_first) - 1
    if not is_first.all():
        found = found.filter(is_first)
    spaced, texts = Texts(found["spaced"]), Texts(found["text"])
    lengths, words = found["length"].to_numpy(), features.words(found["words"])
    return Values(columns[positions[is_first]], spaced, texts, lengths, hashes[is_first], words), value_of
