"""Puts single readings into the slots that their times call for."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from streamer.align.layout import Reading
from streamer.align.rows import LEAP
from streamer.align.slots import NEVER, Slots
from streamer.align.strays import OutOfOrderBuffer

_WAIT_FADES = 0.9995  # at each row


@dataclass
class Grid:
    slots: Slots = field(default_factory=Slots)
    strays: OutOfOrderBuffer = field(default_factory=OutOfOrderBuffer)
    last: list[int] = field(default_factory=list)  # each sensor's newest time
    seen: int = 0  # sensors that have reported
    newest: int = NEVER
    before: int = NEVER  # the newest time before that
    wait: float = 0.0  # how far behind the newest reading others have lately come

    def start(self, time: int, reach: int = LEAP) -> None:
        self.before = self.newest = time
        self.slots.closed, self.slots.follows = time - reach, False

    def put(self, readings: Iterable[Reading]) -> None:
        slots, strays, last = self.slots, self.strays, self.last
        pulse, opened, layout, period = slots.pulse, slots.open, slots.layout, slots.layout.period
        for reading in readings:
            column, time, value, arrival = reading
            if not (time > last[column] and slots.closed < time <= self.newest + LEAP):
                self._unusual(reading)
                continue
            if strays.readings:
                strays.drop()
            if arrival != pulse.heard:
                pulse.hear(arrival, time)
            key = layout.slot(time) if period else time
            slot = opened.get(key)
            if time > self.newest:
                self.before, self.newest = self.newest, time
                if slot is None and opened:
                    self.wait *= _WAIT_FADES
                    slots.close(time - 1 - int(self.wait))
            elif time < self.newest and (slot is None or key < self.newest) and last[column] != NEVER:
                self._wait_for(time)
            if slot is None:
                slot = opened[key] = {}
            self.seen += last[column] == NEVER
            slot[column], last[column] = value, time
            if len(slot) == self.seen and not period and slots.follows:
                slots.close(key)

    def put_in_rounds(self, readings: Iterable[Reading]) -> None:
        """Arrival times are too uneven for a grid. A row ends when the leader, or any sensor, comes again."""
        slots = self.slots
        for column, time, value, arrival in readings:
            slots.pulse.hear(arrival, time)
            slot = next(iter(slots.open.values()), None)
            if slot is None or column in slot or column == slots.layout.leader:
                slots.close()
                slot = slots.open[time] = {}
            self.seen += self.last[column] == NEVER
            slot[column], self.last[column], self.newest = value, time, time
            if len(slot) == self.seen and slots.follows:
                slots.close()

    def follow_strays(self) -> None:
        """Move the timeline to where they are."""
        readings = self.strays.take()
        time = min(readings[0][1], readings[-1][1])
        if self.strays.ahead:
            self.strays.leap(self.newest, time, readings[0][3])
            self.before = self.newest = time
            self.slots.close(time - 1 - int(self.wait))
        else:
            self.slots.close()
            self.strays.gaps = [gap for gap in self.strays.gaps if gap[1] < time]
            self.last[:] = [each if each < time else time - LEAP for each in self.last]
            self.start(time)
        self.put(readings)

    def _wait_for(self, time: int) -> None:
        if self.newest - time <= LEAP:
            self.wait = max(self.wait, min(1.5 * (self.newest - time), LEAP))

    def _unusual(self, reading: Reading) -> None:
        column, time, value, arrival = reading
        slots, strays, last = self.slots, self.strays, self.last[column]
        key = slots.layout.slot(time)
        if self.newest == NEVER:
            self.start(time)
            self.put([reading])
        elif time > self.newest + LEAP:
            if strays.add_ahead(reading, self.newest, slots.pulse):
                self.follow_strays()
        elif time > last:
            # Too late for its own row, but still the sensor's newest value.
            if last == NEVER:
                self.seen += 1
            elif time < self.newest:
                self._wait_for(time)
            slots.held[column], self.last[column] = value, time
            if arrival > slots.pulse.heard and time >= self.newest:
                slots.pulse.hear(arrival, time)
        elif time == last:
            if time == self.newest and not strays.ahead:
                strays.drop()  # they were the start of this repeat
            if key in slots.open:
                slots.open[key][column] = value
            else:
                slots.held[column] = value
            strays.count("repeat")
        elif time > slots.closed:
            if column in slots.open.setdefault(key, {}):
                strays.count("repeat")
            slots.open[key].setdefault(column, value)
        elif strays.add_behind(reading, self.before, self.newest, slots.pulse):
            self.follow_strays()
