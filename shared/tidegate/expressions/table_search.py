"""What the `lookup` primitive does to one text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from tidegate.schema.cells import WHITESPACE

SEPARATORS = WHITESPACE + ',;:/()"'
WORD = re.compile(f"[^{SEPARATORS}]+")


@dataclass(frozen=True, eq=False)
class TableSearch:
    """A lookup in a constant map, of the whole text or of each `WORD` in it."""

    entries: Mapping[str, str | None]
    in_lower_case: bool
    """The keys are, and what is looked up is put so first."""
    by_word: bool
    gives: Literal["replaced", "found", "entry"]
    """The text with each match replaced by its entry, whether there is a match, or the first one's entry."""

    def __call__(self, text: str) -> str | bool | None:
        if self.gives == "replaced" and self.by_word:
            return WORD.sub(lambda word: self._replaced(word[0]) or "", text)
        if self.gives == "replaced":
            return self._replaced(text)
        for part in WORD.findall(text) if self.by_word else (text,):
            if (key := part.lower() if self.in_lower_case else part) in self.entries:
                return self.gives == "found" or self.entries[key]
        return False if self.gives == "found" else None

    def _replaced(self, text: str) -> str | None:
        return self.entries.get(text.lower() if self.in_lower_case else text, text)
