"""Turns the path of a file into a connection and a dataset."""

import os
from pathlib import Path
from urllib.parse import quote


def real_path(text: str) -> Path:
    """Resolves the folders. The file keeps its name, which gives the format, even if it is a link."""
    path = Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises for a file named like ~draft.csv)
    return Path(os.path.realpath(path.parent)) / path.name


def in_folder(path: Path) -> tuple[str, str]:
    """Returns the URL of the nearest existing folder that holds the file, and the file's name inside it.
    If the file is a link, the folder also holds what it leads to."""
    both = Path(os.path.commonpath([path.parent, Path(os.path.realpath(path)).parent]))
    folder = next(each for each in (both, *both.parents) if each.is_dir())
    return f"file://{quote(str(folder))}", path.relative_to(folder).as_posix()
