"""Rows in the making. Each waits a bounded time for its readings, and holds the last value of those that never come."""

import math
from dataclasses import dataclass, field

import numpy as np

from streamer.align.arrivals import ArrivalStats
from streamer.align.layout import Layout
from streamer.align.rows import Rows

NEVER = -(1 << 63)


@dataclass
class Slots:
    pulse: ArrivalStats = field(default_factory=ArrivalStats)
    layout: Layout = field(default_factory=Layout)
    hold: int = 0  # the longest gap across which a grid holds its values
    held: list[float] = field(default_factory=list)
    open: dict[int, dict[int, float]] = field(default_factory=dict)  # by time, then column
    closed: int = NEVER  # the time of the last row
    follows: bool = False  # whether a grid may be filled in from the last row
    sparse: bool = False  # whether that row held some of its values
    # Rows since the last `take`.
    runs: list[Rows] = field(default_factory=list)
    late: bool = False
    times: list[int] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    fresh: list[int] = field(default_factory=list)  # indexes into `values`

    def widen(self) -> None:
        self.end_run()
        self.held.append(math.nan)

    def close(self, until: float = math.inf) -> None:
        """Make rows of the slots up to a time."""
        period = self.layout.period
        for time in sorted(self.open):
            if time > until:
                break
            if period and self.follows and time - self.closed <= self.hold:
                for between in range(self.closed + period, time, period):
                    self.emit(between, {})
            self.emit(time, self.open.pop(time))

    def emit(self, time: int, readings: dict[int, float]) -> None:
        if (time + self.layout.period < self.pulse.late_before()) != self.late:
            self.end_run()
            self.late = not self.late
        held, fresh, start = self.held, self.fresh, len(self.values)
        for column, value in readings.items():
            held[column] = value
            fresh.append(start + column)
        self.values += held
        self.times.append(time)
        self.closed, self.follows, self.sparse = time, True, len(readings) < len(held)

    def end_run(self) -> None:
        if self.times:
            shape = len(self.times), len(self.held)
            fresh = np.zeros(len(self.values), dtype=bool)
            fresh[self.fresh] = True
            values = np.array(self.values, dtype=np.float64).reshape(shape)
            self.runs.append(Rows(np.array(self.times, dtype=np.int64), values, fresh.reshape(shape), self.late))
            self.times, self.values, self.fresh = [], [], []

    def take(self) -> list[Rows]:
        self.end_run()
        runs, self.runs = self.runs, []
        return runs
