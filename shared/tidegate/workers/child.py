"""The inside of a worker: runs the functions that its parent sends, one at a time."""

import logging
import os
import pickle
import signal
import socket
import struct
import sys
import threading
from typing import BinaryIO, cast

from tidegate.schema.errors import Failed, TidegateError

LENGTH = struct.Struct("!Q")

log = logging.getLogger(__name__)


def pack(message: object) -> bytes:
    content = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(content)) + content


def _die_with_parent() -> None:
    """The parent never writes to standard input, so a read returns only when the parent is gone."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


def serve(channel: BinaryIO) -> None:
    while header := channel.read(LENGTH.size):
        request = channel.read(LENGTH.unpack(header)[0])
        try:
            function, arguments = pickle.loads(request)
            outcome = function(*arguments)
        except TidegateError as error:
            outcome = error
        except BaseException as error:  # Polars panics with one that is no Exception.
            log.exception("the work failed")
            outcome = Failed(f"the work failed with {type(error).__name__}; the site's log has the details")
        channel.write(pack(outcome))
        channel.flush()


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s worker %(process)d: %(message)s")
    threading.Thread(target=_die_with_parent, daemon=True).start()
    connection = socket.socket(fileno=int(sys.argv[1]))
    connection.set_inheritable(False)
    serve(cast(BinaryIO, connection.makefile("rwb")))
