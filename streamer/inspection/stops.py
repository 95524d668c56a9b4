"""Finds the signal that shows when a machine is stopped."""

from collections.abc import Sequence

import numpy as np

from streamer.align import Motion, Rows
from streamer.config.suggesting import suggest_running
from streamer.inspection.sensors import LABEL
from streamer.monitor.running import RunningGate
from streamer.records import Flags, Floats, Ints
from streamer.settings import Running

_IDLE, _OFF = 0.1, 0.02  # of a sensor's full reading
_SHORTEST = 10  # rows in a stop, on average


def find_stops(sensors: Sequence[str], rows: Floats) -> tuple[Running | None, bool]:
    """A rule, and whether the sensor's name bears it out, as a speed's or a run flag's does."""
    levels, sways = {}, {}
    for column, name in enumerate(sensors):
        known = np.isfinite(rows[:, column])
        values = rows[known, column]
        level = float(np.quantile(values, 0.99, method="lower")) if len(values) else 0
        idle = values <= _IDLE * level
        stops = np.count_nonzero(np.diff(idle, prepend=False) & idle)
        if level <= 0 or not stops or min(idle.sum(), (~idle).sum()) < _SHORTEST * stops or LABEL.fullmatch(name):
            continue
        if np.median(np.abs(values[idle])) <= _OFF * level:
            levels[name], sways[name] = level, _sway(np.delete(rows[known], column, axis=1), idle)
    # One pump among many stops without the rest noticing, and is no reason to pause them all.
    telling = {name: [0, level] for name, level in levels.items() if sways[name] >= 1 / 3}
    if named := suggest_running([telling]):
        return named.rule(), True
    if telling:
        name = max(telling, key=sways.__getitem__)
        return Running(name, float(f"{_IDLE * levels[name]:.1g}")), False
    return None, False


def running_rows(rule: Running, sensors: Sequence[str], times: Ints, rows: Floats, *, timed: bool) -> Flags:
    runs = RunningGate().split(rule, Rows(times, rows), sensors, timed=timed)
    return np.repeat([run.motion is not Motion.STOPPED for run in runs], [len(run.times) for run in runs]).astype(bool)


def _sway(others: Floats, idle: Flags) -> float:
    """The share of the other moving sensors that read differently in the idle rows."""
    moving = np.ma.masked_invalid(others[:, np.fmax.reduce(others) > np.fmin.reduce(others)])
    shifted = abs(moving[idle].mean(axis=0) - moving[~idle].mean(axis=0)) > moving[~idle].std(axis=0)
    return float(np.ma.filled(shifted, False).mean()) if moving.size else 1.0
