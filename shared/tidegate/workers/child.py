"""The inside of a worker: runs the functions that its parent sends, one at a time."""

import fcntl
import gc
import importlib
import logging
import os
import pickle
import signal
import socket
import struct
import sys
import threading
from typing import BinaryIO, NamedTuple, cast

from tidegate import logs
from tidegate.schema.errors import Failed, TidegateError

LENGTH = struct.Struct("!Q")
OUT_OF_MEMORY = "the worker process ran out of memory; give the site more, or work on fewer rows at once"

log = logging.getLogger(__name__)

_channel: BinaryIO
_sending = threading.Lock()


class Message(NamedTuple):
    """What a function sends before its result."""

    content: object
    awaits_consent: bool


def pack(message: object) -> bytes:
    content = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(content)) + content


def _die_with_parent() -> None:
    """The parent never writes to standard input, so a read returns only when the parent is gone."""
    if sys.platform == "linux":
        # The kernel does the same at that moment. A call that is stuck in C lets no other thread run.
        fcntl.fcntl(0, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(0, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


def _send(message: object) -> None:
    with _sending:
        _channel.write(pack(message))
        _channel.flush()


def _receive() -> bytes:
    header = _channel.read(LENGTH.size)
    return header and _channel.read(LENGTH.unpack(header)[0])


def tell(content: object) -> None:
    """Hands something to the listener of the function that is running. Any thread may."""
    _send(Message(content, awaits_consent=False))


def ask(content: object) -> None:
    """Like `tell`, but returns only once the listener has, and raises the error that it raised."""
    _send(Message(content, awaits_consent=True))
    if refusal := pickle.loads(_receive()):
        raise refusal


def _serve() -> None:
    while request := _receive():
        try:
            function, arguments = pickle.loads(request)
            outcome = function(*arguments)
        except TidegateError as error:
            outcome = error
        except MemoryError:
            outcome = Failed(OUT_OF_MEMORY)
        except BaseException as error:  # Polars panics with one that is no Exception.
            log.exception("the work failed")
            outcome = Failed(f"the work failed with {type(error).__name__}; the site's log has the details")
        _send(outcome)


def main() -> None:
    gc.set_threshold(50_000)  # As the command line does, for quicker imports.
    global _channel
    logs.start_in_worker(int(sys.argv[2]))
    threading.Thread(target=_die_with_parent, daemon=True).start()
    connection = socket.socket(fileno=int(sys.argv[1]))
    connection.set_inheritable(False)
    _channel = cast(BinaryIO, connection.makefile("rwb"))
    gc.disable()
    for module in sys.argv[3:]:
        importlib.import_module(module)
    gc.freeze()  # What has been imported stays, so no collection need look through it.
    gc.enable()
    _serve()
