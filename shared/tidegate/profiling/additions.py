"""The steps that suggestions are made of, and the names of the columns that they add."""

import re
from collections.abc import Iterable
from itertools import count
from typing import Any

from tidegate.expressions.syntax import KEYWORDS
from tidegate.profiling.traits import Facts
from tidegate.profiling.trial import Trial
from tidegate.schema.columns import REJECTED_COLUMNS
from tidegate.schema.names import counted, fold, quoted

Steps = list[dict[str, Any]]


def identifier(name: str) -> str:
    """A column in an expression."""
    is_plain = re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) and name.lower() not in KEYWORDS
    return name if is_plain else '"' + name.replace('"', '""') + '"'


def as_name(text: str, otherwise: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", text))[:60].rstrip("_") or otherwise


def such_as(values: Iterable[str]) -> str:
    return "such as " + ", ".join(map(quoted, values))


def failures(trial: Trial) -> str:
    """How many values failed, where and why."""
    countries = trial.failures.most_common(3)
    if list(trial.failures) == [None]:
        where = f", {such_as(trial.examples[None])}"
    else:
        parts = [f"{rows:,} in {at or 'no country'}, {such_as(trial.examples[at])}" for at, rows in countries]
        rest = trial.failed - sum(rows for _, rows in countries)
        where = ": " + "; ".join([*parts, *([f"{rest:,} elsewhere"] if rest else [])])
    reasons = ", ".join(f"{rows:,} ({reason})" for reason, rows in trial.reasons.most_common() if reason)
    found = f"{counted(trial.failed, 'value')} {'is' if trial.failed == 1 else 'are'} malformed or doubtful"
    if trial.is_cut_short:
        found = f"In the first {trial.tried:,} rows, {found}"
    return f"{found}{where}." + (f" By reason: {reasons}." if reasons else "")


class Additions:
    def __init__(self, names: Iterable[str]) -> None:
        self._taken = {*map(fold, names), *REJECTED_COLUMNS}

    def new_name(self, column: Facts, suffix: str) -> str:
        """For a column or a step."""
        name = first = f"{as_name(column.name, 'column')}_{suffix}"
        number = 1
        while fold(name) in self._taken:
            number += 1
            name = f"{first}_{number}"
        self._taken.add(fold(name))
        return name

    def new_prefix(self, column: Facts, parts: Iterable[str]) -> str:
        """Gives a prefix that makes a new name of each part."""
        stem, parts = as_name(column.name, "column"), list(parts)
        prefixes = (f"{stem}_{number}_" if number > 1 else f"{stem}_" for number in count(1))
        prefix = next(each for each in prefixes if not self._taken & {fold(each + part) for part in parts})
        self._taken |= {fold(prefix + part) for part in parts}
        return prefix

    def flag(self, column: Facts, rule: str) -> tuple[str, Steps]:
        """A sentence, and the steps. A blank cell passes."""
        name = self.new_name(column, "ok")
        check = {"name": name, "rule": f"is_blank({identifier(column.name)}) or {rule}", "on_fail": "flag"}
        return f"{name} is false in those rows.", [{"check": check}]

    def beside(
        self, column: Facts, keyword: str, options: dict[str, Any], suffix: str, trial: Trial
    ) -> tuple[str, Steps]:
        """Puts the step's result in a new column, and flags the rows where it has none."""
        into = self.new_name(column, suffix)
        steps = [{keyword: {"column": column.name, **options, "into": into, "on_error": "clear"}}]
        kept = f"The result goes in {into}, and the column stays as it is."
        if not trial.failed:
            return kept, steps
        flagged, check = self.flag(column, f"{identifier(into)} is not null")
        return f"{kept} {failures(trial)} {flagged}", steps + check
