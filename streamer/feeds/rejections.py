"""Which topics give nothing but rejected messages, and which assets go without readings because of it."""

from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass

from streamer.feeds.decoding import MAX_ASSETS, MAX_TOPIC, Reason
from streamer.records import SECOND
from streamer.words import shortened

LONGEST_DETAIL = 300
_LASTING = 3  # messages in a row
_FORGOTTEN_AFTER = 3600 * SECOND
# These are usual on a sound feed, have an alert of their own, or belong to no asset.
_NOT_COUNTED: tuple[Reason, ...] = ("retained", "gap", "birth", "topic")


@dataclass(slots=True)
class Streak:
    """One topic's messages since the last that gave a reading. The first one's cause stands for them all."""

    topic: str
    reason: Reason
    detail: str
    assets: list[str]
    count: int = 0
    arrival: int = 0  # of the newest

    @property
    def lasting(self) -> bool:
        """Whether it is more than a stray message, or the text and heartbeats that come between readings."""
        return self.count >= _LASTING and self.reason != "no_readings"


class RejectionStreaks:
    """Only for showing: nothing here is saved, or changes a reading."""

    def __init__(self) -> None:
        self.by_topic: OrderedDict[str, Streak] = OrderedDict()  # the longest quiet is first
        self.by_asset: dict[str, Streak] = {}  # those with no reading since it began
        self.topics: dict[str, str] = {}  # of each asset's last reading
        self._changed: set[str] = set()
        self._read_at = -1

    def read(self, asset: str, topic: str, arrival: int) -> None:
        self.topics[asset], self._read_at = topic, arrival
        if self.by_topic:
            self._end(topic)
            if self.by_asset.pop(asset, None):
                self._changed.add(asset)

    def note(self, topic: str, arrival: int, faults: dict[Reason, str], named: Iterable[str]) -> None:
        """A message had these faults. `named` are the assets that its topic names, even if they are not yet known."""
        reason = next((each for each in faults if each not in _NOT_COUNTED), None)
        if reason is None or arrival == self._read_at or len(topic) > MAX_TOPIC:
            return
        if (streak := self.by_topic.get(topic)) is None:
            if len(self.by_topic) >= MAX_ASSETS:
                self._end(next(iter(self.by_topic)))
            assets = list(named) or [asset for asset, last in self.topics.items() if last == topic]
            streak = self.by_topic[topic] = Streak(topic, reason, shortened(faults[reason], LONGEST_DETAIL), assets)
            for asset in assets:
                if asset not in self.by_asset or self.by_asset[asset].reason == "no_readings":
                    self.by_asset[asset] = streak
        elif streak.reason == "no_readings" != reason:  # a heartbeat must not hide the real cause
            streak.reason, streak.detail, streak.count = reason, shortened(faults[reason], LONGEST_DETAIL), 0
        streak.count, streak.arrival = streak.count + 1, arrival
        self.by_topic.move_to_end(topic)
        if streak.count in (1, _LASTING):
            self._changed.update(streak.assets)

    def take_changed(self, now: int) -> set[str]:
        """The assets whose streak has begun, become lasting or ended."""
        while self.by_topic and now - (oldest := next(iter(self.by_topic.values()))).arrival > _FORGOTTEN_AFTER:
            self._end(oldest.topic)
        changed, self._changed = self._changed, set()
        return changed

    def forget(self, asset: str) -> None:
        self.topics.pop(asset, None)

    def _end(self, topic: str) -> None:
        if streak := self.by_topic.pop(topic, None):
            for asset in streak.assets:
                if self.by_asset.get(asset) is streak:
                    del self.by_asset[asset]
                    self._changed.add(asset)
