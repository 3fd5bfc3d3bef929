"""Which of a table's first rows is its header, and what its columns are called."""

from collections.abc import Iterable, Sequence
from statistics import median_high

from tidegate.schema.columns import Schema
from tidegate.schema.errors import BadData
from tidegate.schema.names import fold, quoted

Cells = Sequence[str | None]

SAMPLE = 200
"""The header is among this many first rows."""


def filled(cells: Cells) -> list[int]:
    return [place for place, cell in enumerate(cells) if cell and not cell.isspace()]


def matches(cells: Cells, declared: Schema) -> int:
    return len({fold(cell) for cell in cells if cell and declared.find(cell)})


def require_header(names: Iterable[str], declared: Schema, dataset: str) -> None:
    """A line that names no declared column may be a row, so no error may quote it: errors leave the site."""
    if declared and not matches([*names], declared):
        raise BadData(
            f"{quoted(dataset)} has no column {', '.join(map(quoted, declared))}: "
            f"it has no header, or none in its first {SAMPLE} lines that names one of them"
        )


def find_header(rows: Sequence[Cells], declared: Schema) -> int | None:
    """The first row that names the most declared columns and is not a title. None if all are blank."""
    counts = [len(filled(row)) for row in rows]
    places = [place for place, count in enumerate(counts) if count]
    if not places:
        return None

    last = {place: filled(rows[place])[-1] for place in places}

    def is_title(place: int) -> bool:
        below = [count for count in counts[place + 1 :] if count]
        usual = median_high(below) if below else 0
        set_apart = len(below) > 1 and not counts[place + 1]
        if last[place] >= max((last[each] for each in places if each > place), default=0):
            return False
        return counts[place] < usual and (counts[place] == 1 or 2 * counts[place] < usual or set_apart)

    found = {place: matches(rows[place], declared) for place in places}
    most = max(found.values())
    best = [place for place in places if found[place] == most]
    return next((place for place in best if not is_title(place)), best[0])


def column_names(header: Cells, rows: Sequence[Cells]) -> dict[int, str]:
    """By place. A column with no name is left out, unless it has cells and a named column follows."""
    named = filled(header)
    used = {place for row in rows for place in filled(row) if place < named[-1]}
    return {
        place: (header[place] or "").strip() or f"column_{place + 1}" for place in sorted({*named, *used})
    }
