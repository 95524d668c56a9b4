"""Readings far off an asset's timeline. What follows them shows whether they are wrong, or the timeline has moved."""

from dataclasses import dataclass, field

from streamer.align.arrivals import ArrivalStats
from streamer.align.layout import Reading
from streamer.align.rows import FAR, IDLE, LEAP
from streamer.records import Drop, rfc3339

_STAMPS = 10  # that show a clock running on from where it stepped to
_MOST = 200_000  # readings
_GAPS = 16


@dataclass
class OutOfOrderBuffer:
    readings: list[Reading] = field(default_factory=list)
    ahead: bool = False
    stamps: int = 0
    stride: int = 0  # the last leap forward, since a slow feed leaps every time
    gaps: list[tuple[int, int]] = field(default_factory=list)  # outages, which backfill may yet come for
    reported: int | None = None  # the start of the gap whose backfill has been reported
    backfill_since: tuple[int, int] = (0, 0)  # the arrivals of the last live reading and of the backfill after it
    # Since the aligner last took them.
    dropped: dict[Drop, int] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    @property
    def running_on(self) -> bool:
        return self.stamps >= _STAMPS

    def count(self, reason: Drop, count: int = 1) -> None:
        self.dropped[reason] = self.dropped.get(reason, 0) + count

    def take(self) -> list[Reading]:
        readings, self.readings, self.stamps = self.readings, [], 0
        return readings

    def drop(self) -> None:
        if self.readings:
            self.count("timestamp" if self.ahead else "late", len(self.take()))

    def add_ahead(self, reading: Reading, newest: int, pulse: ArrivalStats) -> bool:
        """Whether the timeline has moved to the strays: our own clock agrees, or a further message does."""
        _, time, _, arrival = reading
        self._add(reading, ahead=True)
        _, first, _, first_arrival = self.readings[0]
        if time - newest <= FAR * self.stride or (time > first and (arrival != first_arrival or not arrival)):
            return True
        if not arrival:
            return False
        return abs(time - arrival) < LEAP or time - newest < arrival - pulse.heard + LEAP

    def add_behind(self, reading: Reading, before: int, newest: int, pulse: ArrivalStats) -> bool:
        """Whether the clock has stepped back: such readings go on, and no live ones come between them."""
        _, time, _, arrival = reading
        if newest - LEAP <= before < time < newest:  # the newest stamp may have been a little ahead
            self._add(reading, ahead=False)
            return self.stamps > 2
        if time != arrival and (newest - time <= LEAP or self._is_backfill(time, newest, arrival, pulse)):
            self.count("late")
            return False
        self._add(reading, ahead=False)
        if arrival and abs(time - arrival) < LEAP < newest - arrival:
            return True
        lasted = arrival - self.readings[0][3] > IDLE + min(3 * pulse.longest, LEAP)
        return time == arrival or (lasted and self.stamps > 2) or len(self.readings) >= _MOST

    def leap(self, start: int, end: int, arrival: int) -> None:
        # A leap into our own future is a wrong clock, and no backfill will come for it.
        future = start < arrival + LEAP < end
        if end - start > FAR * self.stride and not future:
            self.gaps = [*self.gaps[1 - _GAPS :], (start, end)]
        self.stride = min(end - start, max(FAR * self.stride, FAR * LEAP))

    def _is_backfill(self, time: int, newest: int, arrival: int, pulse: ArrivalStats) -> bool:
        gap = next((gap for gap in self.gaps if gap[0] < time < gap[1]), None)
        if gap is None:
            return False
        if self.backfill_since[0] != pulse.heard:
            self.backfill_since = pulse.heard, arrival
        # Backfill starts where the gap does. A clock that is put right goes on as if there had been none.
        put_right = self.reported != gap[0] and abs(time - gap[0] - (newest - gap[1])) < (newest - gap[1] - IDLE) / 4
        if put_right or arrival - self.backfill_since[1] > FAR * (LEAP + pulse.longest):
            self.gaps.remove(gap)
            return False
        if self.reported != gap[0]:
            self.reported = gap[0]
            span = f"{rfc3339(gap[0])} to {rfc3339(gap[1])}"
            self.notices.append(f"readings from the gap of {span} came behind newer ones; they are counted, not scored")
        return True

    def _add(self, reading: Reading, *, ahead: bool) -> None:
        if self.readings and (ahead != self.ahead or reading[1] < self.readings[-1][1] - LEAP):
            self.drop()
        if ahead and len(self.readings) >= _MOST:
            self.drop()
        self.stamps += not self.readings or reading[1] > self.readings[-1][1]
        self.readings.append(reading)
        self.ahead = ahead
