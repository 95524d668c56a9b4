"""One asset's rows on their way through its detector, pausing wherever a fit is due."""

import logging
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from streamer.align import Motion, Rows, joined
from streamer.detect.jobs import Fit, Job
from streamer.monitor.asset import Asset
from streamer.monitor.shortcut import FEW, Shortcut
from streamer.records import Result, Scores

log = logging.getLogger(__name__)

Submit: TypeAlias = Callable[[Callable[[], Any]], Future[Any]]
_RUN_COST = 64  # what a run of rows weighs beside its values


@dataclass
class Lane:
    """All there is to save of an asset."""

    asset: Asset
    backlog: list[Rows] = field(default_factory=list)  # waiting for a fit
    glanced: list[Rows] = field(default_factory=list)  # scored and counted, but not yet put through the detector


class Runner:
    def __init__(self, lane: Lane, submit: Submit | None, *, glance: bool = False) -> None:
        self.lane, self.asset, self._submit = lane, lane.asset, submit
        self._few = FEW if glance else 0
        self.late: Future[Fit] | None = None  # a fit that is due and not done
        self.held = 0  # the weight of the rows that wait for it
        self._fit: tuple[Job, Future[Fit]] | None = None
        self._shortcut: Shortcut | None = None

    def advance(self, runs: Sequence[Rows], results: list[Result], *, wait: bool) -> None:
        """Adds to `results` as it goes. After an exception, the rows that were not taken are the lane's backlog."""
        few = len(runs) == 1 and len(runs[0].times) <= self._few
        if self._shortcut:
            runs = self._glance(self._shortcut, runs[0], results) if few else runs
            if not (runs or wait):
                return
            self._shortcut = None
        self.lane.backlog += runs
        if self.late and not (wait or self.late.done()):
            self.held += _weight(runs)
            return
        backlog, self.late, self.held = deque(self.lane.backlog), None, 0
        try:
            self.catch_up(results)
            self._work(backlog, results, wait=wait)
        finally:
            self.lane.backlog = list(backlog)
        if few and not self.late:
            self._shortcut = Shortcut.of(self.asset)

    def catch_up(self, results: list[Result]) -> None:
        """Put the rows that were glanced at through the detector. Their scores have been given already."""
        if self.lane.glanced:
            rows, self.lane.glanced = joined(self.lane.glanced), []
            self.asset.rows -= len(rows.times)
            found: list[Result] = []
            self._work(deque([rows]), found, wait=True)
            results += [result for result in found if not isinstance(result, Scores)]

    def _glance(self, shortcut: Shortcut, rows: Rows, results: list[Result]) -> list[Rows]:
        """Gives the rows that are left."""
        if (scores := shortcut.take(self.asset, rows)) is None:
            return [rows]
        results.append(scores)
        if (count := len(scores.times)) == len(rows.times):
            self.lane.glanced.append(rows)
            return []
        self.lane.glanced.append(rows[:count])
        return [rows[count:]]

    def _work(self, backlog: deque[Rows], results: list[Result], *, wait: bool) -> None:
        asset = self.asset
        while asset.detector:
            job = asset.detector.learner.job
            future = self._started(job) if job else None
            if job and asset.detector.learner.blocked:
                if future and not future.done() and not wait:
                    self.late, self.held = future, _weight(backlog)
                    return
                self._fit = None
                results += asset.install(self._outcome(job, future))
            elif not backlog:
                return
            elif (rows := backlog[0]).motion is Motion.STOPPED:
                results.append(asset.skip(backlog.popleft()))
            elif (room := asset.room(rows)) < len(rows.times):
                results += asset.take(rows[:room])
                backlog[0] = rows[room:]
            else:
                results += asset.take(rows)
                backlog.popleft()
            asset.failed = False

    def _started(self, job: Job) -> Future[Fit] | None:
        if self._submit and (self._fit is None or self._fit[0] is not job):
            self._fit = job, self._submit(job.run)
        return self._fit[1] if self._fit else None

    def _outcome(self, job: Job, future: Future[Fit] | None) -> Fit | None:
        try:
            return future.result() if future else job.run()
        except Exception as error:
            log.warning("%s: a fit failed and was set aside: %r", self.asset.name, error)
            return None


def _weight(runs: Sequence[Rows]) -> int:
    return sum(rows.values.size + _RUN_COST for rows in runs)
