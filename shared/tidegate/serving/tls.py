"""Speaks TLS on an accepted socket, with small buffers.

uvloop reads 256 KiB at a time, and a TLS connection keeps several buffers as large as its largest read and
write for as long as it is open. Thousands of callers with large bodies would so take gigabytes. uvloop has no
option for that size, so this module uses its internals, and pyproject.toml bounds its version.
"""

import asyncio
import ctypes
import mmap
import socket
import ssl

import uvloop

BUFFER_BYTES = 16 << 10
"""The most that one TLS record holds."""

_madvise = ctypes.CDLL(None).madvise
_madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def _give_back(unused: memoryview) -> None:
    """Returns the whole pages of a buffer to the system. They may be resident from an earlier use."""
    address = ctypes.addressof(ctypes.c_char.from_buffer(unused))
    skipped = -address % mmap.PAGESIZE
    _madvise(address + skipped, (len(unused) - skipped) // mmap.PAGESIZE * mmap.PAGESIZE, mmap.MADV_DONTNEED)


class _SmallReads(asyncio.BufferedProtocol):
    """Stands between the socket and uvloop's TLS, and offers only the start of its buffer."""

    def __init__(self, tls: asyncio.BufferedProtocol) -> None:
        whole = memoryview(tls.get_buffer(BUFFER_BYTES))
        self._buffer = whole[:BUFFER_BYTES]
        _give_back(whole[BUFFER_BYTES:])
        for event in ("connection_made", "connection_lost", "pause_writing", "resume_writing"):
            setattr(self, event, getattr(tls, event))
        self.buffer_updated, self.eof_received = tls.buffer_updated, tls.eof_received  # type: ignore

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer


async def accept(
    accepted: socket.socket, http: asyncio.Protocol, context: ssl.SSLContext, seconds: float
) -> None:
    """Returns when the handshake has ended. Raises `OSError` if it fails or takes longer than `seconds`."""
    loop = asyncio.get_running_loop()
    handshake = loop.create_future()
    tls = uvloop.loop.SSLProtocol(  # type: ignore[attr-defined]
        loop, http, context, handshake, server_side=True, ssl_handshake_timeout=seconds
    )
    secured = tls._get_app_transport()
    secured.set_read_buffer_limits(BUFFER_BYTES)
    secured.set_write_buffer_limits(BUFFER_BYTES)
    try:
        await loop.connect_accepted_socket(lambda: _SmallReads(tls), accepted)
        await handshake
    except BaseException:
        secured.abort()
        raise
