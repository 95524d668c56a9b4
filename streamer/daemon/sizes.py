"""How large a message the broker takes, and how to make an event or a state that small."""

import time
from typing import Any

import msgspec

from streamer.daemon.outbox import Outgoing
from streamer.words import shortened

LARGEST = 64 << 10  # bytes; some brokers drop a larger message without a word
_MODEST, _GUESS_KEPT = 1024, 3600.0
_FRAMING = 10  # at most, in a PUBLISH packet beside its topic and payload
_STEPS = ((2000, 20), (500, 5), (200, 3), (100, 1), (60, 0))  # characters of each text, and sensors


class SizeLimit:
    """What the broker has announced or, where it only hangs up, what has been guessed from that."""

    def __init__(self) -> None:
        self._guess, self._guessed = LARGEST, 0.0
        self._suspects: set[str] = set()  # topics

    def fitted(self, message: Outgoing, announced: int) -> bytes | None:
        """The payload, shortened as far as it must or can be. None where that is still more than was announced."""
        if time.monotonic() - self._guessed > _GUESS_KEPT:
            self._guess = LARGEST
        room = announced - len(message.topic.encode()) - _FRAMING
        payload = _shortened(message.payload, min(room, self._guess))
        return payload if len(payload) <= room else None

    def accepted(self, message: Outgoing) -> None:
        self._suspects.discard(message.topic)

    def hung_up(self, message: Outgoing, size: int) -> bool:
        """The connection ended with this as the largest message on its way. Whether it is still worth sending at once.

        Once may be chance.
        """
        if message.topic not in self._suspects:
            self._suspects.add(message.topic)
            return True
        if len(_shortened(message.payload, 0)) >= size:
            return False
        self._guess, self._guessed = min(size // 2, _MODEST), time.monotonic()
        return True


def _shortened(payload: bytes, room: int) -> bytes:
    if len(payload) <= room or not payload.startswith(b"{"):
        return payload
    fields = msgspec.json.decode(payload)
    for characters, sensors in _STEPS:
        if len(short := msgspec.json.encode(_cut(fields, characters, sensors) | {"shortened": True})) <= room:
            break
    return min(payload, short, key=len)


def _cut(fields: dict[str, Any], characters: int, sensors: int) -> dict[str, Any]:
    cut = {key: shortened(fields[key], characters) for key in ("message", "reason", "note") if fields.get(key)}
    lists = {"sensors": fields["sensors"][:sensors]} if "sensors" in fields else {}
    if "alerts" in fields:
        lists["alerts"] = [_cut(alert, characters, sensors) for alert in fields["alerts"]]
    return fields | cut | lists
