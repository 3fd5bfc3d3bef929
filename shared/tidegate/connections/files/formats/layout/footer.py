"""Recognises the totals and notes that close a table. They are rejected, never skipped: they may be data."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import accumulate

from tidegate.connections.files.formats.layout.lines import Line, Pattern, kind_of

CLOSING_ROWS = 10
"""Totals and notes are looked for among this many last rows."""

_WORDS = (
    "(grand |sub-? ?|overall )?totals?|sum|summe|gesamt(summe|betrag|ergebnis)?|insgesamt|(eind)?totaal|"
    "totale( complessivo)?|totalt|totaux|total (général|general|geral)|somme|suma|summa|razem|toplam|"
    "итого|общий итог|всего|合計|合计|总计|総計|總計|합계"
)
_LABEL = re.compile(rf"\W*({_WORDS})\W*", re.IGNORECASE)
_IN_LABEL = re.compile(rf"({_WORDS})\b.*|.*\b({_WORDS})\W*", re.IGNORECASE)
_STATISTIC = re.compile(r"(average|avg|mean|median|count|min(imum)?|max(imum)?)\W*", re.IGNORECASE)
_NOTE = re.compile(r"[*©]|(sources?|notes?|quelle|fuente|generated|printed|exported)\b", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r",(\d{1,2}|\d{4,})\D*$|\.\d{3}[.,]")
_MANY = 20
"""A number that is as large as this many others together is hardly one of their kind."""


def _amounts(texts: Sequence[str]) -> list[Decimal]:
    """Reads the numbers of one column, which share a decimal mark."""
    mark = "," if any(map(_DECIMAL_COMMA.search, texts)) else "."

    def amount(text: str) -> Decimal:
        whole, _, fraction = (re.sub(r"\D", "", part)[:40] for part in text.partition(mark))
        size = Decimal(f"0{whole}.{fraction}")
        return -size if re.search(r"^\D*[-−(]|-$", text) else size

    return [amount(text[:100]) for text in texts]


class _Candidate:
    """One of a table's last rows, beside those of its first rows that are above it."""

    def __init__(self, row: Line, first: Sequence[Line]) -> None:
        # In a short table the first rows include the last ones, which must not be compared with themselves.
        own = [at for at, line in enumerate(first) if line.filled == row.filled]
        self._row, self._above = row, first[: own[-1]] if own else first
        self._sees_all = bool(own)

    def _columns(self) -> Iterator[tuple[Decimal, list[Decimal]]]:
        """Gives each of the row's numbers that is not zero, with the numbers above it."""
        for index, text in self._row.filled.items():
            cells = [line.filled[index] for line in self._above if index in line.filled]
            numbers = [cell for cell in cells if kind_of(cell) == "number"]
            if kind_of(text) == "number" and 2 * len(numbers) > len(cells):
                total, *amounts = _amounts([text, *numbers])
                if total:
                    yield total, amounts

    def _adds_up(self) -> bool:
        """In a long table only the first rows are at hand, so a sum is known by its size."""
        if self._sees_all:
            return any(len(amounts) > 1 and total == sum(amounts) for total, amounts in self._columns())
        return any(
            sum(map(bool, amounts)) >= _MANY and abs(total) >= sum(map(abs, amounts))
            for total, amounts in self._columns()
        )

    def _may_add_up(self) -> bool:
        """Says whether a number could be a count, a rounded sum, or the sum of the last group of rows."""
        if not self._sees_all:
            return any(min(amounts) < 0 < max(amounts) for _, amounts in self._columns())
        return str(len(self._above)) in self._row.filled.values() or any(
            abs(total - part) <= abs(total) / 1000
            for total, amounts in self._columns()
            for part in accumulate(reversed(amounts))
        )

    def is_totals(self) -> bool:
        row, above = self._row, self._above
        label, *others = row.filled.values()
        kinds = [kind_of(text) for text in others]
        only_numbers = all(kind in ("number", "code", "nothing") for kind in kinds)
        always = set.intersection(*(set(line.filled) for line in above or [row]))
        has_gap = bool(always - row.filled.keys())
        if kind_of(label) == "number":
            # With no label, only the sum tells, and one of a single digit may be chance.
            lacks_first = 0 in always and 0 not in row.filled and len(label) > 1
            return lacks_first and set(kinds) <= {"number"} and self._adds_up()
        if not {"number", "code"} & set(kinds) or len(label) > 60:
            return False
        if _LABEL.fullmatch(label):
            return only_numbers or has_gap or self._adds_up()
        if not _IN_LABEL.fullmatch(label):
            return False
        # `Total sales` is a label and `Total Wine` a name, so the numbers or the punctuation must tell.
        leads = 0 in row.filled and all(line.filled.get(0) != label for line in above)
        is_likely = leads and only_numbers and has_gap and (label.endswith((":", ")")) or self._may_add_up())
        return is_likely or self._adds_up()

    def is_note(self, line: Line) -> bool:
        """Says whether this row, or a later one, is a lone phrase below rows of three cells or more."""
        text, above = line.filled.get(0, ""), self._above
        if line.reach != 1 or len(above) < 2 or any(len(row.filled) < 3 for row in above):
            return False
        more_words = len(text.split()) - max(len(row.filled.get(0, "").split()) for row in above)
        is_phrase = ": " in text or more_words > 1
        # In a column of words, a short phrase may be a long name or a title.
        is_among_words = Pattern(above).kind(0) == "word"
        return is_phrase and (not is_among_words or more_words > 3 or bool(_NOTE.match(text)))


def closing_rows(last: Sequence[Line], first: Sequence[Line]) -> dict[int, str]:
    """What each of a table's `last` rows is, by index, if it is not data. They are judged by its `first`."""
    # Lines of one cell, such as a source or a page number, may follow the totals.
    start = end = max((at for at, row in enumerate(last) if row.reach > 1), default=-1) + 1
    for at in reversed(range(end)):
        label = next(iter(last[at].filled.values()), "")
        if label and _Candidate(last[at], first).is_totals():
            start = at
        elif not _STATISTIC.fullmatch(label):  # An average is not data if it follows the totals.
            break
    found = dict.fromkeys(range(start, end), "a totals row")
    for at in range(end, len(last)):
        if start < end or (end and _Candidate(last[end], first).is_note(last[at])):
            found[at] = "a note below the table"
    return found
