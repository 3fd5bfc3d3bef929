"""Files that survive a crash whole, in homes that have one owner."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

_ON_DISK = "/var/tmp"


def sync(path: Path) -> None:
    """Flushes a file's bytes, or a folder's entries, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_private(path: Path, content: bytes | str) -> None:
    """Replaces the file all at once. Only its owner can read it (mode 0600)."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
    sync(path.parent)


def scratch_root() -> str:
    """Returns the folder for large temporary files: `TMPDIR`, or else /var/tmp, since /tmp may be memory."""
    return tempfile.gettempdir() if "TMPDIR" in os.environ or not os.access(_ON_DISK, os.W_OK) else _ON_DISK


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """Makes a private folder for large temporary files."""
    return tempfile.TemporaryDirectory(prefix="tidegate-", dir=scratch_root())


def occupy(home: Path) -> AbstractContextManager[None]:
    """Makes the home if need be, and keeps any other server out of it meanwhile."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return hold(home / ".lock", f"another Tidegate server is running in {home}")


@contextmanager
def hold(file: Path, refusal: str) -> Iterator[None]:
    """A lock that ends with its process at the latest."""
    with file.open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BlockingIOError(refusal) from None
        yield
