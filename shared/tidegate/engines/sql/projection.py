"""Values computed from a relation's rows, and the one query that gives them.

SQL has no variables, so a value that is used twice becomes a column of an inner `SELECT`. The query's size is
thus proportional to the plan's, however often its values are reused.
"""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

_REFERENCE = re.compile("\x01([0-9]+)\x02")
"""`Syntax` lets no control character through, so no name or constant looks like this."""
_MOST_NESTED = 6


class _Value(NamedTuple):
    sql: str
    uses: list[int]
    is_given: bool
    is_apart: bool


def _uses(sql: str) -> list[int]:
    return list(map(int, _REFERENCE.findall(sql)))


class Projection:
    def __init__(self, source: str) -> None:
        """`source` is what follows `FROM`."""
        self._source = source
        self._values: list[_Value] = []
        self._known: dict[str, str] = {}

    def __len__(self) -> int:
        return len(self._values)

    def given(self, column: str) -> str:
        return self._add(_Value(column, [], is_given=True, is_apart=True))

    def let(self, sql: str, *, apart: bool = False) -> str:
        """Stands for the value in further SQL. One that is `apart` is never written inside another."""
        return sql if _REFERENCE.fullmatch(sql) else self._add(_Value(sql, _uses(sql), False, apart))

    def _add(self, value: _Value) -> str:
        if value.sql not in self._known:
            self._known[value.sql] = f"\x01{len(self._values)}\x02"
            self._values.append(value)
        return self._known[value.sql]

    def depth(self, *wanted: str) -> int:
        """Returns how many inner `SELECT`s these values take."""
        return max(self._arranged(" ".join(wanted))[1].values(), default=0)

    def _arranged(self, wanted: str) -> tuple[dict[int, str], dict[int, int]]:
        """Returns the SQL of each value that is needed, and the level of each that is a column."""
        counts = Counter(_uses(wanted))
        for number in reversed(range(len(self._values))):
            if counts[number]:
                counts.update(self._values[number].uses)
        texts, levels, nesting = dict[int, str](), dict[int, int](), dict[int, int]()
        for number in sorted(counts):
            value = self._values[number]
            texts[number] = _written(value.sql, texts, levels)
            nested = 1 + max((nesting.get(each, 0) for each in value.uses), default=0)
            if value.is_given:
                levels[number] = 0
            elif value.is_apart or counts[number] > 1 or nested > _MOST_NESTED:
                levels[number] = 1 + max((levels[each] for each in _uses(texts[number])), default=0)
            else:
                nesting[number] = nested
        return texts, levels

    def select(self, columns: Mapping[str, str]) -> str:
        """`columns` gives the SQL for each name."""
        wanted = ", ".join(f"{sql} AS {name}" for name, sql in columns.items())
        texts, levels = self._arranged(wanted)

        def named(sql: str, level: int) -> str:
            def name(match: re.Match[str]) -> str:
                return texts[int(match[1])] if level == 1 else f"_v{match[1]}"

            return _REFERENCE.sub(name, sql)

        def source(level: int) -> str:
            return self._source if level == 1 else f"_s{level - 1}"

        top = max(levels.values(), default=0) + 1
        last = _written(wanted, texts, levels)
        needed, inner = set(_uses(last)), list[str]()
        for level in reversed(range(1, top)):
            items = ", ".join(
                f"{texts[each]} AS _v{each}" if levels[each] == level or level == 1 else f"_v{each}"
                for each in sorted(needed)
            )
            inner.insert(0, f"_s{level} AS (SELECT {named(items, level)} FROM {source(level)})")
            made = {each for each in needed if levels[each] == level}
            needed = (needed - made).union(*(_uses(texts[each]) for each in made))
        query = f"SELECT {named(last, top)} FROM {source(top)}"
        return "WITH {}\n{}".format(",\n".join(inner), query) if inner else query


def _written(sql: str, texts: Mapping[int, str], columns: Mapping[int, int]) -> str:
    """Writes out in the SQL each value that is not a column."""
    return _REFERENCE.sub(
        lambda each: each[0] if int(each[1]) in columns else f"({texts[int(each[1])]})", sql
    )
