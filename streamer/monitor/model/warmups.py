"""How long an asset warms up, and which stretch of that was not learned."""

from dataclasses import dataclass, field, replace

import numpy as np

from streamer.detect.learner import Learner
from streamer.detect.warmup import Warmup
from streamer.records import DAY, SECOND, Ints, rfc3339
from streamer.settings import DEFAULT_WARMUP_ROWS, Settings
from streamer.words import duration

PROVISIONAL = Warmup(DEFAULT_WARMUP_ROWS, provisional=DAY)
_STRIDE, _MARKS = 8, 512  # the times of every so many rows are kept, and of so many at most


def configured(settings: Settings, *, timed: bool) -> Warmup:
    if settings.warmup is None:
        return PROVISIONAL if timed else Warmup(DEFAULT_WARMUP_ROWS)
    if isinstance(settings.warmup, int):
        return Warmup(settings.warmup)
    return Warmup(duration=int(settings.warmup.total_seconds() * SECOND))


def again(learner: Learner, settings: Settings, *, timed: bool) -> tuple[Warmup, str | None]:
    """The warm-up for a `relearn`, which makes up for a long history; and what the user should know of it."""
    warmup = configured(settings, timed=timed)
    if not timed:
        rows = max(learner.length, learner.warmup.rows)
        if settings.warmup is None and rows > warmup.rows:
            return Warmup(rows), f"it warms up for {rows:,} rows, as many as it first had"
        return warmup, None
    taught = max(learner.time.elapsed if learner.model else 0, learner.warmup.provisional)
    if taught > 1.5 * max(warmup.provisional, warmup.duration, warmup.rows * learner.hints.interval):
        notice = f"it first learned from {duration(taught)} of running, so it stays provisional for as long"
        return replace(warmup, provisional=taught), notice
    return warmup, None


@dataclass
class WarmupTimes:
    """The detector counts rows, and the user is told of times."""

    marks: list[tuple[int, int]] = field(default_factory=list)  # some rows' numbers and times

    def add(self, end: int, times: Ints) -> None:
        """Of the rows before number `end`. A warm-up that has begun again loses its old marks."""
        first, stride = end - len(times), _STRIDE << (end // (_STRIDE * _MARKS)).bit_length()
        new = [(row, times.item(row - first)) for row in range(max(first, 0), end) if not row % stride]
        if new or first <= 0:
            self.marks = [mark for mark in self.marks if mark[0] < first and not mark[0] % stride] + new

    def describe(self, rows: tuple[int, int], *, timed: bool) -> str | None:
        if not self.marks:
            return None
        times = np.interp(rows, *np.array(self.marks, dtype=np.float64).T).astype(np.int64).tolist()
        first, last = (rfc3339(time // SECOND * SECOND) if timed else f"row {time}" for time in times)
        return f"{first} to {last}, which the rest of the warm-up could not explain"
