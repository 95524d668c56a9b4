"""An asset's model of normal: rows in, scores and findings out. No other part of `monitor` knows the detector."""

import math
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from msgspec import Struct

from streamer.align import Motion, Rows
from streamer.detect import transfer
from streamer.detect.detector import NOVELTY, Detector, Event
from streamer.detect.jobs import Fit, Job
from streamer.detect.learner import Learner
from streamer.detect.model import Model
from streamer.detect.sample import from_rows, to_rows
from streamer.detect.scorer import expected
from streamer.detect.tuning import ON_DELAY
from streamer.detect.warmup import Warmup
from streamer.detect.windows import widen
from streamer.detect.words import Words
from streamer.errors import UserError
from streamer.monitor import messages
from streamer.monitor.alerts import Finding, rounded
from streamer.monitor.health import Health
from streamer.monitor.history import HistoryCheck
from streamer.monitor.sample import rows_of, thinned
from streamer.monitor.saved import HealthyRows, SavedRows, SavedSample, SavedUndoRows, Stretch
from streamer.records import DAY, SECOND, Alert, Flags, Floats, Suspect, rfc3339
from streamer.settings import DEFAULT_WARMUP_ROWS, MIN_WARMUP_ROWS, SENSITIVITIES, Settings
from streamer.words import duration, listed

_UNDOS = 3
_PROVISIONAL = Warmup(DEFAULT_WARMUP_ROWS, provisional=DAY)
_SISTER_ROWS, _SISTER_TIME = 30, 40 * 60 * SECOND  # of running, which show how a machine differs from its sister
_MOST_WORDS = 256
_MARKS = 512  # rows of a warm-up whose times are kept

# Each row's score and alarm, and what was found. A string is a notice.
Scored: TypeAlias = tuple[Floats, Flags, Sequence[Finding | str]]


class ModelStatus(NamedTuple):
    state: Literal["warming", "provisional", "scoring"]
    reason: str | None
    score: float | None
    progress: float
    provisional: bool
    fits: int
    fitted_at: int | None
    explained: float | None
    distance: float | None
    note: str | None
    smallest_shifts: dict[str, float]
    set_aside: str | None


class Knowledge(Struct):
    """What `accept` and `relearn` change, and `undo` brings back."""

    detector: Detector
    health: Health
    words: Words
    unheard: list[int]  # sensors of the model that the live readings lack
    marks: list[tuple[int, int]]  # some rows of the warm-up, and their times
    set_aside: str | None = None
    doubted: bool = False  # it is from a history that is not like the live readings, and raises nothing
    successor: Detector | None = None  # which warms up meanwhile
    sister_zero: Floats | None = None  # while it warms up from a sister: the readings under which it is stopped


class UndoEntry(Struct):
    action: str
    knowledge: Knowledge


class SavedCheck(Struct):
    sensors: tuple[str, ...]
    period: int
    noise: Floats
    rows: list[SavedRows]


class SavedModel(Struct, kw_only=True):
    """It holds the detector as it is, so any change to a field there needs a new version. The sample bridges them."""

    version: Literal[2] = 2
    sensors: tuple[str, ...]
    warmup: int | timedelta | None  # as configured
    conditions: tuple[str, ...]
    unjudged: list[str]
    knowledge: Knowledge
    undo: list[UndoEntry]
    check: SavedCheck | None
    note: str | None
    words: list[tuple[float, str]]
    times: list[int]
    score: float | None
    fits: int
    fitted_at: int | None


@dataclass(frozen=True)
class Sister:
    """What another asset has learned."""

    sensors: tuple[str, ...]
    rows: Floats
    zero: Floats


class AssetModel:
    """The caller runs `job` on any thread, and once it is `due` gives no rows or commands until `install`.

    Rows come with the names of their columns, which need not be in the model's order.
    """

    def __init__(self, settings: Settings, warmup: Warmup) -> None:
        self.sensors: tuple[str, ...] = ()
        self.words: dict[float, str] = {}  # by code
        self._settings = settings
        self._known = self._blank(warmup)
        self._undo: list[UndoEntry] = []
        self._check: HistoryCheck | None = None
        self._note: str | None = None  # what the check found
        self._times: list[int] = []  # of the last few rows
        self._score: float | None = None
        self._fits = 0
        self._fitted_at: int | None = None
        self._job: tuple[Job, Callable[[], Any]] | None = None
        self._names: Sequence[str] = ()  # of the last rows' columns
        self._columns: list[int] | None = None  # where those go, unless they are in order
        self._derived: tuple[tuple[object, ...], Flags, Flags, dict[str, float]] | None = None

    # Beginnings

    @classmethod
    def new(cls, settings: Settings, *, timed: bool) -> "AssetModel":
        return cls(settings, _warmup(settings, timed=timed))

    @classmethod
    def for_history(cls, settings: Settings) -> "AssetModel":
        """Give it every row, then call `end_history`."""
        return cls(settings, Warmup(sys.maxsize))

    def end_history(self, asset: str, period: int) -> None:
        """Leaves the first fit due. Raises UserError where the history is unfit to learn from."""
        learner = self._learner
        if (seen := learner.recent.end) < MIN_WARMUP_ROWS:
            raise UserError(f"The history of {asset} has {seen} usable rows; it needs at least {MIN_WARMUP_ROWS}.")
        rows, learner.warmup = to_rows(learner.runs(0), len(self.sensors)), Warmup(seen)
        learner.end_warmup()
        if learner.problem:
            raise UserError(f"The history of {asset} cannot be learned from: {learner.problem}.")
        self._known.detector.gap()
        rows[:, list(self._known.words.codes)] = np.nan  # a word that has not been sent yet is no missing column
        self._check, self._times = HistoryCheck.of(self.sensors, period, rows), []

    @classmethod
    def from_sample(cls, settings: Settings, sample: SavedSample, *, timed: bool) -> "AssetModel":
        """As slow as a fit."""
        model = cls.new(settings, timed=timed)
        model.sensors = sample.sensors
        model._undo = [UndoEntry(step.action, model._refit(step.healthy, timed=timed)) for step in sample.undo]
        model._known = model._refit(sample.healthy, timed=timed)
        model._fits = int(model._learner.model is not None)
        return model

    def _refit(self, healthy: HealthyRows, *, timed: bool) -> Knowledge:
        provisional, width = healthy.stage == "provisional", len(self.sensors)
        known = self._blank(_PROVISIONAL if provisional else _warmup(self._settings, timed=timed))
        known.unheard = [column for column, name in enumerate(self.sensors) if not self._settings.judges(name)]

        def rows(role: str, mode: int | None = None) -> Floats:
            own = [each for each in healthy.stretches if each.role == role and mode in (None, each.mode)]
            return known.words.numbered_all(rows_of(own, width))

        modes = sorted({each.mode for each in healthy.stretches if each.role == "baseline"})
        lessons, routine, learning = [rows("baseline", mode) for mode in modes], rows("recent"), rows("learning")
        if provisional and len(learning):  # these are all its rows so far
            lessons, routine, learning = [learning, *lessons[1:]], routine[:0], learning[:0]
        self._hint(known)
        afresh = [self.sensors.index(name) for name in healthy.relearning]
        sample = transfer.PlainSample(lessons, routine, learning)
        transfer.restore(known.detector, sample, afresh, healthy.elapsed, provisional=provisional)
        return known

    def _blank(self, warmup: Warmup) -> Knowledge:
        known = Knowledge(self._detector(warmup), Health(), Words(), [], [])
        self._hint(known)
        return known

    def _detector(self, warmup: Warmup) -> Detector:
        return Detector(Learner(warmup, self._settings.recipe), SENSITIVITIES[self._settings.sensitivity])

    def _hint(self, known: Knowledge) -> None:
        named = tuple(column for column, name in enumerate(self.sensors) if name in self._settings.conditions)
        for detector in filter(None, (known.detector, known.successor)):
            detector.learner.hints = replace(detector.learner.hints, conditions=named, text=tuple(known.words.codes))

    @property
    def _learner(self) -> Learner:
        return self._known.detector.learner

    @property
    def wants_sister(self) -> bool:
        learner = self._learner
        return self._settings.like is not None and learner.model is None and not (learner.sister or learner.job)

    def as_sister(self) -> Sister | None:
        if (model := self._learner.model) is None or self._known.doubted:
            return None
        sample = transfer.export(self._learner)
        rows = self._known.words.coded(np.vstack((*sample.lessons, sample.routine)))
        return Sister(self.sensors, rows, widen(model.conditions.zero, len(self.sensors)))

    def follow(self, sister: Sister, sensors: Sequence[str], *, timed: bool) -> None:
        """Warm up from a sister's rows. Any sensor that she lacks is learned afterwards."""
        known, learner = self._known, self._learner
        self.sensors, self._names = tuple(dict.fromkeys((*self.sensors, *sensors))), ()
        columns = [sister.sensors.index(name) if name in sister.sensors else -1 for name in self.sensors]
        rows, zero = (widen(each, len(sister.sensors) + 1)[..., columns] for each in (sister.rows, sister.zero))
        if not np.isfinite(rows).any():
            return
        learner.widen(len(columns))
        learner.sister = tuple(from_rows(known.words.numbered_all(rows), 0))
        learner.warmup = Warmup(_SISTER_ROWS, _SISTER_TIME, DAY) if timed else Warmup(4 * _SISTER_ROWS)
        learner.restart()
        known.sister_zero = zero
        self._hint(known)

    def adopt(self, standing: Mapping[str, Alert]) -> list[str]:
        """Take up alerts that this model did not raise, and let go of any that are lost.

        Returns the keys of those that it cannot see through.
        """
        detector, health, model = self._known.detector, self._known.health, self._learner.model
        columns = {name: column for column, name in enumerate(self.sensors[: model.width if model else 0])}
        detector.faults.standing = [fault for fault in detector.faults.standing if fault.key in standing]
        held, lost = {fault.key for fault in detector.faults.standing}, []
        health.faulty = health.faulty if "sensor" in standing else []
        for key, alert in standing.items():
            named = {columns[each.name]: each.value for each in alert.sensors if each.name in columns}
            if key == "sensor" and not health.faulty:
                health.adopt(named, len(self.sensors))
                lost += [key] * (not named)
            elif (alert.kind == "anomaly" or alert.kind == "drift") and key not in held:
                lost += [key] * (not detector.adopt(key, alert.kind, list(named)))
            elif key == NOVELTY and detector.novelty is None:
                lost.append(key)
        return lost

    # Rows

    def take(self, rows: Rows, sensors: Sequence[str], *, timed: bool) -> Scored:
        """Score or learn as many of the first rows as come before the next fit or event."""
        if sensors is not self._names or self._columns is not None or rows.values.shape[1] != len(self.sensors):
            rows = self._arranged(rows, sensors)
        known = self._known
        if known.words.codes:
            rows = replace(rows, values=known.words.spelled(rows.values, self.words))
        if rows.motion is Motion.STOPPED:
            known.detector.gap()
            count, self._score = len(rows.times), None
            return np.full(count, np.nan), np.full(count, known.detector.faults.alarm), ()
        findings: list[Finding | str] = []
        if not (room := known.words.known_for(rows.values)):
            room, findings = 1, [*self._new_words(rows)]
        if self._check:
            room = 1  # as the outcome decides how the next row is scored
            values = np.where(np.isin(np.arange(len(self.sensors)), list(known.words.codes)), np.nan, rows.values[:1])
            if self._check.add(replace(rows[:1], values=values)):
                findings += self._compare(self._check, int(rows.times[0]), timed=timed)
        for detector in filter(None, (self._known.detector, self._known.successor)):
            room = min(room, detector.room(rows.times))
        score, alarm, more = self._push(rows[:room] if room < len(rows.times) else rows, timed=timed)
        return score, alarm, [*findings, *more]

    def _arranged(self, rows: Rows, sensors: Sequence[str]) -> Rows:
        """The rows with the model's own columns, which grow by any sensors that are new."""
        names = tuple(sensors[: rows.values.shape[1]])
        if names != self._names:
            self.sensors = tuple(dict.fromkeys((*self.sensors, *names)))
            index = {name: column for column, name in enumerate(self.sensors)}
            self._columns = None if names == self.sensors else [index[name] for name in names]
            self._hint(self._known)
        self._names = names
        if self._columns is None:
            return rows
        shape = len(rows.times), len(self.sensors)
        values, fresh = np.full(shape, np.nan), None if rows.fresh is None else np.zeros(shape, dtype=bool)
        values[:, self._columns] = rows.values
        if fresh is not None:
            fresh[:, self._columns] = rows.fresh
        absent = rows.absent and {self._columns[column]: why for column, why in rows.absent.items()}
        return replace(rows, values=values, fresh=fresh, absent=absent)

    def _new_words(self, rows: Rows) -> list[Finding]:
        known = self._known
        turned = [sensor for sensor in known.words.learn(rows.values[0]) if sensor < self._learner.recent.width]
        self._hint(known)
        if not turned:
            return []
        self._learner.learn_afresh(turned)
        return [_ended(key, int(rows.times[0]), "it is read anew") for key in known.detector.dismiss(turned)]

    def _push(self, rows: Rows, *, timed: bool) -> Scored:
        known, detector = self._known, self._known.detector
        if self._fitted_at is None and self._fits:  # before any live row
            self._fitted_at = int(rows.times[0])
        if rows.after_gap:
            detector.gap()
        rows = replace(rows, values=known.words.numbered(rows.values))
        analogue, judged, _ = self._derive()
        before = known.health.copy() if len(rows.times) > 1 else None
        model = detector.learner.model
        stopped = (
            model.conditions.stopped(widen(rows.values, model.width)) if model else np.zeros(len(rows.times), bool)
        )
        stuck, changes = known.health.scan(rows, analogue, judged, stopped)
        values = rows.values if stuck is None else np.where(stuck, np.nan, rows.values)
        if known.sister_zero is not None and detector.learner.model is None:
            values = np.where(
                ((np.abs(values) < widen(known.sister_zero, len(self.sensors))).sum(axis=1) >= 2)[:, None],
                np.nan,
                values,
            )
        warming, may_raise = detector.learner.model is None, rows.motion is not Motion.COASTING and not known.doubted
        score, alarm, events = detector.push(values, rows.times, may_raise=may_raise)
        if before and len(score) < len(rows.times):  # an event has cut the block short
            rows, known.health = rows[: len(score)], before
            changes = known.health.scan(rows, analogue, judged, stopped[: len(score)])[1]
        if warming:
            self._mark(rows)
        if known.successor:
            known.successor.push(values[: len(score)], rows.times)

        findings = [self._sensor_fault(faulty, rows[row:]) for row, faulty in changes]
        self._times = (self._times + rows.times[-ON_DELAY:].tolist())[-ON_DELAY:]
        self._score = None if math.isnan(score[-1]) else float(score[-1])
        return score, alarm, findings + [self._finding(event, timed=timed) for event in events]

    def _mark(self, rows: Rows) -> None:
        known, end = self._known, self._learner.recent.end
        numbers = np.arange(end - len(rows.times), end)
        stride = 8 << max((end // (8 * _MARKS)).bit_length(), 0)
        new = [(n, t) for n, t in zip(numbers.tolist(), rows.times.tolist(), strict=True) if n >= 0 and not n % stride]
        known.marks = [mark for mark in known.marks if mark[0] < numbers[0] and not mark[0] % stride] + new

    def _derive(self) -> tuple[Flags, Flags, dict[str, float]]:
        """The sensors that can be stuck, those that can be missing, and the smallest shift in each."""
        known, model, width = self._known, self._learner.model, len(self.sensors)
        source = id(model), width, known.detector.caution, tuple(known.unheard), tuple(self._learner.afresh)
        if self._derived is None or self._derived[0][1:] != source[1:] or self._derived[0][0] is not model:
            analogue, judged, shifts = np.zeros(width, dtype=bool), np.zeros(width, dtype=bool), {}
            if model:
                analogue[: model.width], judged[: model.width] = (
                    model.scaling.analogue,
                    np.isfinite(model.scaling.centre),
                )
                judged[[*known.unheard, *known.words.codes, *known.words.numeric]] = False
                smallest = (known.detector.caution * model.smallest_shift).tolist()
                scored = set(np.flatnonzero(judged).tolist()).difference(self._learner.afresh)
                shifts = {self.sensors[column]: float(f"{smallest[column]:.2g}") for column in sorted(scored)}
            self._derived = (model, *source[1:]), analogue, judged, shifts
        return self._derived[1:]

    def _compare(self, check: HistoryCheck, time: int, *, timed: bool) -> list[Finding | str]:
        """Hold the first live rows against the history."""
        known, live = self._known, check.live(self.sensors)
        findings: list[Finding | str] = []
        known.unheard = [self.sensors.index(name) for name in check.sensors if name not in live]
        note, self._check = check.columns(live), None if check.over else check
        if live and len(known.unheard) == len(check.sensors):
            note = f"{note}. With no sensor in common, it warms up without the history; give them the same names"
            known.detector, known.unheard, self._check = self._detector(_warmup(self._settings, timed=timed)), [], None
        elif timed and (texture := check.texture()):
            note = f"{texture}, so it raises nothing until it has learned from them{f'; {note}' if note else ''}"
            findings += [_ended(key, time, "the history is not like the live readings") for key in self._dismiss()]
            known.doubted, known.successor, self._check = True, self._detector(_PROVISIONAL), None
        self._hint(known)
        if note and note != self._note:
            findings.append(note)
        self._note = note
        return findings

    # Findings

    def _finding(self, event: Event, *, timed: bool) -> Finding:
        time, kind = self._times[-1], event.kind
        if event.over:
            rest = ", apart from the faulty sensors" if self._known.health.faulty else ""
            ends = {"anomaly": f"back to normal{rest}", "drift": "back near its baseline"}
            return replace(_ended(event.key, time, ends.get(kind, "the new conditions are learned")), score=self._score)
        sensors, words = [], {}
        for sensor, value, usual, share, _ in event.sensors:
            name, text = self.sensors[sensor], sensor in self._known.words.codes
            reading = None if text else rounded(value) if kind == "drift" else value
            sensors.append(
                Suspect(name, reading, None if text else usual and rounded(usual), share and round(share, 3))
            )
            if text or usual is None:
                words[name] = self._word(sensor, value), self._word(sensor, usual or 0)
        if kind == "novelty":
            stopped = self._known.detector.stopped
            message = messages.novelty({name: pair[0] for name, pair in words.items()}, stopped=stopped)
        elif event.sensors and (first := event.sensors[0]).phase is not None:
            row = self._learner.hints.interval / SECOND if timed else 1
            now, usual = (float(f"{row * (rows or 0):.3g}") for rows in (first.value, first.expected))
            sensors = [Suspect(sensors[0].name, now, usual, 1.0)]
            message = messages.cycle(sensors[0], self._word(first.sensor, first.phase), timed=timed)
        else:
            message = messages.fault(kind, sensors, words)
        severity: Literal["info", "warning"] = "info" if kind == "novelty" else "warning"
        return Finding(kind, time, message, sensors, self._score, severity, since=self._times[0], about=event.key)

    def _word(self, sensor: int, value: float) -> str:
        if codes := self._known.words.codes.get(sensor):
            value = codes[min(max(round(value), 0), len(codes) - 1)]
            return self.words.get(value, "another word") if abs(value) > 1e15 else f"{value:g}"
        return f"{value:.4g}"

    def learn_words(self, words: Mapping[float, str]) -> None:
        for code, word in words.items():
            if code not in self.words:
                if len(self.words) >= _MOST_WORDS:
                    used = {code for codes in self._known.words.codes.values() for code in codes}
                    self.words = {code: word for code, word in self.words.items() if code in used}
                self.words[code] = word

    def _sensor_fault(self, faulty: list[int], rows: Rows) -> Finding:
        time, values = int(rows.times[0]), rows.values[0]
        if not faulty:
            return Finding("sensor", time, "every sensor is reporting again", over=True)
        found = sorted((self.sensors[max(i, ~i)], None if i < 0 else float(values[i])) for i in faulty)
        why = {self.sensors[column]: reason for column, reason in (rows.absent or {}).items()}
        words = (
            f"{name} {why.get(name, 'has no good readings')}" if at is None else f"{name} is stuck at {at:g}"
            for name, at in found
        )
        return Finding("sensor", time, "; ".join(words), [Suspect(name, value, None, None) for name, value in found])

    # Fits

    @property
    def _fitting(self) -> Learner:
        successor = self._known.successor
        return successor.learner if successor and successor.learner.job else self._learner

    @property
    def job(self) -> Callable[[], Any] | None:
        """The fit that is wanted, as a pure function. It stays the same object until it is installed or outdated."""
        if (job := self._fitting.job) is None:
            self._job = None
        elif self._job is None or self._job[0] is not job:
            self._job = job, job.run
        return self._job[1] if self._job else None

    @property
    def due(self) -> bool:
        return self._fitting.blocked

    def install(self, fit: Fit | None, *, timed: bool) -> list[Finding]:
        """Put what the due job returned into effect. None, for one that failed, keeps the last good model."""
        known, ended = self._known, []
        if known.successor and known.successor.learner is self._fitting:
            known.successor.install(fit)
            if fit:
                ended = self._dismiss()
                known.detector, known.successor, known.doubted, known.unheard = known.successor, None, False, []
        else:
            ended = known.detector.install(fit)
        if fit and fit.burst and known.marks:
            first, last = np.interp(fit.burst, *np.array(known.marks, dtype=np.float64).T).astype(np.int64).tolist()
            ends = (rfc3339(time // SECOND * SECOND) if timed else f"row {time}" for time in (first, last))
            known.set_aside = "{} to {}, which the rest of the warm-up could not explain".format(*ends)
        known.marks = [] if fit else known.marks
        self._fits += fit is not None
        if not self._times:
            return []
        self._fitted_at = self._times[-1] if fit else self._fitted_at
        return [_ended(key, self._times[-1], "no longer tested") for key in ended]

    # An operator's commands. Each gives the keys of the alerts that it ends, or raises UserError and changes nothing

    def accept(self) -> list[str]:
        if not self._learner.scoring or self._known.doubted:
            raise UserError("It is still learning what is normal, so there is nothing to accept yet.")
        self._remember("accept")
        self._known.health.accept()
        self._score = None
        return self._known.detector.accept()

    def relearn(self, asset: str, sensor: str | None, *, timed: bool) -> tuple[list[str], str | None]:
        """Also gives what the user should know of the new warm-up."""
        learner = self._learner
        if sensor is not None:
            if sensor not in self.sensors[: learner.recent.width]:
                raise UserError(f"{asset} has no sensor {sensor!r}. It has {listed(self.sensors)}.")
            if not learner.scoring:
                raise UserError("It is still learning what is normal. Relearn the whole asset instead.")
            self._remember("relearn")
            learner.learn_afresh([self.sensors.index(sensor)])
            return self._known.detector.dismiss([self.sensors.index(sensor)]), None
        self._remember("relearn")
        keys, warmup, notice = self.release(), _warmup(self._settings, timed=timed), None
        taught = max(learner.time.elapsed, learner.warmup.provisional)
        if self._settings.warmup is None and learner.length > DEFAULT_WARMUP_ROWS and not timed:
            warmup, notice = Warmup(learner.length), f"it warms up for {learner.length:,} rows, as many as it first had"
        elif timed and taught > 1.5 * max(warmup.provisional, warmup.duration, warmup.rows * learner.hints.interval):
            warmup = replace(warmup, provisional=taught)
            notice = f"it first learned from {duration(taught)} of running, so it stays provisional for as long"
        self._known, self._check, self._note = self._blank(warmup), None, notice
        return keys, notice

    @property
    def undoable(self) -> str | None:
        """The action that `undo` would take back."""
        return self._undo[-1].action if self._undo else None

    def undo(self) -> list[str]:
        keys, self._known = self.release(), self._undo.pop().knowledge
        self._hint(self._known)
        self._known.detector.gap()
        self.release()
        return keys

    def release(self) -> list[str]:
        """Its alerts are being ended, so whatever is still wrong is to be found anew."""
        self._score, self._known.health.faulty = None, []
        return [*self._dismiss(), "sensor"]

    def _dismiss(self) -> list[str]:
        return self._known.detector.dismiss()

    def _remember(self, action: str) -> None:
        learner = self._learner
        frozen = learner.model, learner.job, learner.routine, learner.fresh, learner.sister, *learner.lessons.values()
        known = deepcopy(self._known, {id(each): each for each in frozen})  # they are large, so they are shared
        self._undo = [*self._undo[1 - _UNDOS :], UndoEntry(action, known)]

    # Questions

    @property
    def turning(self) -> bool:
        """Whether more rows like the last could begin or end an alarm."""
        return self._known.detector.turning

    @property
    def fitted(self) -> Model | None:
        return self._learner.model

    def status(self) -> ModelStatus:
        known, learner = self._known, self._learner
        state: Literal["warming", "provisional", "scoring"]
        provisional = learner.provisional or known.doubted
        if not learner.scoring:
            unread = (
                "no sensor has a good reading" if len(known.health.last) and np.isnan(known.health.last).all() else None
            )
            accepting = "it is learning the accepted behaviour" if learner.accepting else None
            state, reason = "warming", learner.problem or unread or accepting
        else:
            state = "provisional" if provisional else "scoring"
            reason = "no sensor has a good reading" if self._score is None and known.health.faulty else None
            if self._score is not None and (
                afresh := [self.sensors[i] for i in learner.afresh if i not in known.words.numeric]
            ):
                reason = f"it is still learning {listed(afresh)}"
        return ModelStatus(
            state=state,
            reason=reason,
            score=None if self._score is None else rounded(self._score),
            progress=learner.progress,
            provisional=provisional,
            fits=self._fits,
            fitted_at=self._fitted_at if learner.model else None,
            explained=learner.model.explained if learner.model else None,
            distance=rounded(known.detector.distance) if learner.model else None,
            note=self._note,
            smallest_shifts=self._derive()[2],
            set_aside=known.set_aside,
        )

    def expected(self, rows: Floats, sensors: Collection[str]) -> Floats:
        """Consecutive rows, in the model's columns, with these sensors as the others imply them."""
        model, words = self._learner.model, self._known.words
        assert model is not None
        named, rows = np.isin(self.sensors[: model.width], list(sensors)), widen(rows, len(self.sensors))
        found = words.coded(expected(model, words.numbered(rows)[:, : model.width], named))
        return np.where(named, found, rows[:, : model.width])

    def peek(self, row: Floats) -> float:
        """The score that this next row would have by itself, changing nothing. NaN for none."""
        return self._known.detector.peek(row)

    # Saved state

    def saved(self) -> SavedModel:
        check, saved_check = self._check, None
        if check:
            saved_check = SavedCheck(check.sensors, check.period, check.noise, [*map(SavedRows.of, check.rows)])
        return SavedModel(
            sensors=self.sensors,
            warmup=self._settings.warmup,
            conditions=self._settings.conditions,
            unjudged=[name for name in self.sensors if not self._settings.judges(name)],
            knowledge=self._known,
            undo=self._undo,
            check=saved_check,
            note=self._note,
            words=list(self.words.items()),
            times=self._times,
            score=self._score,
            fits=self._fits,
            fitted_at=self._fitted_at,
        )

    def sample(self) -> SavedSample:
        undo = [SavedUndoRows(action=entry.action, healthy=self._healthy(entry.knowledge)) for entry in self._undo]
        return SavedSample(sensors=self.sensors, healthy=self._healthy(self._known), undo=undo)

    def _healthy(self, known: Knowledge) -> HealthyRows:
        learner = (known.successor or known.detector).learner
        sample = transfer.export(learner)
        parts: list[tuple[Floats, Literal["baseline", "recent", "learning"], int]] = [
            *((rows, "baseline", mode) for mode, rows in enumerate(sample.lessons)),
            (sample.routine, "recent", 0),
            (sample.learning, "learning", len(sample.lessons)),
        ]
        return HealthyRows(
            stage="provisional" if learner.provisional else "steady" if sample.lessons else "warming",
            elapsed=learner.time.elapsed,
            relearning=[self.sensors[column] for column in learner.afresh],
            stretches=[Stretch.of(known.words.coded(thinned(rows)), *role) for rows, *role in parts if len(rows)],  # type: ignore[arg-type]
        )

    @classmethod
    def restore(cls, settings: Settings, saved: SavedModel, *, timed: bool) -> "tuple[AssetModel | None, str | None]":
        """The model under settings that may have changed, or None if its method has; and what to tell the user."""
        known, learner = saved.knowledge, saved.knowledge.detector.learner
        if learner.recipe != settings.recipe:
            return None, None
        model = cls(settings, learner.warmup)
        model.sensors, model._known, model._undo, model._note = saved.sensors, known, saved.undo, saved.note
        model.words, model._times, model._score = dict(saved.words), saved.times, saved.score
        model._fits, model._fitted_at = saved.fits, saved.fitted_at
        if check := saved.check:
            model._check = HistoryCheck(check.sensors, check.period, check.noise, [each.rows() for each in check.rows])

        unjudged = {column for column, name in enumerate(saved.sensors) if not settings.judges(name)}
        known.unheard = sorted(unjudged.union(i for i in known.unheard if saved.sensors[i] not in saved.unjudged))
        for each in (known, *(step.knowledge for step in saved.undo)):
            each.detector.threshold = SENSITIVITIES[settings.sensitivity]
        model._hint(known)
        if settings.conditions != saved.conditions and learner.model:
            learner.request(0)
        if settings.warmup == saved.warmup:
            return model, None
        if learner.model is None and learner.job is None:
            learner.warmup = _warmup(settings, timed=timed)
            return model, None
        return model, "its model is kept. The new warmup applies after `streamer relearn`"


def _warmup(settings: Settings, *, timed: bool) -> Warmup:
    if settings.warmup is None:
        return _PROVISIONAL if timed else Warmup(DEFAULT_WARMUP_ROWS)
    if isinstance(settings.warmup, int):
        return Warmup(settings.warmup)
    return Warmup(duration=int(settings.warmup.total_seconds() * SECOND))


def _ended(key: str, time: int, message: str) -> Finding:
    kind: Any = key.partition("-")[0]
    return Finding(kind, time, message, over=True, about=key)
