"""A site's plug-ins as they were at one moment. Taking a snapshot runs none of their code."""

import hashlib
import os
import pickle
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path
from typing import Any

from tidegate.schema.errors import Invalid

FOLDER = "plugins"
MAX_BYTES = 64 << 20
LOAD_SECONDS = 60
"""How long a worker may take to import plug-ins and set them up."""

_KEYWORD = re.compile(rb"""^[ \t]+keyword *(?::[^=\n]+)?= *["'](\w+)["']""", re.MULTILINE)


def installed() -> EntryPoints:
    return entry_points(group="tidegate.steps")


@dataclass(frozen=True)
class Snapshot:
    """A worker gets this and not the folder, so one that replaces another runs the same code."""

    folder: Path | None
    sources: Mapping[str, bytes]
    """By path inside the folder."""
    tables: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The settings of each `pipeline/table`, by that name folded. They never leave the site."""
    is_local: bool = False
    """It is used without a site, so its user is shown what a site would keep in its log."""

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(pickle.dumps((self.folder, self.sources, self.tables))).hexdigest()

    def keywords(self) -> dict[str, list[str]]:
        """The modules that seem to define each named step. Other modules need not be imported."""
        found: dict[str, list[str]] = {}
        for path, source in self.sources.items():
            module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            for keyword in dict.fromkeys(_KEYWORD.findall(source)):
                found.setdefault(keyword.decode(), []).append(module)
        return found


def take_snapshot(home: Path) -> Snapshot:
    folder, sources, room = home.absolute() / FOLDER, {}, MAX_BYTES
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = sorted(filter(str.isidentifier, folders))
        for file in sorted(Path(parent, name) for name in files):
            if file.suffix == ".py" and file.stem.isidentifier() and file.is_file():
                name = file.relative_to(folder).as_posix()
                try:
                    with file.open("rb") as stream:
                        sources[name] = stream.read(min(room, file.stat().st_size) + 1)
                except OSError as error:
                    # Only those who import it need to hear of it.
                    sources[name] = f"raise {type(error).__name__}({error.strerror!r})".encode()
                if (room := room - len(sources[name])) < 0:
                    raise Invalid(f"{FOLDER}/ holds over {MAX_BYTES >> 20} MiB of Python; use packages")
    return Snapshot(folder, sources)
