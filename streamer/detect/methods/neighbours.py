"""Explanations for the methods that have no linear reconstruction: a row is held against normal rows like it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from streamer.detect.gaussian import patterns
from streamer.detect.scaling import CLIP
from streamer.records import Flags, Floats

_NEIGHBOURS, _MOST = 5, 2048
_CHUNK = 1024


@dataclass(frozen=True)
class Neighbours(ABC):
    rows: Floats

    @property
    def ceilings(self) -> Floats:
        corners = np.random.default_rng(0).choice([-CLIP, CLIP], (32, self.rows.shape[1]))
        ceilings: Floats = self.errors(corners).mean(axis=0)
        return ceilings

    @abstractmethod
    def errors(self, rows: Floats) -> Floats: ...

    def explain(self, rows: Floats, weights: Floats) -> Floats:
        return (rows - self._twins(rows, np.ones(rows.shape[1], dtype=bool))) ** 2

    def fill(self, rows: Floats) -> Floats:
        rows, missing = rows.copy(), np.isnan(rows)
        for lines, gaps in patterns(missing):
            rows[np.ix_(lines, gaps)] = self._twins(rows[lines], ~missing[lines[0]])[:, gaps]
        return rows

    def _twins(self, rows: Floats, known: Flags) -> Floats:
        """Medians of the nearest normal rows. By city-block distance, one wild sensor does not choose them."""
        normal = self.rows[:: -(-len(self.rows) // _MOST)]
        count = min(_NEIGHBOURS, len(normal)) if known.any() else len(normal)
        twins = []
        for start in range(0, len(rows), _CHUNK):
            distances = cdist(rows[start : start + _CHUNK, known], normal[:, known], "cityblock")
            twins.append(np.median(normal[distances.argpartition(count - 1, axis=1)[:, :count]], axis=1))
        return np.concatenate(twins)
