"""Whether the live readings are like the history that armed an asset."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from streamer.records import Floats
from streamer.words import duration, listed

_CHECKS = (3, 10, 40)  # live rows; the first comes before any alert can


@dataclass
class HistoryCheck:
    sensors: tuple[str, ...]  # of the history
    period: int  # 0 for a history without times
    noise: Floats  # NaN for a sensor that mostly rests
    times: list[int] = field(default_factory=list)  # of the live rows
    rows: list[Floats] = field(default_factory=list)

    @classmethod
    def of(cls, sensors: tuple[str, ...], period: int, history: Floats) -> "HistoryCheck":
        noise, read = _noise(history), np.asarray(np.isfinite(history).any(axis=0))
        return cls(tuple(compress(sensors, read)), period, np.where(noise > 0, noise, np.nan))

    def add(self, time: int, row: Floats) -> bool:
        """Whether a check is due."""
        self.times.append(time)
        self.rows.append(row)
        return len(self.rows) in _CHECKS

    @property
    def over(self) -> bool:
        return len(self.rows) >= _CHECKS[-1]

    def live(self, sensors: Sequence[str]) -> list[str]:
        read = {column for row in self.rows for column in np.flatnonzero(np.isfinite(row))}
        return [sensors[int(column)] for column in sorted(read)]

    def columns(self, live: Sequence[str]) -> str | None:
        """How the history's columns differ from the live tags."""
        parts = []
        if only := [name for name in self.sensors if name not in live]:
            parts.append(f"only the history has {listed(only)}")
        if only := [name for name in live if name not in self.sensors]:
            parts.append(f"only the live readings have {listed(only)}")
        return " and ".join(parts) or None

    def texture(self) -> str | None:
        """How the history's period or noise differs from that of the live rows."""
        intervals = np.diff(self.times)
        low, high = np.quantile(intervals, [0.25, 0.75])
        if self.period and (low > 2 * self.period or high < self.period / 2):
            every = duration(int(np.median(intervals)))
            return f"the history has a row every {duration(self.period)} and the live readings every {every}"
        ratios = _noise(np.vstack([row[: len(self.noise)] for row in self.rows])) / self.noise
        ratios = ratios[ratios > 0]
        if not len(ratios):
            return None
        ratio = float(np.median(ratios))
        # A few rows tell only a gross difference, as sensors move together.
        bound = 2 * np.exp(1.5 / np.sqrt((len(intervals) - 1) * min(len(ratios), 4)))
        if ratio > bound or (self.over and ratio < 1 / (2 * bound)):
            return f"the live readings are {ratio:.2g} times as noisy as the history"
        return None


def _noise(rows: Floats) -> Floats:
    """By second differences, so that a change of load is no noise."""
    changes = (column[np.isfinite(column)] for column in np.abs(np.diff(rows, 2, axis=0)).T)
    return np.array([np.median(each) if len(each) else np.nan for each in changes])
