"""The `opcua` format: OPC UA PubSub JSON, and the one-node messages of OPC Publisher."""

from collections.abc import Iterator
from typing import Any

from streamer.feeds.decoding import Decoder, Rejected, Sink, Value
from streamer.feeds.timestamps import nanoseconds
from streamer.feeds.values import judged, label, leaves, listed, parse_json

_STAMPS = ("SourceTimestamp", "ServerTimestamp", "Timestamp")
_DATA_VALUE = frozenset(("Value", "Body", "Status", "StatusCode", *_STAMPS))
_NO_TIME = ("0001-", "1601-")  # how .NET and OPC UA write a time that was never set
_SEVERITY = 0xC000_0000  # set for an uncertain or a bad status


class OpcUa(Decoder):
    def decode(self, topic: str, payload: bytes, sink: Sink) -> None:
        for outer in listed(parse_json(payload)):
            if not isinstance(outer, dict):
                sink.reject(Rejected("malformed", "expected an OPC UA message, which is a JSON object"))
            elif outer.get("MessageType") != "ua-metadata":
                for message in listed(outer.get("Messages", outer)):
                    try:
                        self._read(topic, message, label(outer.get("PublisherId")), sink)
                    except Rejected as error:
                        sink.reject(error)

    def _read(self, topic: str, message: Any, publisher: str, sink: Sink) -> None:
        scope, fields = _fields(message, publisher)
        sent, usable = _stamp(message), _is_good(message, shift=16)
        tags: list[str] = []
        times: list[int | None] = []
        values: list[Value] = []
        for name, field in fields.items():
            try:
                stamp, good, value = sent, usable, field
                if isinstance(field, dict) and (not field or not _DATA_VALUE.isdisjoint(field)):
                    stamp, good = _stamp(field) or sent, usable and _is_good(field)
                    value = _unwrapped(field)
                time = None if stamp is None else nanoseconds(stamp, self.zone, sink.arrival)
                for tag, leaf in _members(name, value) if isinstance(value, dict) else ((name, value),):
                    tags.append(tag)
                    times.append(time)
                    values.append(judged(leaf, good))
            except Rejected as error:
                sink.reject(error)
        sink.samples(topic, tags, times, values, scope)


def _fields(message: Any, publisher: str) -> tuple[str, dict[str, Any]]:
    """A message's scope, and its fields by name."""
    if not isinstance(message, dict):
        raise Rejected("malformed", "expected each of 'Messages' to be an object")
    if node := label(message.get("NodeId")):
        name = label(message.get("DisplayName")) or node
        value = message.get("Value")
        return "" if name == node else node.removesuffix(f".{name}"), {
            name: value if isinstance(value, dict) else message
        }
    writer = label(message.get("DataSetWriterName")) or label(message.get("DataSetWriterId"))
    if message.keys() & {"Payload", "MessageType", "DataSetWriterId", "SequenceNumber"}:
        fields = message.get("Payload") or {}  # a keep-alive has none
    else:  # a publisher may leave out every header
        fields = {name: field for name, field in message.items() if name not in _DATA_VALUE}
    if not isinstance(fields, dict):
        raise Rejected("malformed", "expected 'Payload' to be an object")
    return ".".join(filter(None, (publisher, writer))), fields


def _stamp(holder: dict[str, Any]) -> Any:
    for key in _STAMPS:
        if (stamp := holder.get(key)) and not (isinstance(stamp, str) and stamp.startswith(_NO_TIME)):
            return stamp
    return None


def _is_good(holder: dict[str, Any], shift: int = 0) -> bool:
    """A message's own status may be only the upper 16 bits of a code, which `shift` allows for."""
    status = holder.get("StatusCode", holder.get("Status"))
    if isinstance(status, dict):
        status = status.get("Code", status.get("Symbol"))
    if isinstance(status, int):
        return not (status if status >> 16 else status << shift) & _SEVERITY
    return status is None or (isinstance(status, str) and status.lower().startswith("good"))


def _unwrapped(field: dict[str, Any]) -> Any:
    """The value inside a data value, a variant, or one in the other."""
    value = field.get("Value", field.get("Body"))
    return value.get("Body", value.get("Value", value)) if isinstance(value, dict) else value


def _members(name: str, structure: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    return ((path, value) for _, path, _, value in leaves(structure, f"{name}."))
