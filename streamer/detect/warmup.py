"""When enough running has been seen."""

from dataclasses import dataclass

import numpy as np

from streamer.detect.scaling import Scaling
from streamer.records import DAY, SECOND, Floats, Ints


@dataclass(frozen=True)
class Warmup:
    rows: int = 30
    duration: int = 0  # nanoseconds of running, needed as well as the rows
    provisional: int = 0  # nanoseconds of running until the model is no longer provisional


@dataclass
class RunningTime:
    """Time covered by rows. A gap far longer than the one before it is an outage, and does not count."""

    elapsed: int = 0
    last: int | None = None
    interval: int = 0

    def at(self, times: Ints) -> Ints:
        """The running time at each of the next rows."""
        intervals = self._intervals(times)
        most = np.maximum(5 * np.concatenate(([self.interval], intervals[:-1])), 60 * SECOND)
        elapsed: Ints = self.elapsed + np.cumsum(np.minimum(intervals, most))
        return elapsed

    def advance(self, times: Ints) -> None:
        self.elapsed, self.interval = int(self.at(times)[-1]), int(self._intervals(times)[-1])
        self.last = int(times[-1])

    def _intervals(self, times: Ints) -> Ints:
        before = np.concatenate(([times[0] if self.last is None else self.last], times[:-1]))
        intervals: Ints = np.clip(times - before, 0, DAY)
        return intervals


def why_unfit(rows: Floats) -> str | None:
    """What makes these rows no picture of a running machine."""
    scaling = Scaling.fit(rows)
    if not len(scaling.columns):
        return "no sensor has moved, counters aside, so the machine looks stopped"
    at_zero = np.count_nonzero(rows == 0, axis=0) > 0.95 * np.isfinite(rows).sum(axis=0)
    if at_zero[np.isfinite(scaling.centre)].mean() < 0.4:
        return None
    # Unused tags read zero too, so look for life in the rest: a signal with a memory, or two that move together.
    # A machine that cools has both, but only in one smooth curve.
    scaled, time = np.nan_to_num(scaling.apply(rows)), np.linspace(-1, 1, len(rows))
    scaled -= np.polynomial.polynomial.polyval(time, np.polynomial.polynomial.polyfit(time, scaled, 3)).T
    windows = np.hstack((scaled[1:], scaled[:-1]))
    with np.errstate(invalid="ignore", divide="ignore"):
        related = np.abs(np.corrcoef(windows.T) - np.eye(windows.shape[1])) > 0.5
    return None if related.any() else "many sensors read zero and the rest only jitter, so the machine looks stopped"
