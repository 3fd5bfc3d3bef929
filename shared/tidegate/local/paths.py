"""Turns the path of a file into a connection and a dataset."""

import os
from pathlib import Path
from urllib.parse import quote


def real_path(text: str) -> Path:
    """The last part keeps its name, which gives the format, even if it is a link."""
    path = Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises for a file named like ~draft.csv)
    return Path(os.path.realpath(path.parent)) / path.name


def in_folder(path: Path) -> tuple[str, str]:
    """The URL of the nearest folder that exists and holds what a link leads to, and the dataset in it."""
    both = Path(os.path.commonpath([path.parent, Path(os.path.realpath(path)).parent]))
    folder = next(each for each in (both, *both.parents) if each.is_dir())
    return f"file://{quote(str(folder))}", path.relative_to(folder).as_posix()
