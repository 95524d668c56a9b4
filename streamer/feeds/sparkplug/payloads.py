"""One Sparkplug B payload, from bytes to named values."""

import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from streamer.config import MAX_NAME
from streamer.feeds.decoding import MAX_DEPTH, MAX_PAYLOAD, Rejected
from streamer.feeds.sparkplug.schema import BOOLEAN, NUMERIC, SIGNED_BITS, TEMPLATE, TEXTUAL, Payload

_REBIRTH = b"Node Control/Rebirth"
_HOUSEKEEPING = ("Node Control/", "Device Control/", "Node Info/", "Device Info/", "Properties/")
_GOOD = range(192, 256)  # 192, and its variants in OPC and Ignition
_ZLIB_OR_GZIP = 47


@dataclass(slots=True)
class Birth:
    """What a birth says about the tags of one node or device."""

    names: dict[int, str] = field(default_factory=dict)  # by alias
    types: dict[str, int] = field(default_factory=dict)  # by name


class MetricReading(NamedTuple):
    tag: str
    stamp: int  # as sent, or 0
    value: float | str
    historical: bool


def parse(data: bytes) -> Any:
    try:
        payload = Payload.FromString(data)
        if payload.uuid == b"SPBV1.0_COMPRESSED":
            body = zlib.decompressobj(_ZLIB_OR_GZIP).decompress(payload.body, MAX_PAYLOAD + 1)
            if len(body) > MAX_PAYLOAD:
                raise Rejected("limit", f"the payload unpacks to more than {MAX_PAYLOAD} bytes")
            payload = Payload.FromString(body)
    except (DecodeError, zlib.error):
        raise Rejected("malformed", "not a Sparkplug B payload") from None
    return payload


def rebirth_request(arrival: int) -> bytes:
    command = {"name": _REBIRTH, "timestamp": arrival // 1_000_000, "datatype": BOOLEAN, "boolean_value": True}
    return bytes(Payload(timestamp=command["timestamp"], metrics=[command]).SerializeToString())


def session_number(payload: Any) -> int | None:
    """The `bdSeq` that pairs a node's death with its birth."""
    return next((each.long_value or each.int_value for each in payload.metrics if each.name == b"bdSeq"), None)


def declared(payload: Any) -> Birth:
    birth = Birth()
    shared = set()
    for name, metric in _declarations(payload.metrics, "", 0):
        birth.types[name] = metric.datatype
        if metric.HasField("alias") and birth.names.setdefault(metric.alias, name) != name:
            shared.add(metric.alias)
    for alias in shared:
        del birth.names[alias]
    return birth


def _declarations(metrics: Any, prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for metric in metrics:
        if not metric.name:
            continue
        name = _name(prefix, metric.name)
        yield name, metric
        if metric.HasField("template_value") and not metric.template_value.is_definition and depth < MAX_DEPTH:
            yield from _declarations(metric.template_value.metrics, f"{name}/", depth + 1)


def _name(prefix: str, name: bytes) -> str:
    # Cut just past the limit, so that a name which is refused later takes little memory now.
    return (prefix + name.decode(errors="replace"))[: MAX_NAME + 1]


class PayloadContents:
    """A payload's readings, and a count of the metrics that make no sense without another birth."""

    def __init__(self, payload: Any, birth: Birth, *, aliases: bool) -> None:
        """A birth whose aliases are out of date still gives each name's type."""
        self.readings: list[MetricReading] = []
        self.unknown = 0
        self._names, self._types = birth.names if aliases else {}, birth.types
        self._void: dict[str, tuple[int, bool]] = {}  # templates that came with no members and no value
        self._read(payload.metrics, "", 0, payload.timestamp, False, True)
        for name, datatype in birth.types.items() if self._void else ():
            folder = name
            while datatype in NUMERIC and (folder := folder.rpartition("/")[0]):
                if folder in self._void:
                    time, old = self._void[folder]
                    self.readings.append(MetricReading(name, time, math.nan, old))
                    break

    def _read(self, metrics: Any, prefix: str, depth: int, stamp: int, historical: bool, good: bool) -> None:
        """A template's members take its time, its age and its bad quality."""
        names, types = self._names, self._types
        for metric in metrics:
            if metric.name:
                name = _name(prefix, metric.name)
            elif metric.HasField("alias") and metric.alias in names:
                name = names[metric.alias]
            else:
                self.unknown += 1
                continue
            if name == "bdSeq" or name.startswith(_HOUSEKEEPING):
                continue
            datatype = metric.datatype or types.get(name, 0)
            time, old = metric.timestamp or stamp, historical or metric.is_historical
            usable = good and not metric.is_null and not (metric.HasField("properties") and _is_bad(metric.properties))
            kind = metric.WhichOneof("value")
            if kind == "template_value":
                if depth >= MAX_DEPTH:
                    raise Rejected("limit", f"templates are nested more than {MAX_DEPTH} deep")
                if not metric.template_value.is_definition:
                    self._read(metric.template_value.metrics, f"{name}/", depth + 1, time, old, usable)
            elif datatype == TEMPLATE and not usable:
                self._void[name] = time, old
            elif not datatype and kind in ("int_value", "long_value"):
                self.unknown += 1  # only its type tells 65449 from -87
            elif kind == "string_value" and datatype not in NUMERIC:
                if usable and datatype in (0, *TEXTUAL):
                    self.readings.append(MetricReading(name, time, metric.string_value.decode(errors="replace"), old))
            elif datatype in NUMERIC or (not datatype and kind):
                usable &= kind != "string_value"
                value = _number(getattr(metric, kind), datatype) if usable and kind else math.nan
                self.readings.append(MetricReading(name, time, value, old))


def _is_bad(properties: Any) -> bool:
    for key, value in zip(properties.keys, properties.values, strict=False):
        if key.lower() == b"quality" and (kind := value.WhichOneof("value")):
            return getattr(value, kind) not in _GOOD
    return False


def _number(raw: float, datatype: int) -> float:
    if type(raw) is int and (bits := SIGNED_BITS.get(datatype)):
        # Encoders differ on whether a narrow negative number fills the field, so only its own bits count.
        half = 1 << bits - 1
        return float((raw + half) % (2 * half) - half)
    return float(raw) if math.isfinite(raw) else math.nan
