"""Which sensors a departure is due to.

One faulty sensor spoils the prediction of all that move with it. So sensors are set aside one by one, each time the one
whose absence leaves the least error, until the rest agree again. Then any that turn out to be innocent are let back.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamer.detect.model import Model
from streamer.detect.scorer import ScoreResult
from streamer.detect.tuning import OFF_LEVEL
from streamer.records import Flags, Floats

_SPANS = (3, 6, 8, 32)  # rows that each test's finding rests on
_CAREFUL, _ONE_BY_ONE = 3, 8  # sensors that are chosen from several, and that are chosen singly
_AGREED = 0.9  # of the limit


class Trial(NamedTuple):
    """The newest row, with some sensors set aside."""

    suspect: Flags
    result: ScoreResult
    ratios: Floats  # tests by sensors, under the limits in force
    joint: float

    @property
    def worst(self) -> Floats:
        worst: Floats = self.ratios.max(axis=0)
        return worst

    @property
    def rest(self) -> Floats:
        return self.worst * ~self.suspect


def isolate(model: Model, first: Trial, attempt: Callable[[Flags], Trial]) -> Trial:
    """`first` is the departure as it was found, and at least one more sensor is suspect in the result."""
    sensors, copies = np.arange(model.width), 1 + len(model.lags)
    span = _SPANS[int(first.ratios[:, first.rest.argmax()].argmax())]
    asked = np.isin(sensors, [tag.sensor for tag in model.conditions.tags])

    def loss(trial: Trial) -> float:
        error = (trial.result.found.errors[-span:] ** 2).mean() * np.count_nonzero(~trial.suspect) * copies
        # A machine that no longer does as it is asked is far commoner than a wrong record of what it was asked.
        return float(error + 8 * (np.maximum(trial.rest - 0.5, 0) ** 2).sum() + 4 * (trial.suspect & asked).sum())

    best, count = first, 0
    while not count or (best.rest.max() >= _AGREED and not best.suspect.all()):
        rest = np.where(best.suspect, -1, best.worst)
        order = np.argsort(-rest, kind="stable")[: 5 if count < _CAREFUL else 1]
        choices = [sensors == sensor for sensor in order if rest[sensor] >= rest.max() / 3]
        if count >= _ONE_BY_ONE:
            choices = [rest >= _AGREED]
        best, count = min((attempt(best.suspect | choice) for choice in choices), key=loss), count + 1

    added = np.flatnonzero(best.suspect & ~first.suspect)
    for sensor in added[np.argsort(best.worst[added], kind="stable")][:_ONE_BY_ONE]:
        if best.worst[sensor] < OFF_LEVEL and np.count_nonzero(best.suspect & ~first.suspect) > 1:
            fewer = attempt(best.suspect & (sensors != sensor))
            best = fewer if fewer.rest.max() < _AGREED else best
    return best
