"""Keeps the stamps of an S3 object in its metadata."""

import hashlib
import json
from dataclasses import dataclass, field
from datetime import datetime
from urllib.parse import quote, unquote

from tidegate.connections.base import Stamp
from tidegate.schema.errors import BadData, Conflict
from tidegate.schema.names import quoted

MOST_STAMPS = 12
"""S3 allows an object 2 KB of metadata."""

_STAMP = "tidegate-"


def _key(configuration: str, output: str) -> str:
    return _STAMP + hashlib.sha256(json.dumps([configuration, output]).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Stamps:
    dataset: str
    metadata: dict[str, str] = field(default_factory=dict)

    def last(self, configuration: str, output: str) -> Stamp | None:
        key = _key(configuration, output)
        if key not in self.metadata:
            return None
        return Stamp(configuration, output, unquote(self.metadata[key].partition(" ")[2]), self._started(key))

    def with_stamp(self, stamp: Stamp) -> dict[str, str]:
        """Forgets the oldest stamp to make room, so a run older than all that are kept is refused."""
        key = _key(stamp.configuration, stamp.output)
        ours = sorted((each for each in self.metadata if each.startswith(_STAMP)), key=self._started)
        forgotten = ours[:1] if key not in ours and len(ours) >= MOST_STAMPS else []
        if forgotten and stamp.started <= self._started(forgotten[0]):
            raise Conflict(
                f"{quoted(self.dataset)} has been written by {MOST_STAMPS} later runs, "
                "and no longer shows whether this run has written; start a new run"
            )
        kept = {each: value for each, value in self.metadata.items() if each not in forgotten}
        return {**kept, key: f"{stamp.started.isoformat()} {quote(stamp.run)}"}

    def _started(self, key: str) -> datetime:
        try:
            return datetime.fromisoformat(self.metadata[key].partition(" ")[0])
        except ValueError:
            raise BadData(f"the metadata {quoted(key)} of {quoted(self.dataset)} is damaged") from None
