"""paho's client, with all that we need of its private methods."""

import socket
import time
from collections.abc import Iterable
from typing import Any

from paho.mqtt.client import PUBACK, Client, MQTTv5

from streamer.daemon.wire import Wire


class Connection(Client):
    wire: Wire
    session_present = False
    window = 65535  # how many unacknowledged messages the broker takes
    largest_packet = 1 << 28  # and how many bytes in one
    _pinged = 0.0

    def acknowledge(self, packet_ids: Iterable[int]) -> None:
        """In one write."""
        self._packet_queue(PUBACK, b"".join(b"\x40\x02" + each.to_bytes(2) for each in packet_ids), 0, 1)

    def keep_alive(self, *, reading: bool) -> bool:
        """Whether the broker still answers. Unlike `loop_misc`, it does not miss an answer that we have left unread."""
        now = time.monotonic()
        if not reading:
            self.wire.heard = now
        if self.keepalive and now - self._pinged >= self.keepalive / 2:
            self._pinged = now
            self._send_pingreq()
        return not self.keepalive or now - self.wire.heard < 1.5 * self.keepalive

    def _create_socket_connection(self) -> socket.socket:
        sock = super()._create_socket_connection()
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or an alert would wait behind an acknowledgement
        return sock

    def _create_socket(self) -> Any:
        self.wire = Wire(super()._create_socket(), properties=self.protocol == MQTTv5)
        return self.wire
