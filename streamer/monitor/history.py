"""Arms an asset from a recording."""

import sys
from collections.abc import Iterable, Iterator

from streamer.align import Aligner, Motion, Rows
from streamer.detect.warmup import Warmup
from streamer.errors import UserError
from streamer.monitor.asset import Asset
from streamer.monitor.running import RunningGate
from streamer.monitor.trial import Trial
from streamer.records import Input
from streamer.settings import MIN_WARMUP_ROWS


def train(asset: Asset, history: Iterable[Input]) -> None:
    """Leaves the asset due its first fit. Raises UserError where the history is unfit to learn from."""
    detector = asset.start(Warmup(sys.maxsize))
    learner = detector.learner
    for rows in _rows(asset, history):
        if rows.motion is Motion.STOPPED:
            detector.gap()
        else:
            asset.take(rows)
    seen = learner.sample.seen if learner.sample else 0
    if learner.sample is None or seen < MIN_WARMUP_ROWS:
        raise UserError(f"The history of {asset.name} has {seen} usable rows; it needs at least {MIN_WARMUP_ROWS}.")
    period = asset.aligner.interval if asset.reporter.alerts.timed else 0
    sensors, sample = asset.aligner.sensors, learner.sample.rows()
    learner.warmup = Warmup(seen)
    learner.commission()
    if learner.problem:
        raise UserError(f"The history of {asset.name} cannot be learned from: {learner.problem}.")
    detector.gap()
    asset.aligner, asset.gate = Aligner(asset.settings, sensors), RunningGate()
    asset.trial, asset.rows, asset.times = Trial.of(sensors, period, sample), 0, []


def _rows(asset: Asset, history: Iterable[Input]) -> Iterator[Rows]:
    for block in history:
        yield from asset.admit(block)
    yield from asset.flush(final=True)
