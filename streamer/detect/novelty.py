"""A spell in conditions that the model had not seen, which is told once and learned."""

from dataclasses import dataclass

import numpy as np

from streamer.detect.conditions import Conditions
from streamer.detect.scorer import Residuals
from streamer.detect.settling import SETTLED_AFTER
from streamer.records import Flags, Floats, Ints


@dataclass
class Novelty:
    """Each number is a row's."""

    known: Conditions  # as they were before, since refits soon make the new ones familiar
    began: int
    most: int  # after which enough of it has been seen
    last: int  # that was new
    excused_until: int = 0  # nothing can be expected before a refit has seen the machine like this

    def course(self, rows: Floats, numbers: Ints, found: Residuals) -> tuple[Ints, Flags]:
        """For each row, the last that was new; and whether the spell is over. It takes in the way back, too."""
        new = found.novel | self.known.overlong(found.course.stopped)
        for tag in self.known.tags:
            new = new | (tag.beyond(rows[:, tag.sensor]) != 0)
        last = np.maximum.accumulate(np.where(new, numbers, self.last))
        enough = (numbers >= self.most) & ~found.novel & (found.course.running >= SETTLED_AFTER)
        return last, enough | (numbers - last >= SETTLED_AFTER)
