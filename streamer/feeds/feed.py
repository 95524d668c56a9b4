"""One [[assets]] entry's messages, through its decoder and into blocks."""

import math
import reprlib
import zlib
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from streamer.config import MAX_NAME
from streamer.feeds.blocks import Blocks, Line, Sample, by_time
from streamer.feeds.decoding import MAX_TOPIC, MAX_TOPICS, Decoder, Reason, Rejected
from streamer.feeds.placing import UNWANTED, Placer, Source
from streamer.feeds.rejections import RejectionStreaks
from streamer.feeds.roster import Roster
from streamer.records import Outage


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
        entry = decoder.entry
        self._topic_a_tag = entry.format == "scalar" or "{sensor}" in entry.topic
        self._topic, self._payload = "", b""
        self._newest = 0  # of the times that the message itself gives
        self._lines: list[tuple[str, Line]] = []
        self._samples: defaultdict[str, list[Sample]] = defaultdict(list)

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
        shares = (
            source.shares
            if tags is source.tags or tags == source.tags
            else self._placer.shares(source, tags, self.reject)
        )
        if time is None:
            time = self.arrival
        elif time > self._newest:
            self._newest = time
        for asset, sensors, columns in shares:
            own = values if columns is None else b"".join([values[8 * n : 8 * n + 8] for n in columns])
            self._lines.append((asset, (time, sensors, own, self.arrival)))
        return None if shares else self._explain_misfit(scope, tags)

    def samples(
        self,
        topic: str,
        tags: Sequence[str],
        times: Sequence[int | None],
        values: Sequence[float | None],
        scope: str = "",
    ) -> None:
        source = self._source(topic, scope)
        places = list(map(source.places.get, tags))
        if None in places:
            new = [(tag, value) for tag, value, place in zip(tags, values, places, strict=True) if place is None]
            self._placer.place(source, (tag for tag, value in new if value is not None), self.reject, admit=True)
            self._placer.place(source, (tag for tag, value in new if value is None), self.reject, admit=False)
            places = list(map(source.places.get, tags))
            if not any(places):
                self.reject(Rejected("no_readings", "no tag holds a number"), unless_other=True)
        if any(times):
            self._newest = max(self._newest, max(filter(None, times)))
        pending, arrival = self._samples, self.arrival
        for place, time, value in zip(places, times, values, strict=True):
            if place and place is not UNWANTED:
                pending[place[0]].append((time or arrival, place[1], math.nan if value is None else value))
        if not pending:
            self._explain_misfit(scope, tags)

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
            for asset, line in lines:
                blocks.add_line(asset, line)
                read(asset, self._topic, self.arrival)
            for asset, found in samples.items():
                found.sort(key=by_time)
                blocks.add_samples(asset, found, self.arrival)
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
