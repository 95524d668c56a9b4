"""The `json` format: objects, flat or nested, that each hold a row and perhaps its time."""

import reprlib
import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from streamer.config import Asset
from streamer.feeds.decoding import MAX_TAGS, Decoder, Rejected, Sink
from streamer.feeds.timestamps import TIME_KEYS, nanoseconds
from streamer.feeds.values import judged, leaves, listed, parse_json

_TAG_KEYS = ("tag", "name", "id")


@dataclass(frozen=True, slots=True)
class _Layout:
    keys: tuple[str, ...]
    time_key: str | None
    tags: tuple[str, ...]
    pack: Callable[..., bytes]


class JsonRows(Decoder):
    def __init__(self, entry: Asset, state: Any = None) -> None:
        super().__init__(entry)
        # A gateway repeats its keys, so the layout of a topic's last flat row lets the next skip the walk.
        self._layouts: dict[str, _Layout] = {}
        self._remembered = 0

    def decode(self, topic: str, payload: bytes, sink: Sink) -> None:
        for row in listed(parse_json(payload)):
            try:
                self._read(topic, row, sink)
            except Rejected as error:
                sink.reject(error)

    def _read(self, topic: str, row: Any, sink: Sink) -> None:
        if type(row) is not dict:
            raise Rejected("malformed", 'expected a JSON object, such as {"flow": 41.2}. Is the format "scalar"?')
        layout = self._layouts.get(topic)
        if layout and tuple(row) == layout.keys:
            stamp = row.pop(layout.time_key, None)
            try:
                values = layout.pack(*row.values())
            except (struct.error, OverflowError):
                if layout.time_key:
                    row[layout.time_key] = stamp
            else:
                time = None if stamp is None else nanoseconds(stamp, self.zone, sink.arrival)
                return sink.row(topic, layout.tags, values, time)
        return self._walk(topic, row, sink)

    def _walk(self, topic: str, row: dict[str, Any], sink: Sink) -> None:
        plain = "value" not in row or row.keys().isdisjoint(("quality", *_TAG_KEYS))
        if not plain:
            row = self._single_tag(row)
        fields, stamps = [], []
        for depth, path, key, value in leaves(row):
            if key.lower() in TIME_KEYS and (depth == 0 or _is_time(value)):
                stamps.append((depth, TIME_KEYS.index(key.lower()), key, value))
            else:
                fields.append((path, value))
        _, _, time_key, stamp = min(stamps, key=lambda found: found[:2], default=(0, 0, None, None))
        time = None if stamp is None else nanoseconds(stamp, self.zone, sink.arrival)
        send_row(sink, topic, fields, time)
        flat = plain and fields and len(fields) + bool(stamps) == len(row)
        if flat and all(tag in row and type(value) not in (str, list) for tag, value in fields):
            tags = tuple(tag for tag, _ in fields)
            self._remembered += len(row)
            if self._remembered > MAX_TAGS:
                self._layouts, self._remembered = {}, 0
            self._layouts[topic] = _Layout(tuple(row), time_key, tags, struct.Struct(f"{len(tags)}d").pack)

    def _single_tag(self, record: dict[str, Any]) -> dict[str, Any]:
        """Read as plain rows, such records would put every tag into one sensor, and bad values among the good."""
        for key in _TAG_KEYS:
            if isinstance(record.get(key), str) and "{sensor}" not in self.entry.topic:
                raise Rejected("malformed", f'this names one tag. Set records = {{ tag = "{key}", value = "value" }}')
        quality = str(record.pop("quality", "good")).lower()
        if quality.startswith(("bad", "uncertain", "false")):
            return record | {"value": None}
        if not quality.startswith("good") and quality not in ("true", "192"):
            fix = 'Set records = { value = "value", quality = "quality", good = [...] }'
            raise Rejected("malformed", f"the quality {reprlib.repr(quality)} may be good or bad. {fix}")
        return record


def send_row(sink: Sink, topic: str, fields: Iterable[tuple[str, Any]], time: int | None, scope: str = "") -> None:
    sink.fields(topic, {tag: value if type(value) is float else judged(value) for tag, value in fields}, time, scope)


def _is_time(value: Any) -> bool:
    try:
        nanoseconds(value)
    except Rejected:
        return False
    return True
