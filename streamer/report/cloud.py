"""A bounded sample of an asset's scored rows, and its principal components."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamer.detect.scaling import Scaling
from streamer.detect.spectrum import Spectrum
from streamer.detect.tuning import ON_DELAY
from streamer.records import Flags, Floats, Ints
from streamer.report.sample import Sample

_SAMPLED, _HIGHEST = 4096, 200
_FEWEST_NORMAL = 30


@dataclass(frozen=True)
class Projection:
    spectrum: Spectrum
    columns: Ints  # the sensors that it is of
    fitted: int  # rows
    normal: bool  # whether only normal rows were fitted
    points: Floats
    scores: Floats


class Cloud:
    def __init__(self, width: int) -> None:
        self._sample = Sample(_SAMPLED)
        self._highest: Floats = np.zeros((0, width + 2))  # so that the sample cannot miss a short fault

    def add(self, score: Floats, alarm: Flags, values: Floats) -> None:
        rows: Floats = np.column_stack((score, alarm.astype(float), values))[~np.isnan(score)]
        if len(rows):
            self._sample.add(rows)
            rows = np.vstack((self._highest, rows[rows[:, 0] > 1]))
            self._highest = rows[np.argsort(-rows[:, 0], kind="stable")[:_HIGHEST]]

    def project(self) -> Projection | None:
        """None without two sensors that vary."""
        if self._sample.seen < 3:
            return None
        rows = self._sample.rows()
        # A score is the least of the last few rows', so the first rows of a fault take theirs from the rows after.
        ahead = sliding_window_view(np.pad(rows[:, 0], (0, ON_DELAY - 1)), ON_DELAY)
        rows = np.column_stack((np.fmax.reduce(ahead, axis=1), rows[:, 1:]))[~np.isnan(rows[:, 0])]
        normal = (rows[:, 0] <= 1) & (rows[:, 1] == 0)
        enough = bool(normal.sum() >= _FEWEST_NORMAL)
        basis = rows[normal if enough else slice(None), 2:]
        scaling = Scaling.fit(basis)
        if len(scaling.columns) < 2:
            return None
        spectrum = Spectrum.of(np.nan_to_num(scaling.apply(basis)))
        rows = np.vstack((rows, self._highest))
        points = (np.nan_to_num(scaling.apply(rows[:, 2:])) - spectrum.mean) @ spectrum.axes[:2].T
        return Projection(spectrum, scaling.columns, len(basis), enough, points, rows[:, 0])
