"""A local folder that datasets stay inside."""

import os
from pathlib import Path

from tidegate.connections.files.names import outside, require_inside
from tidegate.schema.errors import Failed, Invalid
from tidegate.schema.names import quoted


def absolute(path: str) -> str:
    if not path or "\0" in path:
        raise Invalid("a connection to a folder needs the folder's path")
    # A path that starts with a variable is only known once the site has filled it in.
    return path if path.startswith("${") else str(Path(path).expanduser().absolute())


def require_folder(root: Path) -> None:
    try:
        os.scandir(root).close()
    except OSError as error:
        raise Failed(f"cannot open the connection's folder {quoted(root.name)}: {error.strerror}") from None


def inside(root: Path, dataset: str) -> Path:
    """Returns the dataset's real path. A link is followed only to another place inside the folder."""
    require_inside(dataset)
    real_root = Path(os.path.realpath(root))
    path = Path(os.path.realpath(real_root / dataset))
    if real_root not in path.parents:
        raise outside(dataset)
    return path
