"""Rows that come one by one are scored at a glance, and put through the detector later, as one block."""

from dataclasses import dataclass

import numpy as np

from streamer.align import Motion, Rows
from streamer.detect.glance import Glance
from streamer.detect.unseen import ON_DELAY
from streamer.monitor.asset import Asset
from streamer.monitor.health import FEWEST
from streamer.records import Flags, Floats, Scores

FEW = 12  # rows, past which a block is quicker
_LATELY = 8  # rows


@dataclass
class Shortcut:
    glance: Glance
    room: int  # rows that may yet pass before anything else could come of them
    scores: list[float]  # the last few
    most: int  # the room, were no sensor about to be found stuck
    can_stick: Flags

    @classmethod
    def of(cls, asset: Asset, glance: Glance | None = None) -> "Shortcut | None":
        """For an asset that has taken every row so far. A `glance` that has seen them too may serve again."""
        detector = asset.detector
        if detector is None or asset.trial or asset.reporter.faulty:
            return None
        if (glance := Glance.of(detector, glance)) is None:
            return None
        most, analogue = detector.learner.clear_rows, asset.watched(glance.width)[0]
        return cls(glance, min(most, asset.health.clear_rows(analogue)), list(detector.latch.last), most, analogue)

    def widen_room(self, passed: list[Floats]) -> bool:
        """For a caller that keeps the rows itself. A sensor that has just moved is far from stuck."""
        if len(passed) > _LATELY and not (self.can_stick & (passed[-1] == passed[-1 - _LATELY])).any():
            self.room = min(len(passed) + FEWEST - _LATELY - 1, self.most)
        return len(passed) <= self.room

    def take(self, asset: Asset, rows: Rows) -> Scores | None:
        """Scores for as many of the first rows as are ordinary."""
        glance, scores, sustained = self.glance, self.scores, []
        if (
            rows.motion is Motion.RUNNING
            and not (rows.after_gap or rows.absent)
            and rows.values.shape[1] == glance.width
        ):
            for index in range(min(len(rows.values), self.room)):
                if (score := glance.score(rows.values[index])) is None:
                    break
                glance.step()
                scores.append(score)
                sustained.append(min(scores[-ON_DELAY:]))
        if not (count := len(sustained)):
            return None
        self.room -= count
        asset.rows, asset.score, asset.paused = asset.rows + count, sustained[-1], False
        passed = rows if count == len(rows.times) else rows[:count]
        return Scores(asset.name, passed.times, np.array(sustained), np.zeros(count, dtype=bool), passed.values)
