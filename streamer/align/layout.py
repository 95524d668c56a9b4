"""How an asset's readings fall into rows, inferred once from the first of them."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median_low
from typing import TypeAlias

from streamer.align.rows import FAR, LEAP
from streamer.records import DAY, SECOND

Reading: TypeAlias = tuple[int, int, float, int]  # column, time, value, arrival

LONGEST_PERIOD = 365 * DAY
FEWEST = 4  # readings of the busiest sensor
_ENOUGH, _MOST = 20, 200
_SPAN = 10 * SECOND  # for slower tags to show up


@dataclass(frozen=True)
class Layout:
    """By default, the readings that share a timestamp form a row."""

    period: int = 0  # of a grid, in nanoseconds
    phase: int = 0
    leader: int | None = None  # where unstamped tags come in rounds, the column that starts each

    def slot(self, time: int) -> int:
        """The time of the row that a reading belongs to."""
        return time + (self.phase - time) % self.period if self.period else time

    @property
    def by_stamp(self) -> bool:
        return not self.period and self.leader is None


@dataclass
class Survey:
    """The first readings, which wait until they show a layout."""

    readings: list[Reading] = field(default_factory=list)
    times: dict[int, list[int]] = field(default_factory=dict)  # by column, without repeats
    most: int = 0

    @classmethod
    def of(cls, readings: list[Reading]) -> "Survey":
        survey = cls()
        for reading in readings:
            survey.add(reading)
        return survey

    def add(self, reading: Reading) -> bool:
        """Whether there is now enough to tell."""
        self.readings.append(reading)
        times = self.times.setdefault(reading[0], [])
        if reading[1] not in times:
            times.append(reading[1])
        if len(times) <= self.most:
            return len(self.readings) > _MOST * (len(self.times) + _MOST)
        self.most = len(times)
        if self.most == FEWEST:
            first = {tuple(each[: FEWEST - 1]) for each in self.times.values()}
            return len(self.times) > 1 and len(first) == 1
        if self.most % _ENOUGH:
            return False
        in_step = len(self.times) > 1 and min(map(len, self.times.values())) >= self.most - 2
        return in_step or times[-1] - times[0] >= _SPAN or self.most >= _MOST

    def start(self) -> tuple[int, int]:
        """When the feed began, and its reach: what is older by more is an old value, and makes no row."""
        times = sorted(next(times for times in self.times.values() if len(times) == self.most))
        reach = max(LEAP, FAR * _interval(times))
        return next((a for a, b in pairwise(times) if b - a <= reach), times[0]), reach

    def layout(self) -> Layout:
        busy = [times for times in self.times.values() if len(times) > 2]
        if not busy or self.most >= 0.8 * len({time for times in busy for time in times}):
            return Layout()
        quartile = len(busy) // 4
        unstamped = all(time == arrival for _, time, _, arrival in self.readings)
        if unstamped and 2 * sorted(map(len, busy), reverse=True)[quartile] > self.most:
            return Layout(leader=self._leader())
        period = int(float(f"{sorted(_interval(sorted(times)) for times in busy)[quartile]:.2g}"))
        period = min(period, LONGEST_PERIOD)
        # Slots end where the fewest readings fall, so that a scan is not cut in two.
        quarters = Counter(round(4 * (time % period) / period) % 4 for times in busy for time in times if time % period)
        return Layout(period, min(range(4), key=quarters.__getitem__) * period // 4)

    def _leader(self) -> int:
        """The sensor that follows a pause, or else the first."""
        pauses = defaultdict(list)
        for before, (column, time, _, _) in pairwise(self.readings):
            pauses[column].append(time - before[1])
        usual = {column: median_low(each) for column, each in pauses.items() if 2 * len(each) >= self.most}
        leader = max(usual, key=usual.__getitem__)
        first = next(reading[0] for reading in self.readings if reading[0] in usual)
        return leader if usual[leader] > 2 * usual[first] else first


def _interval(times: list[int]) -> int:
    return median_low(b - a for a, b in pairwise(times)) if times[1:] else 0
