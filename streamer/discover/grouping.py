"""From feeds to as few [[assets]] entries as read them all, each reading once."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from msgspec.structs import replace

from streamer.config import MAX_NAME, Asset, is_topic_level
from streamer.discover.folders import tag_patterns
from streamer.discover.survey import TopicSurvey
from streamer.feeds.sparkplug import address_of
from streamer.feeds.tags import TagPattern
from streamer.feeds.topics import Pattern

_PLAIN_WORDS = {"", "+", "data", "default", "json", "sensor", "sensors", "state", "tags", "telemetry", "values"}
_UNFIT = re.compile("[{}]|/(config|set|cmd|command)$")  # cannot be written as a pattern, or is no measurement
_ALIKE = 0.5  # the share of their tags that two machines of a kind have in common


@dataclass
class Proposal:
    entry: Asset
    feeds: list[TopicSurvey]


@dataclass
class _Unit:
    """What may be one machine: a topic, or the topics of single tags under one parent."""

    levels: tuple[str, ...]
    single: bool
    feeds: list[TopicSurvey]

    @property
    def sensors(self) -> set[str]:
        if self.single:
            return {feed.topic.rpartition("/")[2] for feed in self.feeds}
        return set(self.feeds[0].tags.values())

    def proposal(self, name: str, place: int | None = None, tags: str | None = None) -> Proposal:
        levels = ["{asset}" if index == place else level for index, level in enumerate(self.levels)]
        topic, feed = "/".join(levels + ["{sensor}"] * self.single), self.feeds[0]
        entry = Asset(name=name, topic=topic, format=feed.format or "", records=feed.records, tags=tags)
        return Proposal(entry, self.feeds)


def propose(feeds: list[TopicSurvey]) -> list[Proposal]:
    feeds = [feed for feed in feeds if feed.format and feed.topic.isprintable() and not _UNFIT.search(feed.topic)]
    proposals: list[Proposal] = []
    units = []
    for unit in _units(feeds):
        if not (split := _split(unit, wary=True)):
            units.append(unit)
        proposals += split
    taken: set[int] = set()
    for place, siblings in _families(units):
        proposal = siblings[0].proposal("{asset}", place)
        proposal.feeds = [feed for unit in siblings for feed in unit.feeds]
        if taken.isdisjoint(map(id, siblings)) and _reads_no_other(proposal, feeds):
            proposals.append(proposal)
            taken.update(map(id, siblings))
    for unit in units:
        if id(unit) not in taken:
            proposals += _alone(unit, feeds)
    _tell_apart(proposals)
    return sorted(proposals, key=lambda proposal: (proposal.entry.topic, proposal.entry.tags or ""))


def _units(feeds: list[TopicSurvey]) -> list[_Unit]:
    units: dict[object, _Unit] = {}
    for feed in feeds:
        levels = tuple(feed.topic.split("/"))
        single = feed.format == "scalar" or (feed.format == "json" and [*map(str.lower, feed.tags)] == ["value"])
        levels = levels[:-1] if single else levels
        units.setdefault((levels, single, feed.format), _Unit(levels, single, [])).feeds.append(feed)
    return list(units.values())


def _split(unit: _Unit, *, wary: bool) -> list[Proposal]:
    patterns = [] if unit.single else tag_patterns(unit.feeds[0].tags, wary=wary)
    return [unit.proposal("{asset}", tags=pattern) for pattern in patterns]


def _families(units: list[_Unit]) -> list[tuple[int, list[_Unit]]]:
    """Units that differ in one level and have tags alike, with that level's place. The likeliest come first."""
    families: defaultdict[tuple[int, object], list[_Unit]] = defaultdict(list)
    for unit in units:
        feed = unit.feeds[0]
        first = len(unit.levels) - 1 if feed.format == "sparkplug" else 0
        for place, level in enumerate(unit.levels):
            if place >= first and is_topic_level(level):
                others = unit.levels[:place], unit.levels[place + 1 :]
                families[place, (others, unit.single, feed.format, feed.records)].append(unit)
    found = []
    for (place, _), members in families.items():
        sensors = [unit.sensors for unit in members]
        alike = sum(len(one & other) >= _ALIKE * min(len(one), len(other)) for one, other in pairwise(sensors))
        if alike or members[0].feeds[0].format == "sparkplug":
            found.append((alike, place, members))
    return [(place, members) for _, place, members in sorted(found, key=lambda each: each[:2], reverse=True)]


def _reads_no_other(proposal: Proposal, feeds: list[TopicSurvey]) -> bool:
    pattern, own = Pattern(proposal.entry.topic), set(map(id, proposal.feeds))
    return all(id(feed) in own or pattern.match(feed.topic) is None for feed in feeds)


def _alone(unit: _Unit, feeds: list[TopicSurvey]) -> list[Proposal]:
    feed = unit.feeds[0]
    if (feed.format != "json" or feed.records) and not address_of(feed.topic):
        split = _split(unit, wary=False)
        if split and not any(name.isdecimal() for proposal in split for name in _assets(proposal)):
            return split
    name = next((level for level in reversed(unit.levels) if level.lower() not in _PLAIN_WORDS), "plant")
    return [unit.proposal(name[:MAX_NAME])]


def _assets(proposal: Proposal) -> dict[str, set[str]]:
    """Each asset's name, and the tags that it would get."""
    entry = proposal.entry
    topics, tags = Pattern(entry.topic), TagPattern(entry.tags or "{sensor}")
    found: defaultdict[str, set[str]] = defaultdict(set)
    for feed in proposal.feeds:
        levels = topics.match(feed.topic) or {}
        for tag in feed.tags or [""]:
            if parts := tags.split(tag or "?"):
                name = entry.name.replace("{asset}", parts[0] or levels.get("asset", ""))
                found[name].add(levels.get("sensor", parts[1]))
    return found


def _tell_apart(proposals: list[Proposal]) -> None:
    """Entries that give one name feed one model. That is right only for different tags from under one topic."""
    claims: defaultdict[str, list[tuple[Proposal, set[str]]]] = defaultdict(list)
    for proposal in proposals:
        for name, sensors in _assets(proposal).items():
            claims[name].append((proposal, sensors))
    renamed: set[int] = set()
    for name, rivals in claims.items():
        homes = {each.entry.topic.replace("{asset}", name).partition(f"/{name}/")[0] for each, _ in rivals}
        sets = [sensors for _, sensors in rivals]
        apart = len(set().union(*sets)) == sum(map(len, sets))
        if len(rivals) == 1 or (len(homes) == 1 and apart and not any(each.entry.tags for each, _ in rivals)):
            continue
        words = [_words(each.entry) for each, _ in rivals]
        shared = set(words[0]).intersection(*words)
        for (proposal, _), own in zip(rivals, words, strict=True):
            if id(proposal) not in renamed and (marks := [word for word in own if word not in shared | {name}]):
                renamed.add(id(proposal))
                proposal.entry = replace(proposal.entry, name="-".join([*marks, proposal.entry.name])[-MAX_NAME:])


def _words(entry: Asset) -> list[str]:
    words = [*entry.topic.split("/"), *re.split("[./]", (entry.tags or "").partition("{")[0])]
    return [word for word in words if is_topic_level(word) and "{" not in word]
