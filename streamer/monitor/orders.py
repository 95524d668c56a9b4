"""What an operator's commands do to an asset."""

from collections.abc import Collection
from copy import deepcopy
from typing import get_args

from streamer.detect.latch import Latch
from streamer.errors import UserError
from streamer.monitor.asset import Asset, Lesson, Shelf
from streamer.monitor.health import Health
from streamer.monitor.silence import revive
from streamer.records import DAY, Alert, Command, Kind
from streamer.words import listed

LONGEST_SHELF = 31 * DAY
_UNDOS = 3
_LEARNED: tuple[Kind, ...] = ("anomaly", "drift", "sensor")


def obey(asset: Asset, assets: Collection[Asset], command: Command) -> list[Alert]:
    """Raises UserError, having changed nothing, where the command cannot apply."""
    match command.action:
        case "ack":
            _acknowledge(asset)
        case "shelve":
            _shelve(asset, command)
        case "undo":
            return _undo(asset)
        case "forget":
            events = revive(asset, assets, command.now, "no longer watched") if asset.silence else []
            return events + _clear(asset, get_args(Kind), "no longer watched")
        case _:
            return _teach(asset, command)
    return []


def relearn(asset: Asset, message: str) -> list[Alert]:
    asset.start(asset.warmup())
    asset.health, asset.trial, asset.note, asset.unheard = Health(), None, None, []
    return _clear(asset, _LEARNED, message)


def _acknowledge(asset: Asset) -> None:
    if not (standing := asset.reporter.alerts.standing):
        shared = f" Its silence alert is on {asset.silence.lead}." if asset.silence else ""
        raise UserError(f"{asset.name} has no standing alert.{shared}")
    asset.acknowledged = {kind: (alert.id, alert.seq) for kind, alert in standing.items()}


def _shelve(asset: Asset, command: Command) -> None:
    if not 0 <= command.duration <= LONGEST_SHELF:
        raise UserError("A shelf lasts 31 days at most. Use forget for a machine that is gone.")
    start = command.now - asset.lag
    asset.shelf = Shelf(command.now + command.duration, (start, start + command.duration))
    asset.shelved = command.duration > 0
    asset.aligner.excuse(command.now)


def _teach(asset: Asset, command: Command) -> list[Alert]:
    if asset.detector is None or not asset.times:
        raise UserError(f"{asset.name} has had no rows yet.")
    before = deepcopy(Lesson(command.action, asset.detector, asset.health, asset.unheard))
    if command.action == "accept":
        asset.detector.accept()
        asset.health.accept()
        events = _clear(asset, ("anomaly", "drift"), "accepted as normal")
    elif command.sensor is None:
        events = relearn(asset, "learning normal again")
    elif command.sensor in asset.aligner.sensors[: asset.detector.learner.width]:
        asset.detector.learner.learn_afresh(asset.aligner.sensors.index(command.sensor))
        events = []
    else:
        raise UserError(f"{asset.name} has no sensor {command.sensor!r}. It has {listed(asset.aligner.sensors)}.")
    asset.before = [*asset.before[1 - _UNDOS :], before]
    return events


def _undo(asset: Asset) -> list[Alert]:
    if not asset.before:
        raise UserError(f"{asset.name} has no accept or relearn to undo.")
    lesson = asset.before.pop()
    asset.detector, asset.health, asset.unheard = lesson.detector, lesson.health, lesson.unheard
    asset.detector.gap()
    return _clear(asset, _LEARNED, f"the {lesson.action} was undone")


def _clear(asset: Asset, kinds: tuple[Kind, ...], message: str) -> list[Alert]:
    """End these alerts, so that whatever is still wrong is raised anew."""
    if asset.detector is None or not asset.times:
        return []
    asset.detector.latch, asset.score, asset.reporter.distance = Latch(), None, 0.0
    if "sensor" in kinds:
        asset.reporter.faulty = []
    return [event for kind in kinds for event in asset.reporter.alerts.clear(kind, asset.times[-1], message)]
