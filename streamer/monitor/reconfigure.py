"""Brings a saved asset into line with settings that may have changed, keeping what is still valid."""

from streamer.align import Aligner, Rows
from streamer.monitor.asset import Asset
from streamer.monitor.orders import relearn
from streamer.monitor.running import RunningGate
from streamer.records import SECOND, Notice, Result
from streamer.settings import SENSITIVITIES, Settings


def reconfigure(asset: Asset, backlog: list[Rows], new: Settings) -> list[Result]:
    old, aligner = asset.settings, asset.aligner
    if new == old:
        return []
    asset.settings = new
    if new.running != old.running:
        asset.gate, asset.paused = RunningGate(), False
    if change := _invalidating(asset, old):
        asset.aligner, asset.before = Aligner(new), []
        backlog.clear()
        if asset.detector is None:
            return []
        message = f"its {change} has changed, so its model is no longer valid and it warms up again"
        return [Notice(asset.name, message), *relearn(asset, message)]

    aligner.reconfigure(new)
    unjudged = {column for column, name in enumerate(aligner.sensors) if not new.judges(name)}
    asset.unheard = sorted(unjudged.union(column for column in asset.unheard if old.judges(aligner.sensors[column])))
    for detector in filter(None, (asset.detector, *(lesson.detector for lesson in asset.before))):
        detector.tolerance = SENSITIVITIES[new.sensitivity]
    if asset.detector and asset.detector.learner.stage == "warming":
        asset.detector.learner.warmup = asset.warmup()
    elif asset.detector and new.warmup != old.warmup:
        return [Notice(asset.name, "its model is kept. The new warmup applies after `streamer relearn`")]
    return []


def _invalidating(asset: Asset, old: Settings) -> str | None:
    new = asset.settings
    if new.recipe != old.recipe:
        return "method"
    # Writing down an inferred period changes nothing.
    if new.period != old.period and not (new.period and new.period.total_seconds() * SECOND == asset.aligner.period):
        return "period"
    return None
