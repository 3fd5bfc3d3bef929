"""What is said of an exception in a plug-in. Its text may hold a cell or a secret, and stays at the site."""

import logging
import traceback
from collections import deque

from tidegate.plugins.snapshot import Snapshot

log = logging.getLogger(__name__)


class Faults:
    def __init__(self, snapshot: Snapshot) -> None:
        self._prefix, self._is_local = f"{snapshot.folder}/", snapshot.is_local
        self.recent = deque[str](maxlen=10)
        """With their text, for the site's owner alone."""

    def summary(self, error: BaseException) -> str:
        """Such as `KeyError at scaling.py:7`."""
        places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        if isinstance(error, SyntaxError):
            places.append((str(error.filename), error.lineno or 1))
        own = [f" at {file.removeprefix(self._prefix)}:{line}" for file, line in places if self._owns(file)]
        return type(error).__name__ + "".join(own[-1:])

    def report(self, subject: str, error: BaseException) -> str:
        """Logs it, and gives the words that may leave the site."""
        summary = self.summary(error)
        self.recent.append(f"{summary}: {text_of(error)}")
        if self._is_local:
            return f"failed with {self.recent[-1]}"
        log.error("%s failed", subject, exc_info=error)
        return f"failed with {summary}; the site's log has the details"

    def _owns(self, file: str) -> bool:
        return file.startswith(self._prefix)


def text_of(error: BaseException) -> str:
    return str(error).encode(errors="backslashreplace").decode()
