"""The inside of a step process: computes the chunks of rows that its parent sends, one at a time."""

import fcntl
import gc
import os
import pickle
import signal
import sys
from collections.abc import Callable
from functools import lru_cache
from multiprocessing.connection import Connection
from typing import Any

from tidegate.expressions.batched import call_on_rows


@lru_cache(64)
def _function(pickled_maker: bytes) -> Callable[..., Any]:
    function: Callable[..., Any] = pickle.loads(pickled_maker)()
    return function


def _die_with_parent() -> None:
    """Has Linux kill this process, even in the middle of a chunk, when the parent's end of standard input
    closes. On other systems it ends after the chunk, when it finds the connection closed."""
    if sys.platform == "linux":
        fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(0, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)


def main(socket: int) -> None:
    _die_with_parent()
    gc.set_threshold(50_000)
    parent = Connection(socket)
    parent.send("ready")
    while True:
        pickled_maker, request = parent.recv_bytes(), parent.recv_bytes()
        try:
            answer = pickle.dumps(call_on_rows(_function(pickled_maker), pickle.loads(request)))
        except Exception:
            answer = pickle.dumps(None)  # The parent computes the chunk again, and so meets the error itself.
        parent.send_bytes(answer)
