"""Corrects sensors whose clock disagrees with that of the asset's other sensors, as when one of two gateways jumps.

A lag is a reading's arrival less its time. A wrong clock keeps a steady lag, whereas backfill catches up.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from streamer.align.rows import FAR, IDLE, LATEST, LEAP
from streamer.records import SECOND

_ZONE = 900 * SECOND  # most wrong clocks are in the wrong time zone
_ALIKE = LEAP // 2


class _Sighting(NamedTuple):
    """The first of a sensor's unbroken run of readings off the timeline."""

    arrival: int
    lag: int
    least: int  # lag of any since, which is that of the newest reading in a message
    last: int  # the sensor's newest time on the timeline. If that changes, the run was broken


@dataclass(slots=True)
class ClockOffsets:
    by_column: dict[int, int] = field(default_factory=dict)  # what to add to a sensor's times
    sightings: dict[int, tuple[int, int, int, int]] = field(default_factory=dict)

    def estimate(
        self, column: int, arrival: int, lag: int, last: tuple[int, int], usual: int, heard: int
    ) -> int | None:
        """The offset that a sensor needs, once its readings show one.

        `last` is its newest time before and after this reading. The timeline has the `usual` lag, and was last `heard`
        then. If no other sensor has kept to it meanwhile, it may be the timeline that has to move.
        """
        own = self.by_column.get(column, 0)
        first = _Sighting(*self.sightings[column]) if column in self.sightings else None
        if first is None or first.last != last[0] or abs(lag - first.lag) >= _ALIKE:
            self.sightings[column] = arrival, lag, lag, last[1]
            # Another sensor, probably of the same gateway, may have shown this clock already.
            known = {0, *self.by_column.values()}
            return min((each for each in known if abs(own + lag - usual - each) < _ALIKE), key=abs, default=None)
        least = min(first.least, lag)
        self.sightings[column] = first.arrival, first.lag, least, last[1]
        if heard <= first.arrival or FAR * abs(lag - first.lag) >= arrival - first.arrival:
            return None
        offset = own + least - usual
        zones = round(offset / _ZONE) * _ZONE
        return zones if abs(offset - zones) < IDLE else offset

    def is_known(self, offset: int) -> bool:
        return offset % _ZONE == 0 or offset in self.by_column.values()

    def set(self, column: int, offset: int) -> None:
        """0 ends a correction."""
        self.sightings.pop(column, None)
        self.by_column.pop(column, None)
        if 0 < abs(offset) < LATEST:
            self.by_column[column] = offset

    def rebase(self, columns: Iterable[int], step: int) -> None:
        """The timeline has moved by a step, and these sensors' clocks have not."""
        for column in columns:
            offset = self.by_column.get(column, 0) + step
            self.set(column, offset if abs(offset) >= IDLE else 0)
