"""What the HTTP and control ports share: a thread for each connection, and only so many."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import Any

MAX_CONNECTIONS = 16


class BoundedServer(ThreadingTCPServer):
    """When it is full, the oldest idle connection gives way, so idle ones keep nobody out."""

    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, address: tuple[str, int], handler: Callable[..., BaseRequestHandler]) -> None:
        self._room = threading.Semaphore(MAX_CONNECTIONS)
        self._open: dict[socket.socket, float] = {}  # oldest first, with the time until which each is protected
        super().__init__(address, handler)

    def protect(self, connection: socket.socket, seconds: float) -> None:
        """It has made a request, so it does not give way for this long."""
        self._open[connection] = time.monotonic() + seconds

    def process_request(self, request: Any, client_address: Any) -> None:
        wait = 0.0
        while not self._room.acquire(timeout=wait):
            wait = 0.05
            oldest, until = min(self._open.copy().items(), key=lambda each: each[1], default=(None, 0))
            if oldest and until < time.monotonic():
                with suppress(OSError):
                    oldest.shutdown(socket.SHUT_RDWR)
        self._open[request] = 0
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        super().close_request(request)
        del self._open[request]
        self._room.release()
