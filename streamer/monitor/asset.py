"""One asset: its rows in, its scores and alerts out."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from operator import itemgetter

import numpy as np

from streamer.align import Aligner, Motion, Rows
from streamer.detect.detector import Detector, Finding
from streamer.detect.jobs import Fit
from streamer.detect.latch import Latch
from streamer.detect.learner import Learner
from streamer.detect.unseen import ON_DELAY
from streamer.detect.warmup import Warmup
from streamer.errors import UserError
from streamer.monitor.health import Health, fault_changes
from streamer.monitor.reporter import Reporter
from streamer.monitor.running import RunningGate, drives
from streamer.monitor.trial import Trial
from streamer.records import (
    DAY,
    SECOND,
    Alert,
    Flags,
    Input,
    Kind,
    Notice,
    Readings,
    Result,
    Scores,
    Severity,
)
from streamer.settings import DEFAULT_WARMUP_ROWS, SENSITIVITIES, Settings


@dataclass(frozen=True)
class Silence:
    lead: str  # the asset that carries the alert
    message: str
    lag: int  # of the data's clock behind ours, when it began


@dataclass(frozen=True)
class Shelf:
    until: int  # by our clock
    covers: tuple[int, int]  # by the data's, for rows that arrive after it has expired


@dataclass(frozen=True)
class Lesson:
    """What an asset knew before an operator changed it."""

    action: str
    detector: Detector
    health: Health
    unheard: list[int]


@dataclass
class Asset:
    name: str
    settings: Settings
    reporter: Reporter
    aligner: Aligner
    detector: Detector | None = None  # made at the first readings, which show whether there are times
    gate: RunningGate = field(default_factory=RunningGate)
    health: Health = field(default_factory=Health)
    rows: int = 0
    score: float | None = None
    paused: bool = False
    times: list[int] = field(default_factory=list)  # of the last few rows
    silence: Silence | None = None
    withdrawn: bool = False
    trial: Trial | None = None
    note: str | None = None  # what the trial found
    unheard: list[int] = field(default_factory=list)  # sensors of the model that the live readings lack
    acknowledged: dict[Kind, tuple[str, int]] = field(default_factory=dict)  # the id and seq of each alert then
    shelf: Shelf | None = None
    shelved: bool = False
    before: list[Lesson] = field(default_factory=list)
    failed: bool = False
    fits: int = 0
    fitted_at: int | None = None

    @property
    def lag(self) -> int:
        return self.aligner.lag

    @property
    def stopped(self) -> bool:
        """Only `running` can tell. A guess would excuse the silence of a dead feed."""
        return self.gate.running is False

    def admit(self, block: Input) -> list[Rows]:
        """Readings as runs of rows. This never waits for a fit."""
        self.reporter.alerts.timed = not isinstance(block, Readings) or block.timed
        if self.detector is None:
            self.start(self.warmup())
        return self._gated(self.aligner.push(block))

    def flush(self, *, final: bool = False) -> list[Rows]:
        return self._gated(self.aligner.flush(final=final))

    def advance(self, now: int) -> list[Rows]:
        return self._gated(self.aligner.advance(now))

    def hold(self, now: int) -> list[Rows]:
        """An alarm needs a few more rows to begin or end, which a feed that reports on change may never send."""
        if self.detector is None or not self.detector.latch.turning or self.stopped:
            return []
        return self._gated(self.aligner.repeat(now))

    def _gated(self, made: Iterable[Rows]) -> list[Rows]:
        runs = list(made)
        if rule := self.settings.running:
            sensors, timed = self.aligner.sensors, self.reporter.alerts.timed
            runs = [part for rows in runs for part in self.gate.split(rule, rows, sensors, timed=timed)]
            if not self.settings.judges(rule.sensor) and rule.sensor in sensors:
                unjudged = np.array(sensors) == rule.sensor
                runs = [replace(rows, values=np.where(unjudged, np.nan, rows.values)) for rows in runs]
        return [part for rows in runs for part in self._unshelved(rows, self.shelf)] if self.shelf else runs

    def _unshelved(self, rows: Rows, shelf: Shelf) -> list[Rows]:
        covered = self.shelved | ((shelf.covers[0] <= rows.times) & (rows.times < shelf.covers[1]))
        count = len(covered) if covered.all() else int(covered.argmin())
        if count < len(covered):
            self.shelf = None
        return [part for part in (replace(rows[:count], motion=Motion.STOPPED), rows[count:]) if len(part.times)]

    def warmup(self) -> Warmup:
        warmup = self.settings.warmup
        if warmup is None:
            return Warmup(DEFAULT_WARMUP_ROWS, provisional=DAY if self.reporter.alerts.timed else 0)
        if isinstance(warmup, int):
            return Warmup(warmup)
        if not self.reporter.alerts.timed:
            raise UserError(f"{self.name} has no times, so give its warm-up as a number of rows.")
        return Warmup(duration=int(warmup.total_seconds() * SECOND))

    def start(self, warmup: Warmup) -> Detector:
        self.detector = Detector(Learner(warmup, self.settings.recipe), SENSITIVITIES[self.settings.sensitivity])
        return self.detector

    def skip(self, rows: Rows) -> Scores:
        assert self.detector is not None
        self.detector.gap()
        self.rows, self.score, self.paused = self.rows + len(rows.times), None, True
        count = len(rows.times)
        return Scores(
            self.name, rows.times, np.full(count, np.nan), np.full(count, self.detector.latch.on), rows.values
        )

    def room(self, rows: Rows) -> int:
        assert self.detector is not None
        room = self.detector.learner.room(rows.times)
        return min(room, self.trial.room) if self.trial else room

    def take(self, rows: Rows) -> list[Result]:
        """Process rows, no more than there is room for."""
        assert self.detector is not None
        self.reporter.alerts.late = rows.late
        if self.fitted_at is None and self.fits:  # on a history
            self.fitted_at = int(rows.times[0])
        events = self._compare(self.trial, int(rows.times[0])) if self.trial and self.trial.add(rows) else []
        if rows.after_gap:
            self.detector.gap()
        if rows.values.shape[1] > self.detector.learner.width and not self.settings.running:
            self.detector.learner.drives = drives(self.aligner.sensors[: rows.values.shape[1]])
        stuck, missing = self.health.scan(rows, *self.watched(rows.values.shape[1]))
        severity: Severity = "info" if self.detector.learner.stage == "provisional" else "warning"
        values = rows.values if stuck is None else np.where(stuck, np.nan, rows.values)
        score, alarm, findings = self.detector.push(values, rows.times, coasting=rows.motion is Motion.COASTING)

        if findings or self.reporter.faulty or stuck is not None or missing is not None:
            times, names = self.times + rows.times.tolist(), self.aligner.sensors
            news: list[tuple[int, list[int] | Finding]] = [*fault_changes(stuck, missing)]
            news += [(finding.row, finding) for finding in findings]
            for row, item in sorted(news, key=itemgetter(0)):
                *before, time = times[: len(self.times) + row + 1][-ON_DELAY:]
                if isinstance(item, list):
                    events += self.reporter.sensors(
                        item, rows.values[row], names, rows.absent or {}, time=time, severity=severity
                    )
                else:
                    events += self.reporter.anomaly(
                        item, names, score=float(score[row]), time=time, since=before[0], severity=severity
                    )
        self.times = (self.times + rows.times[-ON_DELAY:].tolist())[-ON_DELAY:]
        self.rows, self.paused = self.rows + len(score), False
        self.score = None if math.isnan(score[-1]) else float(score[-1])
        return [Scores(self.name, rows.times, score, alarm, rows.values), *events]

    def _compare(self, trial: Trial, time: int) -> list[Result]:
        """Hold the first live rows against the history."""
        assert self.detector is not None
        events: list[Result] = []
        live, learner = trial.live(self.aligner.sensors), self.detector.learner
        self.unheard = [self.aligner.sensors.index(name) for name in trial.sensors if name not in live]
        note, self.trial = trial.columns(live), None if trial.over else trial
        if live and len(self.unheard) == len(trial.sensors):
            note = f"{note}. With no sensor in common, it warms up without the history; give them the same names"
            self.start(self.warmup())
            self.trial, self.unheard = None, []
        elif self.reporter.alerts.timed and (texture := trial.texture()):
            note = f"{texture}, so the model is provisional for a day{f'; {note}' if note else ''}"
            learner.doubt(Warmup(DEFAULT_WARMUP_ROWS, provisional=DAY))
            self.detector.latch, self.trial = Latch(), None
            events += self.reporter.alerts.clear("anomaly", time, "the history is not like the live readings")
        if note and note != self.note:
            events.append(Notice(self.name, note))
        self.note = note
        return events

    def watched(self, width: int) -> tuple[Flags, Flags]:
        """The sensors that can be stuck, and those that can be missing."""
        assert self.detector is not None
        modes = self.detector.learner.modes
        if not modes:
            return np.zeros(width, dtype=bool), np.zeros(width, dtype=bool)
        scaling = modes[0].current.scaling
        scaling = scaling if len(scaling.centre) == width else scaling.widened(width)
        judged = np.isfinite(scaling.centre)
        judged[[column for column in self.unheard if column < width]] = False
        return scaling.analogue, judged

    def install(self, fit: Fit | None) -> list[Alert]:
        """Put a due fit into effect."""
        assert self.detector is not None
        self.detector.install(fit)
        self.fits += fit is not None
        if not self.times:
            return []
        self.fitted_at = self.times[-1] if fit else self.fitted_at
        events, time = [], self.times[-1]
        anomaly = self.reporter.alerts.standing.get("anomaly")
        if anomaly and anomaly.severity == "info" and self.detector.learner.stage == "steady":
            self.detector.latch = Latch()  # what the final model still objects to is raised anew, as a warning
            events = self.reporter.alerts.clear("anomaly", time, "the provisional stage has ended")
        if fit and fit.drift:
            events += self.reporter.drift(fit.drift, self.aligner.sensors, time=time)
            self.detector.learner.drifted = self.reporter.distance >= fit.drift.near
        return events
