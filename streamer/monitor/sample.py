"""Keeps the sample of an asset's healthy rows small."""

from collections.abc import Sequence

import numpy as np

from streamer.monitor.saved import Stretch
from streamer.records import Floats

_RUN = 128  # rows; long enough for a detector to see how the machine moves
_VALUES = 1 << 16  # in one stretch, which is 256 KB
_ROWS = (512, 4096)  # the least that a wide asset keeps, and the most that a narrow one does


def thinned(rows: Floats) -> Floats:
    """All the rows if they are few, or else runs from first to last, evenly spaced, each followed by a row of NaN."""
    most = int(np.clip(_VALUES // rows.shape[1], *_ROWS))
    if len(rows) <= most:
        return rows
    starts = np.linspace(0, len(rows) - _RUN, most // _RUN).astype(int)
    return _joined([rows[start : start + _RUN] for start in starts], rows.shape[1])


def rows_of(stretches: Sequence[Stretch], width: int) -> Floats:
    return _joined([stretch.rows() for stretch in stretches], width)


def _joined(runs: list[Floats], width: int) -> Floats:
    padded = (np.pad(run, ((0, 1), (0, width - run.shape[1])), constant_values=np.nan) for run in runs)
    return np.vstack([np.zeros((0, width)), *padded])
