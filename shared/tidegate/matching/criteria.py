"""What a `match` or `link` step asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

Comparison = Literal["fuzzy", "exact"] | float
"""A number is how far apart two numbers, or two dates in days, may be."""

MOST_COLUMNS = 30


@dataclass(frozen=True)
class Criteria:
    columns: Mapping[str, Comparison]
    keys: Sequence[Sequence[str]] = ()
    """If there are any, two rows are compared only if they are equal in all the columns of one."""
    must_agree: Sequence[str] = ()
    may_differ: Sequence[str] = ()
    threshold: float | None = None
    """The lowest score that matches. None leaves it to the data."""
