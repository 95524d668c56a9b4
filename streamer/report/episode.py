"""One alert from start to end, with what its sensors read and should have read."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from streamer.records import Alert, Flags, Floats, Suspect, is_text
from streamer.report.envelope import Envelope

ROWS_BEFORE, _ROWS_AFTER = 160, 80
_MOST_NAMED = 20
_BUCKETS = 500
_LIFT = 1.5  # of the score, which shows that a new fault is worse than those that stand
_KINDS = ("silence", "drift", "sensor", "anomaly")  # the least serious first

Expect: TypeAlias = Callable[[Floats, Collection[str]], Floats]


@dataclass(frozen=True)
class Excerpt:
    """Consecutive rows of an asset."""

    first: int  # how many came before
    times: Floats
    score: Floats
    values: Floats

    @property
    def stop(self) -> int:
        return self.first + len(self.times)

    def between(self, first: int, stop: int) -> "Excerpt":
        part = slice(max(first - self.first, 0), max(stop - self.first, 0))
        return Excerpt(self.first + part.start, self.times[part], self.score[part], self.values[part])

    def copy(self) -> "Excerpt":
        """A slice would keep its whole block in memory."""
        return Excerpt(self.first, self.times.copy(), self.score.copy(), self.values.copy())


@dataclass
class Trace:
    actual: Envelope = field(default_factory=lambda: Envelope(_BUCKETS))
    expected: Envelope = field(default_factory=lambda: Envelope(_BUCKETS))


@dataclass
class Departure:
    """Of a sensor from its expected values, over some rows."""

    rows: int = 0
    furthest: tuple[float, float] = (0, 0)  # actual and expected
    _sums: Floats = field(default_factory=lambda: np.zeros(3))

    @property
    def means(self) -> list[float]:
        """Of actual, expected and the distance between them."""
        return [float(total) / max(self.rows, 1) for total in self._sums]

    def add(self, actual: Floats, expected: Floats) -> None:
        known = np.isfinite(actual - expected)
        if known.any():
            actual, expected = actual[known], expected[known]
            distance = np.abs(actual - expected)
            self.rows += len(distance)
            self._sums += np.array((actual, expected, distance)).sum(axis=1)
            if distance.max() >= abs(self.furthest[0] - self.furthest[1]):
                self.furthest = float(actual[distance.argmax()]), float(expected[distance.argmax()])


@dataclass
class Witness:
    """A sensor that the alert named."""

    suspect: Suspect  # as first named
    named_at: float
    trace: Trace | None = field(default_factory=Trace)
    before: Departure = field(default_factory=Departure)
    during: Departure = field(default_factory=Departure)
    stop: int = 0  # the row that it has reached
    angle: bool = False  # it wraps at north, so its means and differences say nothing

    @property
    def growth(self) -> float:
        """How many times further from the expected it lay during the alert than before."""
        return self.during.means[2] / (self.before.means[2] or 1e-300)


@dataclass
class Episode:
    raised: Alert
    number: int  # among its asset's alerts, from 1
    began: float
    first_row: int
    ended: float | None = None
    stop_row: int | None = None
    witnesses: dict[str, Witness] = field(default_factory=dict)
    peak: float = 0
    weight: float = 0  # grows with both length and height
    warned: bool = False  # whether it was ever more than `info`
    _score: float = 0  # the highest that one of its events is known to have caused
    _reached: int = 0
    _lead: Excerpt | None = None  # the rows before it, for sensors that are named later

    @property
    def rank(self) -> tuple[bool, int, float]:
        """How serious it is."""
        return self.warned, _KINDS.index(self.raised.kind), self.weight

    @property
    def cycle(self) -> bool:
        """Whether it is about how long a phase lasts. Its figures are then times, and every reading may be normal."""
        alert = self.raised
        return any(alert.message.startswith(f"{alert.asset}: {each.name} stays at ") for each in alert.sensors)

    @property
    def complete(self) -> bool:
        return self.stop_row is not None and self._reached >= self.stop_row + _ROWS_AFTER

    def note(self, alert: Alert, moment: float, row: int, others: float) -> None:
        """`others` is the score that other alerts already accounted for."""
        self.warned |= alert.severity != "info"
        if alert.event == "cleared":
            self.ended, self.stop_row = moment, row
        elif alert.kind == "anomaly" and alert.score and alert.score > _LIFT * others:
            self._score = max(alert.score, self._score)
            self.peak = max(self.peak, self._score)
        for suspect in alert.sensors:
            if suspect.name not in self.witnesses and len(self.witnesses) < _MOST_NAMED:
                self.witnesses[suspect.name] = Witness(suspect, self.began if alert.seq == 1 else moment)

    def overlaps(self, other: "Episode") -> bool:
        return all(one.stop_row is None or two.first_row < one.stop_row for one, two in ((self, other), (other, self)))

    def stands(self, rows: Excerpt) -> Flags:
        numbers = np.arange(rows.first, rows.stop)
        return (numbers >= self.first_row) & (numbers < (rows.stop if self.stop_row is None else self.stop_row))

    def follow(self, rows: Excerpt, shared: Flags, names: Sequence[str], expect: Expect) -> None:
        """`rows` are the newest, led by some that it may have seen. In those `shared`, several anomalies stand."""
        stop = rows.stop if self.stop_row is None else self.stop_row
        # A row's score is that of the worst fault, which may be another's.
        own = replace(rows, score=np.where(shared, np.minimum(rows.score, max(self._score, self.peak)), rows.score))
        score = own.between(max(self.first_row, self._reached), stop).score
        if self.raised.kind == "anomaly":
            self.peak = float(np.fmax.reduce(score, initial=self.peak))
            self.weight += float(np.nansum(np.log1p(np.where(score == 0, 1, score))))
        else:
            self.weight += len(score)
        rows = rows.between(self.first_row - ROWS_BEFORE, stop + _ROWS_AFTER)
        if self._lead is None:
            self._lead = rows.between(0, self.first_row).copy()
        elif any(witness.trace and not witness.stop for witness in self.witnesses.values()):
            self._compare(self._lead, stop, names, expect)
        self._compare(rows, stop, names, expect)
        self._reached = rows.stop

    def drop_traces(self) -> None:
        self._lead = None
        for witness in self.witnesses.values():
            witness.trace = None

    def _compare(self, rows: Excerpt, stop: int, names: Sequence[str], expect: Expect) -> None:
        expected = np.full_like(rows.values, np.nan) if self.cycle else expect(rows.values, self.witnesses)
        # An alert outlasts its fault, and those calm rows would dilute a short one.
        faulty = expected if self.raised.kind != "anomaly" else np.where(rows.score[:, None] > 1, expected, np.nan)
        for name, witness in self.witnesses.items():
            if witness.trace and witness.stop < rows.stop and (column := names.index(name)) < expected.shape[1]:
                new = max(witness.stop - rows.first, 0)
                start, end = (max(row - rows.first, new) for row in (self.first_row, stop))
                if is_text(rows.values[:, column]).any():
                    witness.trace = None
                    continue
                witness.trace.actual.add(rows.times[new:], rows.values[new:, column])
                witness.trace.expected.add(rows.times[new:], expected[new:, column])
                witness.before.add(rows.values[new:start, column], expected[new:start, column])
                witness.during.add(rows.values[start:end, column], faulty[start:end, column])
                witness.stop = rows.stop
