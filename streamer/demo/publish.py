"""A recording played to a broker."""

import heapq
import time
from collections.abc import Iterator
from itertools import compress, groupby
from operator import attrgetter, itemgetter

from streamer.config import Mqtt
from streamer.demo.sender import sending
from streamer.errors import UserError
from streamer.feeds.tables import Recording
from streamer.records import SECOND, Input, Samples
from streamer.terminal import progress_bar

_MAX_TOPIC_BYTES = 65535


def publish_recording(recording: Recording, mqtt: Mqtt, topic: str, speed: float) -> int:
    """Returns how many rows the broker acknowledged. A speed of 0 means no waiting. The topic may hold {asset}."""
    topics = {asset: _checked(topic.replace("{asset}", asset)) for asset in recording.assets}
    if len(set(topics.values())) < len(topics):
        raise UserError(f"{recording.path} holds {len(topics)} assets. Put {{asset}} in --topic to keep them apart.")
    with sending(mqtt) as sender, progress_bar(recording.asset) as advance:
        began, now = time.monotonic(), time.time_ns() // SECOND
        first = None
        done = 0.0
        for progress, together in groupby(recording, key=attrgetter("progress")):
            inputs = [block.readings for block in together]
            step = (progress - done) / sum(len(readings.times) for readings in inputs)
            for stamp, asset, row in heapq.merge(*map(_rows, inputs), key=itemgetter(0)):
                moment = stamp if recording.time_columns else (now + stamp) * SECOND
                first = moment if first is None else first
                if speed and (early := began + (moment - first) / SECOND / speed - time.monotonic()) > 0:
                    time.sleep(early)
                sender.send(topics[asset], moment, row)
                done += step * (len(row) if recording.tag_column else 1)
                advance(done)
    return sender.sent


def _rows(readings: Input) -> Iterator[tuple[int, str, dict[str, float | str]]]:
    words = readings.words or {}
    if isinstance(readings, Samples):
        samples = zip(readings.times, readings.sensors, readings.values, strict=True)
        for moment, together in groupby(samples, key=itemgetter(0)):
            yield moment, readings.asset, {sensor: words.get(value, value) for _, sensor, value in together}
        return
    for line, moment in enumerate(readings.times.tolist()):
        row = zip(readings.sensors, [words.get(value, value) for value in readings.values[line].tolist()], strict=True)
        yield moment, readings.asset, dict(row if readings.present is None else compress(row, readings.present[line]))


def _checked(topic: str) -> str:
    if not topic.isprintable() or not 0 < len(topic.encode()) <= _MAX_TOPIC_BYTES or "+" in topic or "#" in topic:
        raise UserError(f"cannot publish to {topic[:200]!r}. Give a printable --topic without + or #.")
    return topic
