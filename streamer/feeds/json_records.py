"""JSON that lists records of a tag, a value, a time and a quality, under whatever names."""

from collections.abc import Iterator
from typing import Any

import msgspec

from streamer.config import Asset, Records
from streamer.feeds.decoding import Decoder, Rejected, Sink, Value
from streamer.feeds.json_rows import send_row
from streamer.feeds.timestamps import TIME_KEYS, all_nanoseconds, nanoseconds
from streamer.feeds.values import judged, label, leaves, listed, parse_json

KEPWARE = Records(list="values", tag="id", value="v", time="t", quality="q")

Columns = tuple[list[str], list[int | None], list[Value]]  # tags, times and values
_ABSENT = object()


class JsonRecords(Decoder):
    def __init__(self, entry: Asset, state: Any = None) -> None:
        super().__init__(entry)
        shape = entry.records or KEPWARE
        self._reader = RecordReader(shape, entry)
        self._typed = _typed_decoder(shape)
        self._usual = shape.good[0] if shape.quality else None  # spares most records the comparison by text

    def decode(self, topic: str, payload: bytes, sink: Sink) -> None:
        if self._typed:
            try:
                records = self._typed.decode(payload).records
                times = all_nanoseconds([record.time for record in records])
            except (ValueError, RecursionError, Rejected):
                pass  # anything unusual is read record by record
            else:
                is_good = self._reader.is_good
                values = [
                    record.value
                    if record.quality is self._usual and type(record.value) is float
                    else judged(record.value, is_good(record.quality))
                    for record in records
                ]
                return sink.samples(topic, [record.tag for record in records], times, values)
        return sink.samples(topic, *self._reader.read(topic, parse_json(payload), sink))


class RecordReader:
    def __init__(self, shape: Records, entry: Asset) -> None:
        self._shape, self._zone = shape, entry.zone
        self._path = shape.list.split(".") if shape.list else []
        self._good = {str(quality).lower() for quality in shape.good}

    def is_good(self, quality: Any) -> bool:
        return quality is None or (isinstance(quality, int | str) and str(quality).lower() in self._good)

    def read(self, topic: str, document: Any, sink: Sink) -> Columns:
        """Gives the single tags. A record whose value is an object is a row, and goes straight to the sink."""
        shape = self._shape
        tags: list[str] = []
        times: list[int | None] = []
        values: list[Value] = []
        for keys, outer_stamp, record in self._records(document, self._path, "", None, sink):
            try:
                name = label(_field(record, shape.tag)) if shape.tag else ""
                value = _field(record, shape.value, _ABSENT)
                good = not shape.quality or self.is_good(_field(record, shape.quality))
                if (shape.tag and not name) or (value is _ABSENT and good):
                    raise Rejected(
                        "malformed", f"a record lacks {shape.tag if shape.tag and not name else shape.value!r}"
                    )
                value = None if value is _ABSENT else value
                stamp = self._stamp(record, None)
                if stamp is None or not (good or stamp):  # a tag that has never been read has the time 0
                    stamp = outer_stamp
                time = None if stamp is None else nanoseconds(stamp, self._zone, sink.arrival)
                tag = f"{keys}.{name}" if keys and name else keys or name
                if isinstance(value, dict):
                    fields = leaves(value, f"{tag}." if tag else "")
                    send_row(sink, topic, ((path, leaf if good else "bad") for _, path, _, leaf in fields), time)
                else:
                    tags.append(tag)
                    times.append(time)
                    values.append(judged(value, good))
            except Rejected as error:
                sink.reject(error)
        return tags, times, values

    def _records(
        self, node: Any, path: list[str], keys: str, stamp: Any, sink: Sink
    ) -> Iterator[tuple[str, Any, dict[str, Any]]]:
        """Each record, with the keys that `*` stood for and the time of the nearest object around it."""
        for item in listed(node):
            if not isinstance(item, dict) or (path and path[0] != "*" and path[0] not in item):
                wanted = f"an object with {path[0]!r}" if path else "a record to be an object"
                sink.reject(Rejected("malformed", f"expected {wanted}"))
            elif not path:
                yield keys, stamp, item
            elif path[0] != "*":
                yield from self._records(item[path[0]], path[1:], keys, self._stamp(item, stamp), sink)
            else:
                inherited = self._stamp(item, stamp)
                for key, child in item.items():
                    if isinstance(child, dict | list):
                        yield from self._records(child, path[1:], f"{keys}.{key}" if keys else key, inherited, sink)

    def _stamp(self, item: dict[str, Any], default: Any) -> Any:
        """The time under its configured name or, failing that, a usual one."""
        if self._shape.time and (stamp := _field(item, self._shape.time)) is not None:
            return stamp
        usual = {key.lower(): value for key, value in item.items() if isinstance(value, str | int | float)}
        return next((usual[key] for key in TIME_KEYS if key in usual), default)


def _field(record: Any, path: str, default: Any = None) -> Any:
    if path in record:
        return record[path]
    for key in path.split("."):
        if not isinstance(record, dict) or key not in record:
            return default
        record = record[key]
    return record


def _typed_decoder(shape: Records) -> msgspec.json.Decoder[Any] | None:
    """Several times faster than dictionaries, for the usual batch: one list of flat records with integer epochs."""
    names = {"tag": shape.tag or "", "time": shape.time or "", "value": shape.value, "quality": shape.quality or ""}
    if not (shape.list and shape.tag and shape.time) or not all(
        name.isidentifier() for name in (shape.list, *filter(None, names.values()))
    ):
        return None
    fields: list[Any] = [("tag", str), ("time", int), ("value", float | bool | str | None)]
    fields.append(("quality", bool | int | str | None, None) if shape.quality else ("quality", None, None))
    record = msgspec.defstruct("Record", fields, rename=names, gc=False)
    batch = msgspec.defstruct("Batch", [("records", list[record])], rename={"records": shape.list})  # type: ignore[valid-type]
    return msgspec.json.Decoder(batch)
