"""An asset's state, and what keeps it from being scored."""

from itertools import compress

import numpy as np

from streamer.detect.unseen import ON_DELAY
from streamer.monitor.asset import Asset
from streamer.records import SECOND, State, Status, rfc3339
from streamer.words import listed


def status(asset: Asset) -> Status:
    learner = asset.detector.learner if asset.detector else None
    standing = asset.reporter.alerts.standing
    state, reason = _state(asset)
    newest = asset.aligner.recent[-1] if asset.aligner.recent else None
    model = learner.modes[0].current if learner and learner.modes else None
    score = asset.score if state in ("scoring", "provisional") else None
    at_rest = state == "paused" and bool(asset.shelf or not asset.settings.running or asset.gate.running is not None)
    return Status(
        asset=asset.name,
        state=state,
        rows=asset.rows,
        score=score,
        warmup=learner.progress if learner else 0.0,
        reason=reason,
        alerts=tuple(standing.values()),
        period=asset.aligner.period / SECOND or None,
        provisional=learner is not None and learner.stage == "provisional",
        acknowledged=tuple(kind for kind, a in standing.items() if asset.acknowledged.get(kind) == (a.id, a.seq)),
        shelved_until=rfc3339(asset.shelf.until) if asset.shelved and asset.shelf else None,
        last_row=None if newest is None else newest / SECOND,
        lag=None if newest is None else asset.lag / SECOND,
        blind=score is None and state != "warming" and not at_rest,
        fits=asset.fits,
        model_age=max(newest - asset.fitted_at, 0) / SECOND if model and newest and asset.fitted_at else None,
        explained=model.explained if model else None,
        distance=asset.reporter.distance if model else None,
        withdrawn=asset.withdrawn and asset.detector is None,
        note=asset.note,
    )


def _state(asset: Asset) -> tuple[State, str | None]:
    if asset.failed:
        return "failed", "an internal error; see the log"
    if asset.shelved and asset.shelf:
        return "paused", f"it is shelved until {rfc3339(asset.shelf.until // SECOND * SECOND)}"
    if asset.silence:
        shared = f" (the alert is on {asset.silence.lead})" * (asset.silence.lead != asset.name)
        return "silent", asset.silence.message + shared
    if asset.detector is None or not asset.rows:
        return "waiting", "it is finding how often its tags come" if asset.aligner.surveying else "no readings yet"
    learner = asset.detector.learner
    if asset.paused:
        return "paused", _pause(asset)
    if not learner.scoring:
        accepting = "it is learning the accepted behaviour" if learner.stage == "accepting" else None
        return "warming", learner.problem or _stall(asset) or accepting
    if learner.afresh is not None and asset.score is not None:
        return "scoring", f"it is still learning {listed(list(compress(asset.aligner.sensors, learner.afresh)))}"
    blind = "no sensor has a good reading" if asset.score is None and asset.reporter.faulty else None
    return "provisional" if learner.stage == "provisional" else "scoring", blind


def _pause(asset: Asset) -> str:
    rule = asset.settings.running
    if asset.shelf or rule is None:
        return "it waits for its first row after being shelved"
    if asset.gate.running is None:
        return f"there is no good reading of {rule.sensor}, which tells whether it is running"
    return "it is settling after a start" if asset.gate.running else "it is stopped"


def _stall(asset: Asset) -> str | None:
    """What keeps a warm-up from moving."""
    if len(asset.health.last) and np.isnan(asset.health.last).all():
        return "no sensor has a good reading"
    times = asset.aligner.recent
    return "its timestamps do not advance" if len(times) > ON_DELAY and times[0] == times[-1] else None
