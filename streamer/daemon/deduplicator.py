"""Recognises a message that was journalled, but whose acknowledgement never reached the broker."""

from array import array
from contextlib import suppress
from zlib import compress, crc32, decompress, error

from streamer.daemon.entries import Received
from streamer.daemon.state.saved import Deliveries
from streamer.feeds.router import Message

_PACKET_IDS = 1 << 16
_MOST_FATAL = 1000


class Deduplicator:
    """A checksum of the last message under each packet id."""

    def __init__(self, saved: Deliveries | None) -> None:
        self._sums, self._fatal = array("I", bytes(4 * _PACKET_IDS)), saved.fatal if saved else []
        with suppress(error):
            if saved and len(sums := decompress(saved.sums)) == 4 * _PACKET_IDS:
                self._sums = array("I", sums)

    def saved(self) -> Deliveries:
        return Deliveries(compress(self._sums, 1), self._fatal)

    def bar(self, message: Message) -> None:
        """It ends the process, so it must not be taken when the broker sends it again, unacknowledged or retained."""
        self._fatal = [*self._fatal[1 - _MOST_FATAL :], _checksum(message)]

    def new(self, received: Received) -> list[Message]:
        """Notes these messages, and gives those not seen before."""
        sums, fatal, new = self._sums, self._fatal, []
        for message, packet in zip(received.messages, received.packets, strict=True):
            if fatal and (packet < 0 or message[3]) and _checksum(message) in fatal:
                continue
            if packet:
                checksum = _checksum(message)
                if packet < 0 and sums[-packet] == checksum:
                    continue
                sums[abs(packet)] = checksum
            new.append(message)
        return new


def _checksum(message: Message) -> int:
    return crc32(message[1], crc32(message[0].encode()))
