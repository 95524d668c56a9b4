"""One [[assets]] entry's messages, through its decoder and into blocks."""

import math
import reprlib
import zlib
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from streamer.config import MAX_NAME
from streamer.feeds.blocks import Blocks, Line, TagReading, by_time
from streamer.feeds.decoding import MAX_TOPIC, MAX_TOPICS, Decoder, Reason, Rejected, Value
from streamer.feeds.placing import UNWANTED, Destination, Placer, Share, Source
from streamer.feeds.rejections import RejectionStreaks
from streamer.feeds.roster import Roster
from streamer.feeds.values import number
from streamer.feeds.vocabulary import PADDING, Text, describes_message, sort_of
from streamer.records import Outage

_NO_NUMBER = "no field holds a number. A list of tags needs another format, or `records`"


@dataclass(slots=True)
class Harvest:
    """What the feeds have found since the router last emptied this."""

    blocks: Blocks = field(default_factory=Blocks)
    faults: dict[Reason, str] = field(default_factory=dict)  # the first of each kind in the current message
    requests: list[tuple[str, bytes]] = field(default_factory=list)
    rejected: RejectionStreaks = field(default_factory=RejectionStreaks)


class Feed:
    """A decoder's `Sink`. It holds a message's readings until the end, to judge and sort them together."""

    def __init__(
        self, decoder: Decoder, placer: Placer, roster: Roster, harvest: Harvest, marks: dict[str, int]
    ) -> None:
        self.decoder = decoder
        self.marks = marks  # each topic's last message: its newest time or, lacking one, its checksum
        self.arrival, self.retained = 0, False
        self._placer, self._roster, self._harvest = placer, roster, harvest
        self._text = roster.text
        entry = decoder.entry
        self._topic_a_tag = entry.format == "scalar" or "{sensor}" in entry.topic
        self._topic, self._payload = "", b""
        self._newest = 0  # of the times that the message itself gives
        self._lines: list[tuple[str, Line]] = []
        self._samples: defaultdict[str, list[TagReading]] = defaultdict(list)

    def receive(self, topic: str, payload: bytes, arrival: int, retained: bool) -> None:
        self._topic, self._payload, self.arrival, self.retained = topic, payload, arrival, retained
        try:
            self.decoder.decode(topic, payload, self)
        except Rejected as error:
            self.reject(error)
        except Exception as error:  # a retained message that ended the daemon would end it at every start
            self.reject(Rejected("internal", f"the decoder failed: {error!r:.200}"))
        self._release()

    def row(self, topic: str, tags: tuple[str, ...], values: bytes, time: int | None, scope: str = "") -> None:
        if self._topic_a_tag or tags == ("value",):
            return self.samples(topic, tags, [time] * len(tags), array("d", values), scope)
        source = self._source(topic, scope)
        shares = self._shares(source, tags)
        if seen := self._text.seen:
            for asset, sensors, _ in shares:
                if asset in seen and not seen[asset].keys().isdisjoint(sensors):
                    return self.fields(topic, dict(zip(tags, array("d", values), strict=True)), time, scope)
        self._add_line(shares, values, time)
        return None if shares else self._explain_misfit(scope, tags)

    def fields(self, topic: str, fields: Mapping[str, Value], time: int | None, scope: str = "") -> None:
        source, tags, values = self._source(topic, scope), list(fields), list(fields.values())
        if self._topic_a_tag:
            return self.samples(topic, tags, [time] * len(tags), values, scope)
        places = self._places(source, tags, values)
        line: dict[str, float] = {}
        words: list[tuple[str, Destination, float]] = []
        measured, seen = set(), self._text.seen
        for tag, place, value in zip(tags, places, values, strict=True):
            if not place or place is UNWANTED:
                continue
            if type(value) is not float or (place[0] in seen and place[1] in seen[place[0]]):
                if (value := self._read(place, value)) is None:
                    continue
                if value in self._text.words:
                    words.append((tag, place, value))
                    continue
            line[tag] = value
            measured.add(place[0])
        if len(line) == 1 and "value" in line:  # a single tag, which makes no row by itself
            measured.clear()
            asset, sensor = source.places["value"]
            self._samples[asset].append((self._stamped(time), sensor, line.pop("value")))
        for tag, (asset, sensor), code in words:
            if asset in measured:
                line[tag] = code
            else:
                self._samples[asset].append((self._stamped(time), sensor, code))
        if line:
            self._add_line(self._shares(source, tuple(line)), array("d", line.values()).tobytes(), time)
        elif not any(places):
            self.reject(Rejected("no_readings", _NO_NUMBER), unless_other=True)
        elif not self._samples:
            self._explain_misfit(scope, tags)
        return None

    def samples(
        self, topic: str, tags: Sequence[str], times: Sequence[int | None], values: Sequence[Value], scope: str = ""
    ) -> None:
        places = self._places(self._source(topic, scope), tags, values)
        if tags and not any(places):
            self.reject(Rejected("no_readings", "no tag holds a number"), unless_other=True)
        if any(times):
            self._newest = max(self._newest, max(filter(None, times)))
        pending, arrival, seen = self._samples, self.arrival, self._text.seen
        for place, time, value in zip(places, times, values, strict=True):
            if place and place is not UNWANTED:
                found = value if type(value) is float and place[0] not in seen else self._read(place, value)
                if found is not None:
                    pending[place[0]].append((time or arrival, place[1], found))
        if not pending:
            self._explain_misfit(scope, tags)

    def text(self, topic: str, tag: str, time: int | None, value: str, scope: str = "") -> None:
        source, value = self._source(topic, scope), value.strip(PADDING)
        if tag not in source.places:
            self._placer.place(source, (tag,), lambda _: None, admit=False)
            self._admit_word(source, tag, value)
        place = source.places.get(tag, UNWANTED)
        if place is not UNWANTED and (code := self._text.read(*place, value, declared=True)):
            self._samples[place[0]].append((self._stamped(time), place[1], code))

    def knows(self, topic: str, tag: str, scope: str = "") -> bool:
        source = self._source(topic, scope)
        self._placer.place(source, (tag,), lambda _: None, admit=False)
        return tag in source.places

    def assets(self, topic: str, tags: Iterable[str] = ()) -> list[str]:
        naming = self._placer.naming
        found: dict[str, None] = {}
        for tag in tags if naming.splits else ("",):
            with suppress(Rejected):
                place = naming.place(topic, "", tag) if naming.splits else (naming.asset(topic),)
                if place and place[0]:
                    found[place[0]] = None
        return list(found)

    def outage(self, assets: Iterable[str], message: str) -> None:
        self._release()
        admitted = []
        for asset in dict.fromkeys(assets):
            try:
                self._roster.admit(asset, self.decoder.entry)
                admitted.append(asset)
            except Rejected as error:
                self.reject(error)
        if admitted:
            self._harvest.blocks.add_outage(Outage(tuple(admitted), message, self.arrival))

    def request(self, topic: str, payload: bytes) -> None:
        self._harvest.requests.append((topic, payload))

    def reject(self, error: Rejected, unless_other: bool = False) -> None:
        if not (unless_other and self._harvest.faults):
            self._harvest.faults.setdefault(error.reason, str(error))

    def _source(self, topic: str, scope: str) -> Source:
        if len(scope) > MAX_TOPIC:  # it is saved with each of its sensors, and only has to tell them from others
            scope = f"{scope[:MAX_NAME]}{zlib.crc32(scope.encode())}"
        return self._placer.source(topic, scope)

    def _shares(self, source: Source, tags: tuple[str, ...]) -> list[Share]:
        known = tags is source.tags or tags == source.tags
        return source.shares if known else self._placer.shares(source, tags, self.reject)

    def _stamped(self, time: int | None) -> int:
        if time is None:
            return self.arrival
        if time > self._newest:
            self._newest = time
        return time

    def _add_line(self, shares: list[Share], values: bytes, time: int | None) -> None:
        time = self._stamped(time)
        for asset, sensors, columns in shares:
            own = values if columns is None else b"".join([values[8 * n : 8 * n + 8] for n in columns])
            self._lines.append((asset, (time, sensors, own, self.arrival)))

    def _places(self, source: Source, tags: Sequence[str], values: Sequence[Value]) -> list[Destination | None]:
        """None for a tag that has had neither a number nor a word."""
        places = list(map(source.places.get, tags))
        if None not in places:
            return places
        new = [(tag, value) for tag, value, place in zip(tags, values, places, strict=True) if place is None]
        self._placer.place(source, (tag for tag, _ in new), self.reject, admit=False)
        new = [(tag, value) for tag, value in new if tag not in source.places]
        numbers = [(tag, value) for tag, value in new if value is not None and number(value) is not None]
        self._placer.place(source, (tag for tag, _ in numbers), self.reject, admit=True)
        for tag, value in numbers:  # a null, or a number in quotes, does not yet say what the tag holds
            place = source.places.get(tag, UNWANTED)
            if (isinstance(value, str) or math.isnan(value)) and place is not UNWANTED and self._may_be_text(*place):
                self._text.watch(*place)
        for tag, word in new:
            if isinstance(word, str):
                self._admit_word(source, tag, word)
        return list(map(source.places.get, tags))

    def _admit_word(self, source: Source, tag: str, word: str) -> None:
        if tag in source.places or sort_of(word) is not Text.WORD or not (place := self._placer.locate(source, tag)):
            return
        asset, sensor = place
        if not self._may_be_text(asset, sensor) or word.casefold() == asset.casefold():
            return
        if not self._roster.sensors.get(asset):
            self._text.keep_early(asset, sensor, source.scope, word)
            return
        self._placer.place(source, (tag,), lambda _: None, admit=True)
        if tag in source.places:
            self._text.watch(asset, sensor)

    def _read(self, place: Destination, value: Value) -> float | None:
        if not self._text.watches(*place):
            if type(value) is float:
                return value
            if isinstance(value, str) and sort_of(value) is Text.SWITCH and self._may_be_text(*place):
                self._text.watch(*place)  # OFF may be followed by HEAT
        return self._text.read(*place, value)

    def _may_be_text(self, asset: str, sensor: str) -> bool:
        settings = self._roster.settings.get(asset, self.decoder.entry)
        return sensor in settings.conditions or not describes_message(sensor)

    def _release_early(self, asset: str, time: int) -> None:
        for sensor, (scope, word) in self._text.early.pop(asset).items():
            if sensor not in self._roster.sensors[asset]:
                with suppress(Rejected):
                    self._roster.admit(asset, self.decoder.entry, (sensor,), scope)
                    self._text.watch(asset, sensor)
                    if code := self._text.read(asset, sensor, word):
                        self._harvest.blocks.add_samples(asset, [(time, sensor, code)], self.arrival)

    def _explain_misfit(self, scope: str, tags: Sequence[str]) -> None:
        """Leaving out some tags is the user's wish. Leaving out every one is a mistake."""
        if tags and not self._placer.fitted:
            example = reprlib.Repr()
            example.maxstring = 120
            name = f"{scope}.{tags[0]}" if scope else tags[0] or self._topic
            detail = f"no tag so far fits `tags`, `sensors` and `ignore`; one is {example.repr(name)}"
            self.reject(Rejected("no_readings", detail), unless_other=True)

    def _release(self) -> None:
        lines, samples = self._lines, self._samples
        if (lines or samples) and self._is_news():
            blocks, read = self._harvest.blocks, self._harvest.rejected.read
            if len(lines) > 1:
                lines.sort(key=lambda found: found[1][0])
            early, words = self._text.early, self._text.words
            for asset, line in lines:
                if asset in early:
                    self._release_early(asset, line[0])
                blocks.add_line(asset, line)
                read(asset, self._topic, self.arrival)
            for asset, found in samples.items():
                found.sort(key=by_time)
                if asset in early:
                    self._release_early(asset, found[0][0])
                blocks.add_samples(asset, found, self.arrival)
                if not words or any(value not in words for _, _, value in found):  # words alone show no sound feed
                    read(asset, self._topic, self.arrival)
        lines.clear()
        samples.clear()
        self._newest = 0

    def _is_news(self) -> bool:
        """A broker sends its retained message again on every subscribe, however old it is.

        Without a time, a retained row is of no use, since the next one says it all. But a tag that is sent on change
        may not come again for weeks, so its retained value stands unless it is the one already held.
        """
        marks, mark = self.marks, self._newest or zlib.crc32(self._payload)
        if self.retained:
            last = marks.get(self._topic, -1)
            if mark <= last if self._newest else (mark == last or bool(self._lines)):
                self.reject(Rejected("retained", "a retained message that is not new, or is a row with no time"))
                return False
        if len(marks) >= MAX_TOPICS and self._topic not in marks:
            marks.clear()
        marks[self._topic] = mark
        return True
