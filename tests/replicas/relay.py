"""A TCP balancer on loopback, whose connections can be cut in silence."""

import itertools
import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit


def _close(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()


class Relay:
    """Connections go to the ports in turn. With `fails_over`, one that a port refuses goes to the next."""

    def __init__(self, *ports, fails_over=False):
        self._tries = len(ports) if fails_over else 1
        self._ports, self._silenced, self._sockets = itertools.cycle(ports), set(), []
        self.is_refusing = False
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    @classmethod
    def before(cls, url):
        """With `url`, which leads through it to the same database."""
        relay = cls(port := urlsplit(url).port)
        relay.url = url.replace(f"127.0.0.1:{port}", relay.address)
        return relay

    def cut(self):
        """Those that are open swallow what they get from now on, and never close. New ones work."""
        self._silenced.update(self._sockets)

    def drop(self):
        """Ends those that are open."""
        sockets, self._sockets = self._sockets, []
        _close(*sockets)

    def close(self):
        _close(self._listener)
        self.drop()

    def _connect(self):
        for _ in range(self._tries - 1):
            with suppress(ConnectionRefusedError):
                return socket.create_connection(("127.0.0.1", next(self._ports)))
        return socket.create_connection(("127.0.0.1", next(self._ports)))

    def _accept(self):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                try:
                    if self.is_refusing:
                        raise ConnectionRefusedError
                    far = self._connect()
                except OSError:
                    near.close()
                    continue
                self._sockets += [near, far]
                for source, target in ((near, far), (far, near)):
                    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pass_on, args=(source, target), daemon=True).start()

    def _pass_on(self, source, target):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if source not in self._silenced:
                    target.sendall(data)
        if source not in self._silenced:
            with suppress(OSError):
                target.shutdown(socket.SHUT_RDWR)
