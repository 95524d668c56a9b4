"""The `influx` format: what Telegraf sends, as line protocol or as its JSON."""

import re
import reprlib
from typing import Any

from streamer.feeds.decoding import Decoder, Rejected, Sink
from streamer.feeds.json_rows import send_row
from streamer.feeds.timestamps import nanoseconds
from streamer.feeds.values import label, listed, number, parse_json

# Possessive, so that a line takes time in proportion to its length, whatever it holds.
_NAME = r"(?:[^\\ ,=\n]++|\\.)++"
_VALUE = r'"(?:[^\\"]++|\\.)*+"|[^ ,"\r\n]++'
_LINE = re.compile(
    rf"[ \t]*+(?:((?!#)(?:[^\\ ,\n]++|\\.)++)((?:,{_NAME}={_NAME})*+) ++"
    rf"({_NAME}=(?:{_VALUE})(?:,{_NAME}=(?:{_VALUE}))*+)(?: ++(-?\d++))?[ \r]*+$|(.*+))\n?",
    re.MULTILINE,
)
_TAG = re.compile(rf",({_NAME})=({_NAME})")
_FIELD = re.compile(rf"({_NAME})=({_VALUE})")
_ESCAPE = re.compile(r"\\([ ,=\\])")
_QUOTED = re.compile(r'\\(["\\])')
_BOOLEANS = {"t": True, "T": True, "f": False, "F": False}


class Influx(Decoder):
    def decode(self, topic: str, payload: bytes, sink: Sink) -> None:
        text = payload.decode("utf-8-sig", errors="replace")
        if text.lstrip().startswith(("{", "[")):
            document = parse_json(payload)
            metrics = listed(document.get("metrics", document) if isinstance(document, dict) else document)
        elif not (metrics := [_metric(line) for line in _LINE.finditer(text) if not _is_blank(line)]):
            raise Rejected("no_readings", "there is no line of data")
        for metric in metrics:
            try:
                self._read(topic, metric, sink)
            except Rejected as error:
                sink.reject(error)

    def _read(self, topic: str, metric: Any, sink: Sink) -> None:
        if not isinstance(metric, dict) or not isinstance(metric.get("fields"), dict):
            raise Rejected("malformed", f"{reprlib.repr(metric)} is neither line protocol nor an object with 'fields'")
        tags = metric.get("tags")
        series = (
            [metric.get("name"), *(tags[key] for key in sorted(tags))]
            if isinstance(tags, dict)
            else [metric.get("name")]
        )
        stamp = metric.get("timestamp")
        time = None if stamp is None else nanoseconds(stamp, self.zone, sink.arrival)
        send_row(sink, topic, metric["fields"].items(), time, ".".join(filter(None, map(label, series))))


def _is_blank(line: re.Match[str]) -> bool:
    return line[5] is not None and line[5].strip()[:1] in ("", "#")


def _metric(line: re.Match[str]) -> dict[str, Any] | str:
    """A line as Telegraf's JSON would have it, or its text if it is not line protocol."""
    name, tags, fields, stamp, other = line.groups()
    if other is not None:
        return other
    return {
        "name": _plain(name),
        "tags": {key: _plain(value) for key, value in _TAG.findall(tags)},
        "fields": {_plain(key): _value(text) for key, text in _FIELD.findall(fields)},
        "timestamp": stamp,
    }


def _value(text: str) -> bool | float | str:
    if text.startswith('"'):
        return _QUOTED.sub(r"\1", text[1:-1])
    found = _BOOLEANS.get(text, number(text.rstrip("iu")))
    return "" if found is None else found


def _plain(name: str) -> str:
    return _ESCAPE.sub(r"\1", name) if "\\" in name else name
