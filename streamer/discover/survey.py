"""Finds each topic's format by letting the daemon's own decoders try it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from streamer.config import Asset, Records
from streamer.discover.records import guess_records
from streamer.feeds.decoding import Decoder, Rejected, Value
from streamer.feeds.formats import decoder_for
from streamer.feeds.router import Message
from streamer.feeds.sparkplug import address_of
from streamer.feeds.topics import Pattern
from streamer.feeds.values import number

# These decoders forgive much, so each is tried only on a payload that has a key typical of its gateway.
_GATEWAYS = {
    "kepware": re.compile(rb'"id"'),
    "siemens": re.compile(rb'"vals"'),
    "neuron": re.compile(rb'"group"'),
    "opcua": re.compile(rb'"(MessageType|NodeId|DataSetWriterId|SourceTimestamp|ServerTimestamp)"'),
    "influx": re.compile(rb'"fields"|^[^{[]*='),
}
_TRIALS = 20  # messages of a topic


@dataclass
class TopicSurvey:
    """One topic. A Sparkplug node or device goes by its data topic."""

    topic: str
    format: str | None = None  # None where no format gave a reading
    records: Records | None = None
    tags: dict[str, str] = field(default_factory=dict)  # from the name that `tags` matches to the short one
    live: int = 0  # messages that were not retained
    skews: list[int] = field(default_factory=list)  # each live message's newest time, less its arrival
    needs_birth: bool = False


def survey(messages: list[Message]) -> list[TopicSurvey]:
    topics: defaultdict[str, list[Message]] = defaultdict(list)
    for message in messages:
        if address_of(message[0]) is None:
            topics[message[0]].append(message)

    @cache
    def beside(side_filter: str) -> list[Message]:
        pattern = Pattern(side_filter)
        return [message for topic, heard in topics.items() if pattern.match(topic) is not None for message in heard]

    side_topics: set[str] = set()

    def read(entry: Asset, heard: list[Message]) -> TopicSurvey:
        decoder = decoder_for(entry)
        side = [message for each in decoder.filters for message in beside(each) if message[0] != entry.topic]
        tally = _Tally(TopicSurvey(entry.topic, entry.format, entry.records))
        for message in side:
            _Tally(TopicSurvey(message[0])).take(decoder, message)
        for message in heard:
            tally.take(decoder, message)
        if tally.feed.tags:
            side_topics.update(message[0] for message in side)
        return tally.feed

    feeds = []
    for topic, heard in topics.items():
        trial = heard[:: -(-len(heard) // _TRIALS)]
        entry = next((entry for entry in _candidates(topic, trial) if read(entry, trial).tags), None)
        feeds.append(read(entry, heard) if entry else TopicSurvey(topic, live=sum(not message[3] for message in heard)))
    feeds = [feed for feed in feeds if feed.topic not in side_topics]
    return sorted([*feeds, *_sparkplug(messages)], key=lambda feed: feed.topic)


def _candidates(topic: str, trial: list[Message]) -> Iterator[Asset]:
    for name, mark in _GATEWAYS.items():
        if any(mark.search(message[1]) for message in trial):
            yield Asset(name="any", topic=topic, format=name)
    if records := guess_records([message[1] for message in trial]):
        yield Asset(name="any", topic=topic, records=records)
    for name in ("scalar", "json"):
        yield Asset(name="any", topic=topic, format=name)


def _sparkplug(messages: list[Message]) -> list[TopicSurvey]:
    decoder = decoder_for(Asset(name="any", topic="#", format="sparkplug"))
    tallies: dict[str, _Tally] = {}
    for message in messages:
        if (address := address_of(message[0])) and address.event != "CMD":
            topic = address.topic("DATA")
            tallies.setdefault(topic, _Tally(TopicSurvey(topic, "sparkplug"))).take(decoder, message)
    feeds = [tally.feed for tally in tallies.values() if tally.feed.tags or tally.feed.needs_birth]
    for feed in feeds:
        feed.tags = {tag: tag for tag in feed.tags.values()}  # `tags` is matched without the scope
    return feeds


class _Tally:
    """A sink that notes what a feed holds."""

    arrival, retained = 0, False

    def __init__(self, feed: TopicSurvey) -> None:
        self.feed = feed
        self._newest = 0

    def take(self, decoder: Decoder, message: Message) -> None:
        topic, payload, self.arrival, self.retained = message
        self._newest = 0
        with suppress(Rejected):
            decoder.decode(topic, payload, self)
        if not self.retained:
            self.feed.live += 1
            if self._newest:
                self.feed.skews.append(self._newest - self.arrival)

    def row(self, topic: str, tags: tuple[str, ...], values: bytes, time: int | None, scope: str = "") -> None:
        self.samples(topic, tags, [time], [0.0] * len(tags), scope)

    def fields(self, topic: str, fields: Mapping[str, Value], time: int | None, scope: str = "") -> None:
        self.samples(topic, list(fields), [time], list(fields.values()), scope)

    def text(self, topic: str, tag: str, time: int | None, value: str, scope: str = "") -> None:
        """Numbers alone decide a feed's format and its assets."""

    def samples(
        self,
        topic: str,
        tags: Sequence[str],
        times: Sequence[int | None],
        values: Sequence[Value],
        scope: str = "",
    ) -> None:
        for tag, value in zip(tags, values, strict=True):
            if value is not None and number(value) is not None:
                self.feed.tags[f"{scope}.{tag}" if scope else tag] = tag
        self._newest = max([self._newest, *filter(None, times)])

    def knows(self, topic: str, tag: str, scope: str = "") -> bool:
        return (f"{scope}.{tag}" if scope else tag) in self.feed.tags

    def assets(self, topic: str, tags: Iterable[str] = ()) -> list[str]:
        return [topic]

    def outage(self, assets: Iterable[str], message: str) -> None:
        """An outage says nothing of what a feed holds."""

    def request(self, topic: str, payload: bytes) -> None:
        """A survey publishes nothing."""

    def reject(self, error: Rejected) -> None:
        self.feed.needs_birth |= error.reason == "birth"
