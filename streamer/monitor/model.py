"""An asset's model of normal: rows in, scores and findings out. No other part of `monitor` knows the detector."""

import math
import re
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from itertools import compress
from operator import itemgetter
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from msgspec import Struct, structs

from streamer.align import Motion, Rows, joined
from streamer.detect import detector as detecting
from streamer.detect.detector import Detector
from streamer.detect.drift import Drift
from streamer.detect.explain import Blame
from streamer.detect.glance import Glance
from streamer.detect.jobs import AnyModel, Fit, Job, Mode
from streamer.detect.latch import Latch
from streamer.detect.learner import Learner
from streamer.detect.sample import Sample
from streamer.detect.unseen import ON_DELAY
from streamer.detect.warmup import Warmup
from streamer.detect.windows import TAIL, widen
from streamer.errors import UserError
from streamer.monitor.alerts import Finding, rounded
from streamer.monitor.health import FEWEST, Health, fault_changes
from streamer.monitor.history import HistoryCheck
from streamer.monitor.sample import rows_of, thinned
from streamer.monitor.saved import (
    HealthyRows,
    SavedRows,
    SavedSample,
    SavedUndoRows,
    Stretch,
)
from streamer.records import DAY, SECOND, Alert, Flags, Floats, Kind, Severity, Suspect
from streamer.settings import DEFAULT_WARMUP_ROWS, MIN_WARMUP_ROWS, SENSITIVITIES, Settings
from streamer.words import listed

KINDS: tuple[Kind, ...] = ("anomaly", "drift", "sensor")  # of its findings, and their keys
_UNDOS = 3
_DRIFT_FADES = 0.85  # at each measurement, so that one quiet batch does not clear the alert
_UNHEALTHY = 1.5  # a row that its own fit scores above this stays out of the sample
_SAMPLE_ROWS = 4096
_WIDEST_GLANCE = 256  # sensors, past which setting one up costs more than it saves
_LATELY = 8  # rows
_PROVISIONAL = Warmup(DEFAULT_WARMUP_ROWS, provisional=DAY)
_DRIVE = re.compile("speed|rpm|current|amps|power|torque|flow|running", re.IGNORECASE)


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


class Knowledge(Struct):
    """What `accept` and `relearn` change, and `undo` brings back."""

    detector: Detector
    health: Health
    unheard: list[int]  # sensors of the model that the live readings lack


class SavedUndo(Struct):
    action: str
    knowledge: Knowledge


class SavedCheck(Struct):
    sensors: tuple[str, ...]
    period: int
    noise: Floats
    rows: list[SavedRows]


class SavedModel(Struct, kw_only=True):
    """It holds the detector as it is, so any change to a field there needs a new version. The sample bridges them."""

    version: Literal[1] = 1
    sensors: tuple[str, ...]
    warmup: int | timedelta | None  # as configured
    unjudged: list[str]  # as configured
    knowledge: Knowledge
    undo: list[SavedUndo]
    check: SavedCheck | None
    note: str | None
    faulty: list[int]
    distance: float
    times: list[int]
    score: float | None
    fits: int
    fitted_at: int | None
    glanced: list[SavedRows]


@dataclass(frozen=True, slots=True)
class UndoEntry:
    action: str
    knowledge: Knowledge
    stretches: list[Stretch]


@dataclass(slots=True)
class Shortcut:
    """Scores ordinary rows one by one. They go through the detector later, as one block."""

    glance: Glance
    room: int  # rows that may yet pass before anything else could come of them
    scores: list[float]  # the last few
    most: int  # the room, were no sensor about to be found stuck
    can_stick: Flags

    def widen_room(self, passed: list[Floats]) -> bool:
        """For a caller that keeps the rows itself. A sensor that has just moved is far from stuck."""
        if len(passed) > _LATELY and not (self.can_stick & (passed[-1] == passed[-1 - _LATELY])).any():
            self.room = min(len(passed) + FEWEST - _LATELY - 1, self.most)
        return len(passed) <= self.room

    def take(self, rows: Rows) -> list[float]:
        """Scores for as many of the first rows as are ordinary."""
        glance, scores, sustained = self.glance, self.scores, []
        if (
            rows.motion is Motion.RUNNING
            and rows.values.shape[1] == glance.width
            and not (rows.after_gap or rows.absent)
        ):
            for index in range(min(len(rows.values), self.room)):
                if (score := glance.score(rows.values[index])) is None:
                    break
                glance.step()
                scores.append(score)
                sustained.append(min(scores[-ON_DELAY:]))
        self.room -= len(sustained)
        return sustained


class AssetModel:
    """The caller runs `job` on any thread, and once it is `due` gives no rows or commands until `install`.

    Rows come with the names of their columns, which need not be in the model's order.
    """

    def __init__(self, settings: Settings, warmup: Warmup) -> None:
        self.sensors: tuple[str, ...] = ()
        self._settings = settings
        self._known = Knowledge(self._detector(warmup), Health(), [])
        self._stretches: list[Stretch] = []  # replaced, never changed
        self._undo: list[UndoEntry] = []
        self._check: HistoryCheck | None = None
        self._note: str | None = None  # what the check found
        self._faulty: list[int] = []  # the sensors in the sensor alert, as `fault_changes` gives them
        self._distance = 0.0  # from the baseline
        self._times: list[int] = []  # of the last few rows
        self._score: float | None = None
        self._fits = 0
        self._fitted_at: int | None = None
        self._glanced: list[Rows] = []  # scored, but not yet put through the detector
        self._shortcut: Shortcut | None = None
        self._job: tuple[Job, Callable[[], Any]] | None = None
        self._names: Sequence[str] = ()  # of the last rows' columns
        self._columns: list[int] | None = None  # where those go, unless they are in order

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
        learner = self._known.detector.learner
        seen = learner.sample.seen if learner.sample else 0
        if learner.sample is None or seen < MIN_WARMUP_ROWS:
            raise UserError(f"The history of {asset} has {seen} usable rows; it needs at least {MIN_WARMUP_ROWS}.")
        rows, learner.warmup = learner.sample.rows(), Warmup(seen)
        learner.commission()
        if learner.problem:
            raise UserError(f"The history of {asset} cannot be learned from: {learner.problem}.")
        self._known.detector.gap()
        self._check, self._times = HistoryCheck.of(self.sensors, period, rows), []

    @classmethod
    def from_sample(cls, settings: Settings, sample: SavedSample, *, timed: bool) -> "AssetModel":
        """As slow as a fit."""
        model = cls.new(settings, timed=timed)
        model.sensors = sample.sensors
        model._undo = [UndoEntry(step.action, *model._refit(step.healthy, timed=timed)) for step in sample.undo]
        model._known, model._stretches = model._refit(sample.healthy, timed=timed)
        model._fits = len(model._known.detector.learner.modes)
        return model

    def _refit(self, healthy: HealthyRows, *, timed: bool) -> tuple[Knowledge, list[Stretch]]:
        width, recipe = len(self.sensors), self._settings.recipe
        detector = self._detector(_warmup(self._settings, timed=timed))
        learner, detector.tail = detector.learner, widen(detector.tail, width)
        learner.width, learner.drives = width, self._drives()
        learning = [each for each in healthy.stretches if each.role == "learning"]
        stretches = [each for each in healthy.stretches if each.role != "learning"]
        if not stretches and healthy.stage == "provisional":
            stretches = [structs.replace(each, role="baseline") for each in learning]
        numbers = sorted({each.mode for each in stretches})
        stretches = [structs.replace(each, mode=numbers.index(each.mode)) for each in stretches]

        modes: list[Mode] = []
        for number in range(len(numbers)):
            own = [each for each in stretches if each.mode == number]
            baseline = [each for each in own if each.role == "baseline"] or own
            job = partial(Job, "accept" if modes else "confirm", modes=modes, recipe=recipe)
            first = job([rows_of(baseline, width)]).run().modes[-1].baseline
            current = first if len(own) == len(baseline) else job([rows_of(own, width)]).run().modes[-1].current
            modes = [*modes, Mode(first, current)]
        if modes:
            learner.sample = _collected([each for each in stretches if not each.mode], width)
            learner.job = Job("first", [], [])
            learner.warmup = _PROVISIONAL if healthy.stage == "provisional" else replace(learner.warmup, provisional=0)
            detector.install(Fit(modes))
        if learner.stage != "steady":
            learner.time.elapsed = healthy.elapsed
            learner.sample = _collected(learning, width) if learning else learner.sample
        else:
            for name in healthy.relearning:
                learner.learn_afresh(self.sensors.index(name))
            if learning:
                detector.accept()
                learner.sample = _collected(learning, width)
                if learner.progress == 1:
                    learner.commission()
        unjudged = [column for column, name in enumerate(self.sensors) if not self._settings.judges(name)]
        return Knowledge(detector, Health(), unjudged), stretches

    def _detector(self, warmup: Warmup) -> Detector:
        return Detector(Learner(warmup, self._settings.recipe), SENSITIVITIES[self._settings.sensitivity])

    def _drives(self) -> list[int]:
        """The sensors that, by their names, read zero at a standstill, which is no warm-up."""
        return [] if self._settings.running else [i for i, name in enumerate(self.sensors) if _DRIVE.search(name)]

    def adopt(self, standing: Mapping[str, Alert]) -> list[str]:
        """Take up alerts that this model did not raise, and let go of any that are lost.

        Returns the keys of those that it cannot see through, as it has yet to learn what is normal.
        """
        detector, health = self._known.detector, self._known.health
        named = {
            key: {self.sensors.index(each.name): each.value for each in alert.sensors if each.name in self.sensors}
            for key, alert in standing.items()
        }
        if not detector.learner.modes:
            self._faulty = self._faulty if "sensor" in standing else []
            return [key for key in KINDS if key != "sensor" or not self._faulty]
        if "anomaly" not in standing:
            detector.latch = Latch() if detector.latch.on else detector.latch
        elif not detector.latch.on:
            detector.latch, detector.named, detector.age = Latch(on=True), sorted(named["anomaly"]), 1
        if "sensor" not in standing:
            self._faulty = []
        elif not self._faulty:
            width = detector.learner.width
            health.last = np.full(width, np.nan)
            for runs in (health.still, health.absent):
                runs.length, runs.longest = np.zeros((2, width), dtype=np.int64)
            for column, value in sorted(named["sensor"].items()):
                (health.absent if value is None else health.still).length[column] = FEWEST
                health.last[column] = np.nan if value is None else value
                self._faulty.append(~column if value is None else column)
            if not self._faulty:
                return ["sensor"]
        if "drift" in standing and not self._distance:
            self._distance, detector.learner.drifted = 1.0, True
        return []

    # Rows

    def take(self, rows: Rows, sensors: Sequence[str], *, timed: bool, glance: bool = False) -> Scored:
        """Score or learn as many of the first rows as come before the next fit. `glance` suits single rows."""
        if sensors is not self._names or self._columns is not None or rows.values.shape[1] != len(self.sensors):
            rows = self._arranged(rows, sensors)
        if glance and (shortcut := self._shortcut or self._open_shortcut()) and (scores := shortcut.take(rows)):
            self._glanced.append(rows if len(scores) == len(rows.times) else rows[: len(scores)])
            self._score = scores[-1]
            return np.array(scores), np.zeros(len(scores), dtype=bool), ()
        findings = self._catch_up()
        if rows.motion is Motion.STOPPED:
            self._known.detector.gap()
            count, self._score = len(rows.times), None
            return np.full(count, np.nan), np.full(count, self._known.detector.latch.on), findings
        room = self._known.detector.learner.room(rows.times)
        room = min(room, self._check.room) if self._check else room
        rows = rows[:room] if room < len(rows.times) else rows
        if self._check and self._check.add(rows):
            findings += self._compare(self._check, int(rows.times[0]), timed=timed)
        score, alarm, more = self._push(rows)
        return score, alarm, [*findings, *more]

    def _arranged(self, rows: Rows, sensors: Sequence[str]) -> Rows:
        """The rows with the model's own columns, which grow by any sensors that are new."""
        names = tuple(sensors[: rows.values.shape[1]])
        if names != self._names:
            self.sensors = tuple(dict.fromkeys((*self.sensors, *names)))
            index = {name: column for column, name in enumerate(self.sensors)}
            self._columns = None if names == self.sensors else [index[name] for name in names]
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

    def _catch_up(self) -> list[Finding | str]:
        """Put the rows that were glanced at through the detector. They reach no fit, and have had their scores."""
        glanced, self._glanced, self._shortcut = self._glanced, [], None
        return list(self._push(joined(glanced))[2]) if glanced else []

    def _push(self, rows: Rows) -> Scored:
        detector, width = self._known.detector, rows.values.shape[1]
        if self._fitted_at is None and self._fits:  # before any live row
            self._fitted_at = int(rows.times[0])
        if rows.after_gap:
            detector.gap()
        if width > detector.learner.width:
            detector.learner.drives = self._drives()
        stuck, missing = self._known.health.scan(rows, *self._watched(width))
        severity: Severity = "info" if detector.learner.stage == "provisional" else "warning"
        values = rows.values if stuck is None else np.where(stuck, np.nan, rows.values)
        score, alarm, changes = detector.push(values, rows.times, coasting=rows.motion is Motion.COASTING)

        findings: list[Finding] = []
        if changes or self._faulty or stuck is not None or missing is not None:
            times = self._times + rows.times.tolist()
            news: list[tuple[int, list[int] | detecting.Finding]] = [*fault_changes(stuck, missing)]
            news += [(change.row, change) for change in changes]
            for row, item in sorted(news, key=itemgetter(0)):
                lately = times[: len(self._times) + row + 1][-ON_DELAY:]
                if not isinstance(item, list):
                    findings.append(self._anomaly(item, float(score[row]), lately, severity))
                elif item != self._faulty:
                    self._faulty = item
                    findings.append(self._sensor_fault(rows.values[row], rows.absent or {}, lately[-1], severity))
        self._times = (self._times + rows.times[-ON_DELAY:].tolist())[-ON_DELAY:]
        self._score = None if math.isnan(score[-1]) else float(score[-1])
        return score, alarm, findings

    def _watched(self, width: int) -> tuple[Flags, Flags]:
        """The sensors that can be stuck, and those that can be missing."""
        if not (modes := self._known.detector.learner.modes):
            return np.zeros(width, dtype=bool), np.zeros(width, dtype=bool)
        scaling = modes[0].current.scaling
        scaling = scaling if len(scaling.centre) == width else scaling.widened(width)
        judged = np.isfinite(scaling.centre)
        judged[[column for column in self._known.unheard if column < width]] = False
        return scaling.analogue, judged

    def _compare(self, check: HistoryCheck, time: int, *, timed: bool) -> list[Finding | str]:
        """Hold the first live rows against the history."""
        known, live = self._known, check.live(self.sensors)
        findings: list[Finding | str] = []
        known.unheard = [self.sensors.index(name) for name in check.sensors if name not in live]
        note, self._check = check.columns(live), None if check.over else check
        if live and len(known.unheard) == len(check.sensors):
            note = f"{note}. With no sensor in common, it warms up without the history; give them the same names"
            known.detector, known.unheard = self._detector(_warmup(self._settings, timed=timed)), []
            self._check, self._stretches = None, []
        elif timed and (texture := check.texture()):
            note = f"{texture}, so the model is provisional for a day{f'; {note}' if note else ''}"
            known.detector.learner.doubt(_PROVISIONAL)
            known.detector.latch, self._check = Latch(), None
            findings.append(Finding("anomaly", time, "the history is not like the live readings", over=True))
        if note and note != self._note:
            findings.append(note)
        self._note = note
        return findings

    # Findings

    def _anomaly(self, change: detecting.Finding, score: float, times: list[int], severity: Severity) -> Finding:
        if change.event == "cleared":
            rest = ", apart from the faulty sensors" if self._faulty else ""
            learned = ", or taken as normal by the provisional model" if severity == "info" else ""
            return Finding("anomaly", times[-1], f"back to normal{rest}{learned}", score=score, over=True)
        sensors = self._suspects(change.blames)
        message = "; ".join("{} is {}, expected {}".format(sensor.name, *_contrast(sensor)) for sensor in sensors)
        return Finding("anomaly", times[-1], message, sensors, score, severity, since=times[0])

    def _sensor_fault(self, values: Floats, absent: Mapping[int, str], time: int, severity: Severity) -> Finding:
        if not self._faulty:
            return Finding("sensor", time, "every sensor is reporting again", over=True)
        found = sorted((self.sensors[max(i, ~i)], None if i < 0 else float(values[i])) for i in self._faulty)
        why = {self.sensors[column]: reason for column, reason in absent.items()}
        words = (
            f"{name} {why.get(name, 'has no good readings')}" if at is None else f"{name} is stuck at {at:g}"
            for name, at in found
        )
        sensors = [Suspect(name, value, None, None) for name, value in found]
        return Finding("sensor", time, "; ".join(words), sensors, severity=severity)

    def _drift(self, drift: Drift, time: int, *, standing: bool) -> list[Finding]:
        self._distance = max(drift.distance, min(self._distance, 1) * _DRIFT_FADES)
        self._known.detector.learner.drifted = self._distance >= drift.near
        if self._distance < drift.near:
            return [Finding("drift", time, "back near its baseline", score=drift.distance, over=True)]
        if standing or not drift.blames:
            return []
        sensors = self._suspects(drift.blames[:3])
        moves = ("{} is now {}, where the baseline expects {}".format(s.name, *_contrast(s)) for s in sensors)
        return [Finding("drift", time, f"normal has drifted: {'; '.join(moves)}", sensors, drift.distance)]

    def _suspects(self, blames: list[Blame]) -> list[Suspect]:
        return [Suspect(self.sensors[b.sensor], b.value, rounded(b.expected), round(float(b.share), 3)) for b in blames]

    # Fits

    @property
    def job(self) -> Callable[[], Any] | None:
        """The fit that is wanted, as a pure function. It stays the same object until it is installed or outdated."""
        detector = self._known.detector
        if (job := detector.learner.job) is None:
            self._job = None
        elif self._job is None or self._job[0] is not job:
            self._job = job, partial(_fit, job, self._stretches, detector.nearest)
        return self._job[1] if self._job else None

    @property
    def due(self) -> bool:
        return self._known.detector.learner.blocked

    def install(self, outcome: tuple[Fit, list[Stretch]] | None, standing: Mapping[str, Alert]) -> list[Finding]:
        """Put what the due job returned into effect. None, for one that failed, keeps the last good model."""
        detector, (fit, self._stretches) = self._known.detector, outcome or (None, self._stretches)
        detector.install(fit)
        self._fits += fit is not None
        if not self._times:
            return []
        findings, time, anomaly = [], self._times[-1], standing.get("anomaly")
        self._fitted_at = time if fit else self._fitted_at
        if anomaly and anomaly.severity == "info" and detector.learner.stage == "steady":
            detector.latch = Latch()  # what the final model still objects to is raised anew, as a warning
            findings.append(Finding("anomaly", time, "the provisional stage has ended", over=True))
        return findings + (self._drift(fit.drift, time, standing="drift" in standing) if fit and fit.drift else [])

    # An operator's commands. Each gives the keys of the alerts that it ends, or raises UserError and changes nothing

    def accept(self) -> list[str]:
        before = self._remembered("accept")
        self._known.detector.accept()
        self._known.health.accept()
        self._undo = [*self._undo[1 - _UNDOS :], before]
        return self.release(("anomaly", "drift"))

    def relearn(self, asset: str, sensor: str | None, *, timed: bool) -> list[str]:
        before, learner = self._remembered("relearn"), self._known.detector.learner
        if sensor is None:
            self._known = Knowledge(self._detector(_warmup(self._settings, timed=timed)), Health(), [])
            self._stretches, self._check, self._note = [], None, None
        elif sensor in self.sensors[: learner.width]:
            learner.learn_afresh(self.sensors.index(sensor))
        else:
            raise UserError(f"{asset} has no sensor {sensor!r}. It has {listed(self.sensors)}.")
        self._undo = [*self._undo[1 - _UNDOS :], before]
        return self.release() if sensor is None else []

    @property
    def undoable(self) -> str | None:
        """The action that `undo` would take back."""
        return self._undo[-1].action if self._undo else None

    def undo(self) -> list[str]:
        self._catch_up()
        entry = self._undo.pop()
        self._known, self._stretches = entry.knowledge, entry.stretches
        self._known.detector.gap()
        return self.release()

    def release(self, keys: Sequence[str] = KINDS) -> list[str]:
        """These alerts are being ended, so whatever is still wrong is to be found anew."""
        self._catch_up()
        self._known.detector.latch, self._score, self._distance = Latch(), None, 0.0
        if "sensor" in keys:
            self._faulty = []
        return list(keys)

    def _remembered(self, action: str) -> UndoEntry:
        self._catch_up()
        learner = self._known.detector.learner
        frozen = {id(each): each for each in (*learner.modes, learner.job) if each}  # and large, so they are shared
        return UndoEntry(action, deepcopy(self._known, frozen), self._stretches)

    # Questions

    @property
    def turning(self) -> bool:
        """Whether more rows like the last could begin or end an alarm."""
        return not self._glanced and self._known.detector.latch.turning

    def status(self) -> ModelStatus:
        learner, last = self._known.detector.learner, self._known.health.last
        state: Literal["warming", "provisional", "scoring"]
        if not learner.scoring:
            unread = "no sensor has a good reading" if len(last) and np.isnan(last).all() else None
            accepting = "it is learning the accepted behaviour" if learner.stage == "accepting" else None
            state, reason = "warming", learner.problem or unread or accepting
        elif learner.afresh is not None and self._score is not None:
            state, reason = "scoring", f"it is still learning {listed(list(compress(self.sensors, learner.afresh)))}"
        else:
            state = "provisional" if learner.stage == "provisional" else "scoring"
            reason = "no sensor has a good reading" if self._score is None and self._faulty else None
        current = learner.modes[0].current if learner.modes else None
        return ModelStatus(
            state=state,
            reason=reason,
            score=None if self._score is None else rounded(self._score),
            progress=learner.progress,
            provisional=learner.stage == "provisional",
            fits=self._fits,
            fitted_at=self._fitted_at if current else None,
            explained=current.explained if current else None,
            distance=self._distance if current else None,
            note=self._note,
        )

    def expected(self, rows: Floats, sensors: Collection[str]) -> Floats:
        """Rows, in the model's columns, with these sensors as the others imply them."""
        detector = self._known.detector
        width = detector.learner.width
        named = np.isin(self.sensors[:width], list(sensors))
        return detector.learner.modes[detector.nearest].current.expected(widen(rows[:, :width], width), named)

    def peek(self, rows: Floats) -> float:
        """The score that the last of these next rows would have by itself, changing nothing. NaN for none."""
        return self._known.detector.peek(rows)

    @property
    def unchanged_for(self) -> int:
        """How many more rows are sure to leave the model as it is, shortcuts aside."""
        detector = self._known.detector
        # Only the default method's model can change as an alarm begins.
        settled = detector.latch.on or self._settings.recipe.method != "dynamic"
        return detector.learner.clear_rows if detector.learner.scoring and settled else 0

    def shortcut(self, old: Shortcut | None = None) -> Shortcut | None:
        """For the rows that come next. An `old` one that has seen every row so far saves setting up."""
        detector, health = self._known.detector, self._known.health
        if self._check or self._faulty or detector.learner.width > _WIDEST_GLANCE or len(health.still.length) == 0:
            return None
        if (glance := Glance.of(detector, old.glance if old else None)) is None:
            return None
        most, analogue = detector.learner.clear_rows, self._watched(glance.width)[0]
        return Shortcut(glance, min(most, health.clear_rows(analogue)), list(detector.latch.last), most, analogue)

    def _open_shortcut(self) -> Shortcut | None:
        self._shortcut = None if self._glanced else self.shortcut()
        return self._shortcut

    # Saved state

    def saved(self) -> SavedModel:
        check = self._check
        return SavedModel(
            sensors=self.sensors,
            warmup=self._settings.warmup,
            unjudged=[name for name in self.sensors if not self._settings.judges(name)],
            knowledge=self._known,
            undo=[SavedUndo(entry.action, entry.knowledge) for entry in self._undo],
            check=SavedCheck(check.sensors, check.period, check.noise, [*map(SavedRows.of, check.rows)])
            if check
            else None,
            note=self._note,
            faulty=self._faulty,
            distance=self._distance,
            times=self._times,
            score=self._score,
            fits=self._fits,
            fitted_at=self._fitted_at,
            glanced=[SavedRows.of(joined(self._glanced))] if self._glanced else [],
        )

    def sample(self) -> SavedSample:
        undo = [SavedUndoRows(action=e.action, healthy=self._healthy(e.knowledge, e.stretches)) for e in self._undo]
        return SavedSample(sensors=self.sensors, healthy=self._healthy(self._known, self._stretches), undo=undo)

    def _healthy(self, known: Knowledge, stretches: list[Stretch]) -> HealthyRows:
        learner = known.detector.learner
        if learner.stage != "steady" and learner.sample and learner.sample.seen:
            mode = len(learner.modes) if learner.stage == "accepting" else 0
            stretches = [*stretches, Stretch.of(thinned(learner.sample.rows()), "learning", mode)]
        return HealthyRows(
            stage="steady" if learner.stage == "accepting" else learner.stage,
            elapsed=learner.time.elapsed,
            relearning=[] if learner.afresh is None else list(compress(self.sensors, learner.afresh)),
            stretches=stretches,
        )

    @classmethod
    def restore(
        cls, settings: Settings, saved: SavedModel, sample: SavedSample | None, *, timed: bool
    ) -> "tuple[AssetModel | None, str | None]":
        """The model under settings that may have changed, or None if its method has; and what to tell the user."""
        known, learner = saved.knowledge, saved.knowledge.detector.learner
        if learner.recipe != settings.recipe:
            return None, None
        model = cls(settings, learner.warmup)
        model.sensors, model._known, model._note, model._faulty = saved.sensors, known, saved.note, saved.faulty
        model._distance, model._times, model._score = saved.distance, saved.times, saved.score
        model._fits, model._fitted_at = saved.fits, saved.fitted_at
        if check := saved.check:
            model._check = HistoryCheck(check.sensors, check.period, check.noise, [each.rows() for each in check.rows])
        earlier = [step.healthy for step in sample.undo] if sample else []
        kept = [_lasting(each) for each in earlier] if len(earlier) == len(saved.undo) else [[]] * len(saved.undo)
        model._undo = [
            UndoEntry(step.action, step.knowledge, rows) for step, rows in zip(saved.undo, kept, strict=True)
        ]
        model._stretches = _lasting(sample.healthy) if sample else []
        model._glanced = [each.rows() for each in saved.glanced]
        model._catch_up()  # under the old sensitivity, by which they were ordinary

        unjudged = {column for column, name in enumerate(saved.sensors) if not settings.judges(name)}
        known.unheard = sorted(unjudged.union(i for i in known.unheard if saved.sensors[i] not in saved.unjudged))
        for each in (known, *(step.knowledge for step in saved.undo)):
            each.detector.tolerance = SENSITIVITIES[settings.sensitivity]
        if settings.warmup == saved.warmup:
            return model, None
        if learner.stage == "warming" and learner.job is None:
            learner.warmup = _warmup(settings, timed=timed)
            return model, None
        return model, "its model is kept. The new warmup applies after `streamer relearn`"


def _warmup(settings: Settings, *, timed: bool) -> Warmup:
    if settings.warmup is None:
        return _PROVISIONAL if timed else Warmup(DEFAULT_WARMUP_ROWS)
    if isinstance(settings.warmup, int):
        return Warmup(settings.warmup)
    return Warmup(duration=int(settings.warmup.total_seconds() * SECOND))


def _fit(job: Job, stretches: list[Stretch], nearest: int) -> tuple[Fit, list[Stretch]]:
    """Run a job, and bring the sample of healthy rows into line with its fit."""
    fit, rows = job.run(), np.concatenate(job.parts)
    if job.teaches is not None:
        mode = int(np.bincount(job.teaches[job.teaches >= 0]).argmax())
        if np.mean(taught := job.teaches == mode) < 0.5:
            return fit, stretches
        recent = Stretch.of(np.where(taught[:, None], rows[TAIL:], np.nan)[-DEFAULT_WARMUP_ROWS:], "recent", mode)
        return fit, [*(each for each in stretches if (each.role, each.mode) != ("recent", mode)), recent]
    if job.sensors is not None:
        # The relearned sensors' old readings no longer hold. They become what is now expected, with today's noise.
        named, rows = job.sensors, widen(rows, len(job.sensors))
        noise = rows - fit.modes[nearest].current.expected(rows, named)
        return fit, [_imputed(each, fit.modes[each.mode].current, named, noise) for each in stretches]
    rows = thinned(rows)
    score = fit.modes[-1].baseline.judge(np.vstack((np.full((TAIL, rows.shape[1]), np.nan), rows)), None).score
    baseline = Stretch.of(np.where((score > _UNHEALTHY)[:, None], np.nan, rows), "baseline", len(fit.modes) - 1)
    return fit, [*(stretches if job.kind == "accept" else []), baseline]


def _imputed(stretch: Stretch, model: AnyModel, named: Flags, noise: Floats) -> Stretch:
    rows = widen(stretch.rows(), len(named))
    read = np.isfinite(rows).any(axis=1, keepdims=True)
    expected = model.expected(rows, named) + np.resize(noise, rows.shape)
    return Stretch.of(np.where(named & read, expected, rows), stretch.role, stretch.mode)


def _lasting(healthy: HealthyRows) -> list[Stretch]:
    return [each for each in healthy.stretches if each.role != "learning"]


def _collected(stretches: list[Stretch], width: int) -> Sample:
    sample, rows = Sample(_SAMPLE_ROWS), rows_of(stretches, width)
    sample.add(rows[np.isfinite(rows).any(axis=1)])
    return sample


def _contrast(sensor: Suspect) -> tuple[str, str]:
    """A sensor's value and expected value, with enough digits to tell them apart."""
    value, expected = sensor.value or 0.0, sensor.expected or 0.0
    size, gap = max(abs(value), abs(expected)), abs(value - expected)
    digits = next((digits for digits in range(3, 7) if size < 10**digits and gap >= 10 * size / 10**digits), 7)
    return f"{value:.{digits}g}", f"{expected:.{digits}g}"
