"""How many step processes a machine can hold, and how its runs share them."""

import fcntl
import os
import tempfile
from contextlib import suppress
from pathlib import Path

_MOST = 16
"""One parent cannot feed more."""
_BYTES_EACH = 128 << 20
_SHARE_OF_MEMORY = 1 / 4


def memory_limit(root: Path = Path("/")) -> int:
    """Gives the bytes of the machine's memory, or the limit of a container or a service if that is less."""
    limits, groups = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")], root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controller, path = line.split(":", 2)
        if name := {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller):
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                with suppress(OSError, ValueError):  # A group without a limit has no file, or says "max".
                    limits.append(int((root / "sys/fs/cgroup" / controller / group / name).read_text()))
    return min(limits)


def most_processes(cores: int, memory: int) -> int:
    return min(cores, _MOST, int(memory * _SHARE_OF_MEMORY / _BYTES_EACH))


class Share:
    """Divides `most` step processes equally among the user's processes that want some now.

    Each of those locks one byte of an empty file in the temporary folder, and counts the bytes that others
    have locked. The system frees the lock of a process that dies.
    """

    def __init__(self, most: int) -> None:
        self._most, self._file, self._own = most, -1, -1
        with suppress(OSError):  # Without a temporary folder, a run cannot know of others.
            path = Path(tempfile.gettempdir(), f"tidegate-cores-{os.getuid()}")
            self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)

    def size(self) -> int:
        """Joins those that want step processes, and gives how many this process may have now."""
        if self._file < 0:
            return self._most
        places = range(self._most)
        if self._own < 0:
            self._own = next((each for each in places if self._lock(each, fcntl.LOCK_EX)), -1)
        others = sum(not self._is_free(each) for each in places if each != self._own)
        return self._most // (1 + others)

    def _is_free(self, place: int) -> bool:
        return self._lock(place, fcntl.LOCK_SH) and self._lock(place, fcntl.LOCK_UN)

    def _lock(self, place: int, kind: int) -> bool:
        try:
            fcntl.lockf(self._file, kind if kind == fcntl.LOCK_UN else kind | fcntl.LOCK_NB, 1, place)
        except OSError:
            return False
        return True

    def close(self) -> None:
        if self._file >= 0:
            os.close(self._file)
            self._file = -1
