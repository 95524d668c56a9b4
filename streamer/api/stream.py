"""A river anomaly detector."""

import math
import struct
from collections.abc import Hashable
from itertools import filterfalse
from typing import Any, TypeAlias

import numpy as np
from river.base import AnomalyDetector

from streamer.errors import UserError
from streamer.monitor import Monitor
from streamer.monitor.model import Shortcut
from streamer.records import Floats, Readings
from streamer.settings import (
    DEFAULT_WARMUP_ROWS,
    MIN_WARMUP_ROWS,
    SENSITIVITIES,
    Components,
    Limit,
    Recipe,
    Settings,
    recipe_from,
)

_ASSET = "stream"
_PATIENCE = 16
_Scored: TypeAlias = tuple[object, Floats, float | None]  # a row, its array, and its score if it is ordinary
_NOTHING: _Scored = None, np.zeros(0), None


class StreamDetector(AnomalyDetector):
    """The daemon's own detector, a row at a time. It refits as it goes, and does not learn faults.

    A score of 1 is the limit. A sensor that a row lacks, or gives as None or NaN, is missing.

    Parameters
    ----------
    warmup
        How many rows show what normal is. Scores are 0.0 until then.
    method, n_components, limit, scaling, sensitivity
        As in the daemon's configuration, where `n_components` is `components`.

    Examples
    --------
    >>> random, detector = np.random.default_rng(0), StreamDetector(warmup=200)
    >>> for load in random.normal(size=300):
    ...     detector.learn_one({"flow": load + random.normal(scale=0.1), "current": 2 * load})
    >>> detector.score_one({"flow": 1, "current": 2}) < 1 < detector.score_one({"flow": -1, "current": 2})
    True
    """

    def __init__(
        self,
        *,
        warmup: int = DEFAULT_WARMUP_ROWS,
        method: str = "dynamic",
        n_components: Components | None = None,
        limit: Limit = "default",
        scaling: str = "robust",
        sensitivity: str = "normal",
    ) -> None:
        self.warmup, self.method, self.n_components = warmup, method, n_components
        self.limit, self.scaling, self.sensitivity = limit, scaling, sensitivity
        if warmup < MIN_WARMUP_ROWS:
            raise ValueError(f"warmup must be at least {MIN_WARMUP_ROWS} rows, not {warmup!r}.")
        if sensitivity not in SENSITIVITIES:
            raise ValueError(f"sensitivity must be one of {', '.join(SENSITIVITIES)}, not {sensitivity!r}.")
        try:
            recipe = recipe_from(Recipe(), method, n_components, limit, scaling)
        except UserError as error:
            raise ValueError(str(error)) from None
        self._monitor = Monitor(glance=False)
        self._monitor.add(_ASSET, Settings(recipe=recipe, warmup=int(warmup), sensitivity=sensitivity))
        self._keys: tuple[Hashable, ...] = ()
        self._names: tuple[str, ...] = ()
        self._format, self._learned = "", 0
        self._waiting: list[Floats] = []  # to be learned as a block
        self._shortcut: Shortcut | None = None
        self._patience = 0  # rows that may wait where there is no shortcut
        self._scored: _Scored = _NOTHING  # the row in the shortcut's hand

    def learn_one(self, x: dict[Any, Any]) -> None:
        _, row, score = self._look(x)
        if (score is None or len(x) != len(self._keys)) and (new := list(filterfalse(set(self._keys).__contains__, x))):
            added = np.array([x[key] for key in new], dtype=np.float64)
            self._catch_up()
            self._patience = 0
            self._keys, row, score = (*self._keys, *new), np.concatenate((row, added)), None
            self._names, self._format = tuple(map(repr, self._keys)), f"{len(self._keys)}d"
        if not self._keys:
            return
        self._waiting.append(row)
        self._scored, shortcut = _NOTHING, self._shortcut
        if shortcut and score is not None:
            shortcut.glance.step()
            if len(self._waiting) > shortcut.room and not shortcut.widen_room(self._waiting):
                self._catch_up(shortcut)
        elif len(self._waiting) > self._patience:
            self._catch_up()

    def score_one(self, x: dict[Any, Any]) -> float:
        """The row's own score. The daemon publishes the least of three in a row, so that a spike raises nothing."""
        _, row, score = self._look(x)
        if score is None:
            if self._shortcut:
                self._catch_up()
            model, rows = self._monitor.model(_ASSET), np.array([*self._waiting, row])
            score = model.peek(np.where(np.isinf(rows), np.nan, rows)) if model else math.nan
        return 0.0 if math.isnan(score) else score

    def _look(self, x: dict[Any, Any]) -> _Scored:
        if x != self._scored[0]:
            values = x.values() if tuple(x) == self._keys else list(map(x.get, self._keys))
            try:
                row = np.frombuffer(struct.pack(self._format, *values))
            except struct.error:
                row = np.array(list(values), dtype=np.float64)
            self._scored = dict(x), row, self._shortcut.glance.score(row) if self._shortcut else None
        return self._scored

    def _catch_up(self, shortcut: Shortcut | None = None) -> None:
        """A `shortcut` is one that has seen every waiting row."""
        if self._waiting:
            times = self._learned + np.arange(len(self._waiting))
            self._monitor.feed(Readings(_ASSET, self._names, times, np.array(self._waiting), timed=False))
            self._learned, self._waiting, self._scored = self._learned + len(times), [], _NOTHING
            if model := self._monitor.model(_ASSET):
                self._shortcut, self._patience = model.shortcut(shortcut), min(_PATIENCE, model.unchanged_for)
