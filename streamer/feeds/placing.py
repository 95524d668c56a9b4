"""Remembers where one entry's tags go, and admits the new ones that the entry wants."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from streamer.config import MAX_NAME, Asset
from streamer.feeds.decoding import MAX_TAGS, Rejected
from streamer.feeds.naming import Naming, checked
from streamer.feeds.roster import Roster
from streamer.settings import Settings

Destination = tuple[str, str]  # asset and sensor
Share = tuple[str, tuple[str, ...], list[int] | None]  # an asset, its sensors, and their columns unless that is all
UNWANTED: Destination = ("", "")
_SOURCE_COST = 5  # in tags' worth of memory


@dataclass(slots=True)
class Source:
    """One scope of one topic. All of this can be worked out again."""

    topic: str
    scope: str
    places: dict[str, Destination] = field(default_factory=dict)
    tags: tuple[str, ...] = ()  # of the last row
    shares: list[Share] = field(default_factory=list)


class Placer:
    def __init__(self, entry: Asset, settings: Settings, roster: Roster, earlier: Iterable[Asset]) -> None:
        self._entry, self._settings, self._roster = entry, settings, roster
        self.naming = Naming(entry)
        self._earlier = [Naming(other) for other in earlier if other.format == entry.format]
        self._sources: dict[tuple[str, str], Source] = {}
        self._remembered = 0
        self.fitted = False  # whether any tag has been this entry's yet

    def source(self, topic: str, scope: str) -> Source:
        source = self._sources.get((topic, scope))
        if source is None:
            source = Source(topic, scope)
            self._remember(_SOURCE_COST + (len(topic) + len(scope)) // MAX_NAME)
            self._sources[topic, scope] = source
        return source

    def place(self, source: Source, tags: Iterable[str], reject: Callable[[Rejected], None], admit: bool) -> None:
        """Fills in `source.places`, but for tags that are rejected, or are new while `admit` is false."""
        found: defaultdict[str, dict[str, Destination]] = defaultdict(dict)
        for tag in tags:
            if tag not in source.places:
                try:
                    place = self._find(source, tag)
                except Rejected as error:
                    reject(error)
                    continue
                if place is UNWANTED or place[1] in self._roster.sensors.get(place[0], ()):
                    source.places[tag] = place
                    self._remember(1 + len(tag) // MAX_NAME)
                elif admit:
                    found[place[0]][tag] = place
        for asset, places in found.items():
            try:
                self._roster.admit(asset, self._entry, [sensor for _, sensor in places.values()], source.scope)
            except Rejected as error:
                reject(error)
            else:
                source.places.update(places)
                self._remember(len(places))

    def shares(self, source: Source, tags: tuple[str, ...], reject: Callable[[Rejected], None]) -> list[Share]:
        """How a row with these tags is shared among assets."""
        self.place(source, tags, reject, admit=True)
        columns: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for column, tag in enumerate(tags):
            if (place := source.places.get(tag, UNWANTED)) is not UNWANTED:
                columns[place[0]][place[1]] = column
        shares = [
            (asset, tuple(own), None if len(own) == len(tags) else list(own.values())) for asset, own in columns.items()
        ]
        if all(tag in source.places for tag in tags):  # else each such row must be counted
            source.tags, source.shares = tags, shares
        return shares

    def locate(self, source: Source, tag: str) -> Destination | None:
        """Where a tag would go if it were admitted."""
        try:
            place = self._find(source, tag)
        except Rejected:
            return None
        return None if place is UNWANTED else place

    def clear(self) -> None:
        """Every tag is placed anew when it next comes."""
        self._sources, self._remembered = {}, 0

    def _find(self, source: Source, tag: str) -> Destination:
        place = self.naming.place(source.topic, source.scope, tag)
        if place is None:
            return UNWANTED
        asset, sensor = place
        for naming in self._earlier:  # an asset gets each reading once
            if (taken := naming.place(source.topic, source.scope, tag)) and taken[0] == asset:
                self.fitted = True
                return UNWANTED
        if source.scope and not self._entry.tags and self._roster.owner(asset, sensor) not in (None, source.scope):
            sensor = f"{source.scope}.{sensor}"
        if not self._roster.settings.get(asset, self._settings).reads(sensor[: MAX_NAME + 1]):
            return UNWANTED
        self.fitted = True
        return asset, checked(sensor)

    def _remember(self, count: int) -> None:
        self._remembered += count
        if self._remembered > 2 * MAX_TAGS:
            self.clear()
