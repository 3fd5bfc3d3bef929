"""Recognises the totals and notes that close a table. They are rejected, never skipped: they may be data."""

import re
from collections.abc import Sequence

from tidegate.connections.files.formats.layout.lines import Line, kind_of

CLOSING_ROWS = 10
"""Totals and notes are looked for among this many last rows."""

_WORDS = (
    "(grand |sub-? ?|overall )?totals?|sum|summe|gesamt(summe|betrag)?|insgesamt|totaal|totale|totalt|totaux"
    "|total général|total general|somme|suma|summa|razem|итого|всего|合計|合计|总计"
)
_LABEL = re.compile(rf"\W*({_WORDS})\W*", re.IGNORECASE)
_IN_LABEL = re.compile(rf"({_WORDS})\b.*|.*\b({_WORDS})\W*", re.IGNORECASE)


def _amount(text: str) -> int:
    """Returns a number's digits, which are enough to add up cells that have the same number of decimals."""
    digits = int(re.sub(r"\D", "", text)[:40])
    return -digits if re.search(r"^[-−(]|-$", text) else digits


def _adds_up(row: Line, above: Sequence[Line]) -> bool:
    for index, text in row.filled.items():
        cells = [line.filled[index] for line in above if index in line.filled]
        is_numbers = len(cells) > 1 and all(kind_of(cell) == "number" for cell in (text, *cells))
        if is_numbers and 0 != _amount(text) == sum(map(_amount, cells)):
            return True
    return False


def _is_totals(row: Line, above: Sequence[Line]) -> bool:
    label, *others = row.filled.values()
    kinds = [kind_of(text) for text in others]
    only_numbers = all(kind in ("number", "code", "nothing") for kind in kinds)
    always = set.intersection(*(set(line.filled) for line in above or [row]))
    has_gap = bool(always - row.filled.keys())
    if kind_of(label) == "number":
        # With no label, only the sum tells, and one of a single digit may be chance.
        lacks_first = 0 in always and 0 not in row.filled and len(label) > 1
        return lacks_first and set(kinds) <= {"number"} and _adds_up(row, above)
    if not {"number", "code"} & set(kinds) or len(label) > 60:
        return False
    if _LABEL.fullmatch(label):
        return only_numbers or has_gap or _adds_up(row, above)
    leads = 0 in row.filled and all(line.filled.get(0) != label for line in above)
    return bool(_IN_LABEL.fullmatch(label)) and ((leads and only_numbers and has_gap) or _adds_up(row, above))


def _is_note(row: Line, above: Sequence[Line]) -> bool:
    """Says whether the line is a phrase in the first column alone, below rows that all have three cells or
    more."""
    text = row.filled.get(0, "")
    is_phrase = (
        ": " in text or len(text.split()) > max(len(line.filled.get(0, "").split()) for line in above) + 1
    )
    return row.reach == 1 and is_phrase and len(above) > 1 and all(len(line.filled) > 2 for line in above)


def closing_rows(last: Sequence[Line], first: Sequence[Line]) -> dict[int, str]:
    """Says what each of a table's `last` rows is, by index, if it is not data. They are judged by its
    `first`."""
    found: dict[int, str] = {}
    # Lines of one cell, such as a source or a page number, may follow the totals.
    end = max((at for at, row in enumerate(last) if row.reach > 1), default=-1) + 1
    for at in reversed(range(end)):
        if not last[at].filled or not _is_totals(last[at], _above(last[at], first)):
            break
        found[at] = "a totals row"
    has_totals = bool(found)
    above = _above(last[end], first) if 0 < end < len(last) else []
    for at in range(end, len(last)):
        if has_totals or (above and _is_note(last[at], above)):
            found[at] = "a note below the table"
    return found


def _above(row: Line, first: Sequence[Line]) -> Sequence[Line]:
    """In a short table the first rows include the last ones, which must not be compared with themselves."""
    own = [at for at, line in enumerate(first) if line.filled == row.filled]
    return first[: own[-1]] if own else first
