"""A table and its columns, as a database describes them."""

from collections.abc import Collection
from dataclasses import dataclass

from tidegate.schema.errors import Invalid
from tidegate.schema.names import quoted
from tidegate.schema.types import Type

OWN_PREFIX = "_tidegate_"
"""Begins the name of each table that Tidegate keeps for itself. None of them is a dataset."""
LEDGER = f"{OWN_PREFIX}writes"

CLOCK_PATTERN = r"[T ](?:[01][0-9]|2[0-3])(?::[0-5][0-9]){2}(?:\.[0-9]{1,6})?"
"""The time of a timestamp, for `Limits.pattern`."""


@dataclass(frozen=True)
class Table:
    dataset: str
    """The name as the user wrote it, for messages."""
    schema: str
    name: str
    exists: bool
    is_view: bool = False


@dataclass(frozen=True)
class Limits:
    """The limits of a column. It would refuse or change a value that breaks one."""

    required: bool = False
    length: int | None = None
    """The most characters of a text."""
    size: int | None = None
    """The exact number of bytes: a shorter value would be padded."""
    padded: bool = False
    """Trailing spaces are lost."""
    no_nul: bool = False
    choices: tuple[str, ...] | None = None
    pattern: str | None = None
    """A column of dates or numbers takes only text that matches this. It is how a cell such as `infinity`,
    which can be read only as text, is written back, without the database guessing at `01/02/2024`."""
    span: tuple[int, int] | None = None
    """The least and the greatest integer."""
    digits: int | None = None
    """The most digits before the decimal point."""
    places: int | None = None
    """The most digits after the decimal point, in a number or in a time's seconds."""
    single: bool = False
    """The column holds floats of 32 bits."""
    no_nan: bool = False
    no_infinity: bool = False
    numeric_affinity: bool = False
    """SQLite stores whatever looks like a number as an integer or a float."""


@dataclass(frozen=True)
class Column:
    name: str
    sql_type: str
    """The database's name for its type."""
    type: Type | None
    """The type that its cells are read as. None is binary, and a type that Tidegate lacks is text."""
    accepts: Collection[str]
    """The kinds of output column that may be written to it: Tidegate's, and `binary`."""
    limits: Limits = Limits()
    computed: bool = False


def require_name(name: str, dataset: str) -> None:
    """Refuses what can be no table's name in any database. Quoting makes every other name harmless."""
    if not name or not name.isprintable() or name != name.strip():
        raise Invalid(f"{quoted(dataset)} is not the name of a table")
    if name.lower().startswith(OWN_PREFIX):
        raise Invalid(f"{quoted(dataset)} is no dataset: names that begin with {OWN_PREFIX} are Tidegate's")


def matching_name(name: str, existing: Collection[str]) -> str:
    """Returns the one existing name that equals this one but for letter case, or else this name itself."""
    alike = [each for each in existing if each.lower() == name.lower()]
    return alike[0] if len(alike) == 1 else name
