"""Looks for signs that several rows describe one thing, and offers the steps that show or remove them."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

import polars as pl

from tidegate.profiling.model import Profile, Suggestion
from tidegate.profiling.traits import TRAITS, Facts, words
from tidegate.profiling.trial import ENOUGH_ROWS
from tidegate.schema.cells import WHITESPACE
from tidegate.schema.names import counted

_MOST_COLUMNS = 8
_NAME = re.compile(r"\b(?:\w*name|title|company|authors?)\b")
_BIRTH = re.compile(r"\b(?:dob|born|birth\w*)\b")
_VARIED = 0.1
"""A column with a smaller share of different values names a group of rows, such as a shop's orders."""


def _identifies(column: Facts) -> bool:
    meaning, name = column.profile.meaning, " ".join(words(column.name))
    is_kind = (
        meaning in ("email", "phone", "address")
        or _BIRTH.search(name)
        or (not meaning and _NAME.search(name))
    )
    return bool(is_kind) and column.profile.distinct > _VARIED * column.filled


def _folded_hash(column: Facts) -> pl.Expr:
    """Hashes a cell's letters and digits in lower case. It is null for a cell that says nothing."""
    text = pl.col(str(column.index)).str.strip_chars(WHITESPACE)
    folded = text.str.to_lowercase().str.replace_all(r"[^\p{L}\p{N}]+", "")
    return pl.when(folded != "", ~text.str.contains(TRAITS["placeholder"])).then(folded.hash())


class Duplicates:
    """Keeps hashes of the first `ENOUGH_ROWS` rows, so its time and memory do not grow with the data."""

    def __init__(self, profile: Profile, declared: Sequence[Facts]) -> None:
        self._profile = profile
        self._names = {each.name.lower() for each in profile.columns}
        self._ids = [
            each
            for each in declared
            if each.profile.meaning == "identifier" and each.profile.distinct == profile.rows
        ]
        self._content = [each for each in declared if each not in self._ids]
        self._compared = sorted(filter(_identifies, declared), key=lambda each: -each.filled)[:_MOST_COLUMNS]
        # `distinct` can name only declared columns, and would take no notice of the others.
        self._has_copies = bool(self._ids and self._compared and len(declared) == len(profile.columns))
        self._hashes: list[pl.DataFrame] = []
        self._rows = 0

    @property
    def may_exist(self) -> bool:
        return self._has_copies or len(self._compared) > 1

    def take(self, frame: pl.DataFrame) -> None:
        if self._rows < ENOUGH_ROWS:
            frame = frame.head(ENOUGH_ROWS - self._rows)
            hashes = {str(each.index): _folded_hash(each) for each in self._compared}
            content = frame.select(str(each.index) for each in self._content).hash_rows()
            self._hashes.append(frame.select(**hashes).with_columns(content=content))
            self._rows += frame.height

    def suggestions(self) -> Iterator[Suggestion]:
        if not self._hashes:
            return
        hashes = pl.concat(self._hashes)
        where = f" in the first {self._rows:,}" if self._rows < self._profile.rows else ""
        different = hashes.unique("content")
        if self._has_copies and (copies := hashes.height - different.height):
            found = f"Apart from this, the same as an earlier row: {counted(copies, 'row')}{where}."
            step = {"distinct": {"columns": [each.name for each in self._content], "enabled": False}}
            yield Suggestion(
                [each.name for each in self._ids], f"{found} Enable this to remove them.", [step]
            )
        agreements = [
            pl.col(one).is_not_null() & pl.col(other).is_not_null() & pl.struct(one, other).is_duplicated()
            for one, other in combinations((str(each.index) for each in self._compared), 2)
        ]
        if agreements and (alike := different.select(pl.any_horizontal(agreements).sum()).item()):
            names = [each.name for each in sorted(self._compared, key=lambda each: each.index)]
            found = f"Likely duplicates: {alike:,} rows{where} agree with another in two or more of these."
            if self._names & {"match_group", "match_score"}:
                yield Suggestion(names, found)
                return
            offer = (
                "Enable this to add match_group, which the rows of one thing share. It removes no row, and "
                "needs tidegate[match]. To merge each group, add a consolidate step."
            )
            yield Suggestion(names, f"{found} {offer}", [{"match": {"columns": names, "enabled": False}}])
