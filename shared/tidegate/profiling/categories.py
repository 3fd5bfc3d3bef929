"""Finds the several spellings of one category, such as `eng` and `ENG`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

import polars as pl

from tidegate.profiling.additions import Additions
from tidegate.profiling.model import Suggestion
from tidegate.profiling.traits import Facts
from tidegate.schema.cells import WHITESPACE
from tidegate.schema.names import counted, quoted

_MOST_VALUES, _FEW_VALUES = 1000, 20
_LONGEST = 100
_MOST_ENTRIES = 100
"""A longer table would be too much to read in a suggestion."""
_SHORTEST_WITH_SLIP = 6
_TIMES_RARER = 10


def _folded(value: str) -> str:
    """Drops what does not tell categories apart. The signs of `A-`, `C++` and `1-2` do."""
    if len(value) <= 3 and value[0].islower() and not value.islower():
        return value  # A unit's symbol: mW is not MW.
    return re.sub(r"(?<=[^\W\d_])[\s_-]+(?=[^\W\d_])|\s+", " ", value.lower()).removesuffix(".")


def _near(value: str) -> set[tuple[int, str]]:
    """Two values share one of these if they differ by one wrong, missing or extra letter."""
    without = {(at, value[:at] + value[at + 1 :]) for at, each in enumerate(value) if each.isalpha()}
    return without | {(at, value) for at in range(len(value) + 1)}


def _shown(table: dict[str, str]) -> str:
    return "such as " + ", ".join(f"{quoted(old)} for {quoted(new)}" for old, new in list(table.items())[:3])


class Categories:
    """Counts the values of a column that has few, and compares their spellings."""

    def __init__(self, column: Facts) -> None:
        self._column, self._rows = column, Counter[str]()

    @staticmethod
    def may_be_in(column: Facts) -> bool:
        profile = column.profile
        are_few = 1 < profile.distinct <= min(_MOST_VALUES, max(_FEW_VALUES, column.filled // 2))
        return profile.meaning is None and are_few and (profile.longest or 0) <= _LONGEST

    def take(self, frame: pl.DataFrame) -> None:
        for value, rows in frame[str(self._column.index)].drop_nulls().value_counts().rows():
            self._rows[value.strip(WHITESPACE)] += rows

    def suggestions(self, additions: Additions) -> Iterator[Suggestion]:
        name, groups = self._column.name, defaultdict[str, list[str]](list)
        for value in sorted(self._rows, key=lambda each: (-self._rows[each], each)):
            if any(map(str.isalpha, value)) and value not in self._column.placeholders:
                groups[_folded(value)].append(value)
        # Case can matter, so the column itself is not changed.
        others = [(other, usual) for usual, *rest in groups.values() for other in rest]
        if table := dict(others[:_MOST_ENTRIES]):
            into = additions.new_name(self._column, "standard")
            found = (
                f"{self._cells(table)} may be another spelling of a category, {_shown(table)}. "
                f"The most frequent spelling goes in {into}, and the column stays as it is."
            )
            yield Suggestion(
                [name], found, [{"table_lookup": {"column": name, "table": table, "into": into}}]
            )
        if table := dict(islice(self._slips(groups), _MOST_ENTRIES)):
            into = additions.new_name(self._column, "maybe")
            found = (
                f"{self._cells(table)} may be mistyped, {_shown(table)}. A rare value can be right, so the "
                f"column stays as it is, and {into} has the likelier value in those rows."
            )
            step = {"column": name, "table": table, "action": "categorize", "into": into}
            yield Suggestion([name], found, [{"table_lookup": step}])

    def _cells(self, table: dict[str, str]) -> str:
        return counted(sum(self._rows[value] for value in table), "cell")

    def _slips(self, groups: dict[str, list[str]]) -> Iterator[tuple[str, str]]:
        """Pairs each rare value with the only far more frequent one that is a letter away from it."""
        rows = {key: sum(self._rows[value] for value in values) for key, values in groups.items()}
        frequent = defaultdict[tuple[int, str], set[str]](set)
        for key in groups:
            if rows[key] >= _TIMES_RARER and len(key) >= _SHORTEST_WITH_SLIP:
                for each in _near(key):
                    frequent[each].add(key)
        for key in groups if frequent else ():
            near = {other for each in _near(key) for other in frequent.get(each, ())} - {key}
            if len(near) != 1 or rows[meant := near.pop()] < _TIMES_RARER * rows[key]:
                continue
            # A short word is mostly a label, as in "Grade A" and "Type II".
            if all(len(word) > 3 for word in {*meant.split()} - {*key.split()}):
                yield from ((value, groups[meant][0]) for value in groups[key])
