"""The results. Nothing here imports Polars."""

from typing import Any, Literal

from msgspec import Struct

Meaning = Literal[
    "email",
    "phone",
    "postal code",
    "country",
    "state",
    "address",
    "date",
    "time",
    "url",
    "boolean",
    "identifier",
    "code",
    "number",
]


class Count(Struct, frozen=True):
    value: str
    rows: int


class ColumnProfile(Struct, frozen=True):
    """Every count is exact, and of all rows. A long value is cut, and ends with `…`."""

    name: str
    type: str
    """As the dataset holds it."""
    meaning: Meaning | None
    """A guess, from the name and from what most cells look like."""
    nulls: int
    blanks: int
    """Text that is empty or only white space."""
    distinct: int
    """Null is not a value."""
    minimum: str | None
    maximum: str | None
    ordered_as: Literal["number", "date", "text"]
    """For a number or a date, the range and the histogram leave out the cells that are not one."""
    shortest: int | None
    longest: int | None
    top_values: list[Count]
    distinct_patterns: int
    patterns: list[Count]
    histogram: list[int]
    """Rows in equal parts of the range."""


class Profile(Struct, frozen=True):
    dataset: str
    rows: int
    repeated_rows: int
    """Those that equal an earlier row."""
    unreadable_rows: int
    """Those that cannot be split into the columns, and closing totals. No other count includes them."""
    columns: list[ColumnProfile]
    layout: str | None = None
    """How a file's lines were read: its separator and its header's line."""
    rows_skipped: dict[str, int] = {}
    """The lines that are neither the header nor a row, by reason."""

    @property
    def reading(self) -> str:
        """The layout and what was skipped, as sentences. It is empty if there is nothing to say."""
        skipped = ", ".join(f"{reason} ({count:,})" for reason, count in self.rows_skipped.items())
        parts = (("Layout", self.layout), ("Skipped", skipped))
        return " ".join(f"{label}: {text}." for label, text in parts if text)


class Suggestion(Struct, frozen=True):
    columns: list[str]
    """What it is about. None stands for the whole dataset."""
    finding: str
    steps: list[dict[str, Any]] = []
    """As a pipeline has them. One that would lose information has `enabled: false`."""
    needs: list[dict[str, Any]] = []
    """Steps of an earlier suggestion, which make a column that these read."""


class Advice(Struct, frozen=True):
    profile: Profile
    columns: dict[str, str]
    """The input's declared columns, with their types."""
    suggestions: list[Suggestion]
    pipeline: str
    """All of it as commented YAML."""
    properties: dict[str, Any] = {}
    """The properties with which the pipeline should read the dataset."""


def share(part: int, whole: int) -> str:
    """Only none is 0%, and only all is 100%."""
    percent = round(100 * part / whole) if whole else 0
    return "<1%" if part and not percent else ">99%" if part < whole and percent == 100 else f"{percent}%"
