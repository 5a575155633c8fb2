"""A long link on loopback."""

import queue
import socket
import threading
import time
from contextlib import suppress
from typing import Self


class DelayingProxy:
    """Forwards connections from one port to another, half of `round_trip` seconds late in each direction."""

    def __init__(self, front: int, back: int) -> None:
        self.round_trip = 0.0
        self._back = back
        self._listener = socket.create_server(("127.0.0.1", front))
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                with suppress(ConnectionRefusedError):
                    server = socket.create_connection(("127.0.0.1", self._back))
                    self._connect(client, server)
                    self._connect(server, client)

    def _connect(self, sender: socket.socket, receiver: socket.socket) -> None:
        receiver.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        under_way: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

        def take() -> None:
            with suppress(OSError):
                while data := sender.recv(1 << 20):
                    under_way.put((time.monotonic() + self.round_trip / 2, data))
            under_way.put((0, b""))

        def deliver() -> None:
            with suppress(OSError):
                for due, data in iter(under_way.get, (0, b"")):
                    time.sleep(max(0, due - time.monotonic()))
                    receiver.sendall(data)
                receiver.shutdown(socket.SHUT_RDWR)

        for work in (take, deliver):
            threading.Thread(target=work, daemon=True).start()
