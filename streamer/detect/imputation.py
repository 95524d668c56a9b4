"""Fills the holes in a sample, so that a fit can use every row."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from streamer.detect.mixture import Noise, choose_count, cluster, estimate
from streamer.detect.sample import Run
from streamer.detect.windows import held
from streamer.records import Floats


def completed(scaled: Floats, noise: Noise) -> Floats:
    """Rows with a draw from the prediction in place of each missing value. A mean would look too exact."""
    complete, guess = np.isfinite(scaled).all(axis=1), held(scaled, np.zeros(scaled.shape[1]))
    donors = scaled[complete] if complete.sum() >= max(4 * scaled.shape[1], 100) else guess
    states = estimate(donors, cluster(donors, choose_count(donors, noise), noise), noise)
    expected, spread, _ = states.predict(scaled[~complete])
    # The draws go by a property of each sensor, so that the order of the columns changes nothing.
    draws = np.random.default_rng(0).normal(size=spread.shape)[:, np.argsort(np.argsort((guess**3).mean(axis=0)))]
    guess[~complete] = np.where(np.isnan(scaled[~complete]), expected + spread * draws, scaled[~complete])
    return guess


def refilled(runs: Sequence[Run], rows: Floats) -> list[Run]:
    """The runs with these rows in place of their own. A sensor whose past is unknown is taken to have been steady."""
    found = []
    for run, part in zip(runs, np.split(rows, np.cumsum([len(run.rows) for run in runs])[:-1]), strict=True):
        sums, weights = np.split(run.past.sums, 2, axis=1)
        lack = weights.max(axis=1, keepdims=True) - weights
        sums = np.hstack((sums + lack * np.nan_to_num(part[:8].mean(axis=0)), weights + lack))
        found.append(Run(run.start, replace(run.past, sums=sums), part))
    return found
