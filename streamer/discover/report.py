"""What was heard, in words and as a configuration."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from statistics import median
from typing import TypeAlias

from msgspec.structs import replace

from streamer.config import Asset, Config, Mqtt
from streamer.config.checks import check_asset
from streamer.config.writing import toml, toml_lines
from streamer.discover.grouping import Proposal, propose
from streamer.discover.listening import Capture
from streamer.discover.survey import TopicSurvey, survey
from streamer.errors import UserError
from streamer.feeds.router import Message, Router
from streamer.feeds.sparkplug import address_of
from streamer.feeds.tags import TagPattern
from streamer.feeds.topics import Pattern
from streamer.records import SECOND, Readings, Samples
from streamer.terminal import printable
from streamer.words import counted, duration, listed

_Assets: TypeAlias = dict[str, dict[str, list[float]]]  # each asset's readings, by sensor


def report(capture: Capture, mqtt: Mqtt) -> tuple[str, str | None]:
    """A summary for the terminal, and the configuration if anything can be read."""
    feeds = survey(capture.messages)
    by_topic: defaultdict[str, list[int]] = defaultdict(list)
    for index, message in enumerate(capture.messages):
        by_topic[message[0]].append(index)
    summary, sections = [], []
    used: set[str] = set()
    proposals = propose(feeds)
    for proposal in proposals:
        entry = proposal.entry
        try:
            check_asset(entry, mqtt.prefix)
        except UserError:
            continue
        assets = _rehearse(entry, capture.messages, by_topic)
        if assets or entry.format == "sparkplug":
            used.update(feed.topic for feed in proposal.feeds)
            sections.append("\n".join(_section(proposal, assets, capture)))
            tags = sum(map(len, assets.values()))
            place = entry.topic + (f", tags {entry.tags}" if entry.tags else "")
            found = f"{counted(len(assets), 'asset')}, {counted(tags, 'tag')}" if assets else "waiting for a birth"
            summary.append(f"  {entry.format:<9} {place}: {found}")

    notes = [f"Heard {counted(len(capture.messages), 'message')} in {capture.seconds:.0f} s.", *capture.notes]
    if capture.asked:
        notes.append(f"Asked for a rebirth on {_listed(capture.asked)}.")
    if unread := [feed.topic for feed in feeds if feed.topic not in used]:
        notes.append(f"Left out, with no readings that streamer can use: {_listed(unread)}")
    if strays := _strays(proposals):
        notes.append(f"Left out, as tags that fit no pattern: {_listed(strays)}")
    description = "\n".join(map(printable, notes + summary))
    if not sections:
        return description, None
    head = [_comment(line) for line in ["Written by streamer discover.", *notes]]
    login = toml_lines(replace(mqtt, url=Mqtt().url, password=None))
    if mqtt.password and not mqtt.password_file:
        login.append(_comment("The password comes from STREAMER_MQTT__PASSWORD."))
    broker = "\n".join(["[mqtt]", f"url = {toml(mqtt.url)}", *login])
    return description, "\n\n".join(["\n".join(head), broker, *sections]) + "\n"


def _strays(proposals: list[Proposal]) -> set[str]:
    """The tags of a split topic that none of its entries takes."""
    left: dict[str, set[str]] = {}
    for proposal in proposals:
        if proposal.entry.tags:
            pattern, feed = TagPattern(proposal.entry.tags), proposal.feeds[0]
            left[feed.topic] = {tag for tag in left.get(feed.topic, feed.tags) if not pattern.split(tag)}
    return {tag for tags in left.values() for tag in tags}


def _rehearse(entry: Asset, messages: list[Message], by_topic: dict[str, list[int]]) -> _Assets:
    """What the daemon would make of the messages with this entry."""
    router = Router(Config(assets=(entry,)))
    patterns = [Pattern(each) for each in router.filters]
    topics = [topic for topic in by_topic if any(pattern.match(topic) is not None for pattern in patterns)]
    chosen = [messages[index] for index in sorted(index for topic in topics for index in by_topic[topic])]
    # A retained value is too old to score, but it shows what its topic will bring.
    fresh = [(topic, payload, arrival, kept and bool(address_of(topic))) for topic, payload, arrival, kept in chosen]
    assets: _Assets = defaultdict(lambda: defaultdict(list))
    # Names that a gateway retains on a side topic are needed first.
    if entry.format != "sparkplug":
        own = Pattern(entry.topic)
        fresh.sort(key=lambda message: own.match(message[0]) is not None)
    for block in router.route(fresh).inputs:
        if isinstance(block, Samples):
            for sensor, value in zip(block.sensors, block.values, strict=True):
                assets[block.asset][sensor].append(value)
        elif isinstance(block, Readings):
            for column, sensor in enumerate(block.sensors):
                lines = slice(None) if block.present is None else block.present[:, column]
                assets[block.asset][sensor] += block.values[lines, column].tolist()
    return assets


def _section(proposal: Proposal, assets: _Assets, capture: Capture) -> Iterator[str]:
    entry, feeds = proposal.entry, proposal.feeds
    yield _comment(f"Topics  {_listed(feed.topic for feed in feeds)}")
    if assets:
        yield _comment(f"Assets  {_listed(assets)}")
        yield _comment(f"Tags    {_listed({sensor for sensors in assets.values() for sensor in sensors})}")
        yield _comment(f"Rate    {_rate(feeds, assets, capture.seconds)}")
        yield _comment(f"Clock   {_clock(feeds)}")
    yield "[[assets]]"
    yield from (f"{key} = {toml(getattr(entry, key))}" for key in ("name", "topic", "format"))
    yield from (f"{key} = {toml(value)}" for key in ("records", "tags") if (value := getattr(entry, key)))
    if entry.format == "sparkplug":
        if capture.asked:
            yield "rebirth = true  # as --rebirth did, the daemon asks a node for its tag names when it lacks them"
        else:
            if any(feed.needs_birth for feed in feeds):
                yield _comment("These tags come as bare numbers, and cannot be read until the node's next birth.")
                yield _comment("Run discover again with --rebirth to see them.")
            yield "# rebirth = true  # lets the daemon ask a node for its tag names, which it resends to every consumer"


def _rate(feeds: list[TopicSurvey], assets: _Assets, seconds: float) -> str:
    live = sum(feed.live for feed in feeds)
    if not live:
        return "unknown, since only retained messages came"
    counts = [len(values) for sensors in assets.values() for values in sensors.values()]
    return f"{_number(live / seconds)} messages/s, {_number(sum(counts) / seconds)} readings/s"


def _clock(feeds: list[TopicSurvey]) -> str:
    """Of the feed that is furthest out."""
    skews = [median(feed.skews) / SECOND for feed in feeds if feed.skews]
    if not skews:
        return "no live message had a time, so readings take their time of arrival"
    skew = max(skews, key=abs)
    size = abs(skew)
    text = f"{duration(size * SECOND)} {'ahead of' if skew > 0 else 'behind'} this machine's"
    if 1500 < size < 15 * 3600 and abs((size + 900) % 1800 - 900) < 60:
        text += '. If its times are local and name no zone, set timezone, such as "Europe/Berlin"'
    return text


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def _listed(names: Iterable[str]) -> str:
    return listed(sorted(names))


def _comment(text: str) -> str:
    return f"# {printable(text)}"
