"""One step process, as its parent sees it."""

import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from multiprocessing import Pipe
from typing import Any

from tidegate.schema.errors import Failed, how_process_ended

_START = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.path[:] = sys.argv[2:]
from tidegate.engines.frame.parallel.child import main
main(int(sys.argv[1]))
"""
"""Ctrl-C reaches a whole process group, and is the parent's to handle."""
_STARTING_SECONDS = 60


class StepProcess:
    """A fresh interpreter that finds modules where its parent does, and never imports the user's script.

    It stays in its parent's process group and inherits its priority, so what stops a worker stops it too.
    What it prints may hold cells, and is dropped.
    """

    def __init__(self) -> None:
        """Raises `OSError` if the process does not start."""
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, str(theirs.fileno()), *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # Else NumPy starts a thread for each core.
            )
        try:
            if not self._connection.poll(_STARTING_SECONDS):
                raise TimeoutError
            self._connection.recv()
        except (EOFError, OSError):
            self.close()
            raise ChildProcessError("it did not answer") from None

    def compute(self, pickled_maker: bytes, rows: Sequence[tuple[Any, ...]]) -> list[Any] | None:
        """Gives None if the function raised an error there. Raises `Failed` if the process has died."""
        try:
            self._connection.send_bytes(pickled_maker)
            self._connection.send_bytes(pickle.dumps(rows))
            results: list[Any] | None = self._connection.recv()
        except (EOFError, OSError):
            self.close()
            raise Failed(f"a step process {how_process_ended(self._process.returncode)}") from None
        return results

    def kill(self) -> None:
        """Any thread may call this. The one that is using the process then closes it."""
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.wait()
        assert self._process.stdin
        self._process.stdin.close()
        self._connection.close()
