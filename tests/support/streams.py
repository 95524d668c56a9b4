"""Simulated sensor streams, and a short way to put them through a monitor."""

from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from streamer.errors import UserError
from streamer.monitor import Monitor
from streamer.records import SECOND, Alert, Answer, Command, Readings, Scores
from streamer.settings import Settings

START = 1_767_225_600 * SECOND
NOISE = 0.2


def smooth(random, shape, memory):
    """Gaussian noise of unit variance that keeps `memory` of itself from row to row."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=shape), axis=0)


def machine(seed, rows, sensors=8, noise=None):
    """Sensors that follow two smooth loads, each with a spread of about 1, plus NOISE times `noise`."""
    random = np.random.default_rng(seed)
    angles = np.pi * (np.arange(sensors) + random.random(sensors)) / sensors
    loads = smooth(random, (rows, 2), 0.9) @ np.array([np.cos(angles), np.sin(angles)])
    return loads + NOISE * (random.normal(size=(rows, sensors)) if noise is None else noise)


def readings(values, names=None, first=0):
    """One row a second. Sensors are s0, s1 and so on."""
    names = names or [f"s{index}" for index in range(values.shape[1])]
    return Readings("unit", tuple(names), START + (first + np.arange(len(values))) * SECOND, values)


@dataclass
class Watch:
    monitor: Monitor
    results: list
    rows: int = 0

    def feed(self, values, names=None):
        self.results += self.monitor.feed(readings(values, names, self.rows))
        self.rows += len(values)
        return self

    def command(self, action, sensor=None, **options):
        """Raises UserError if it is refused at once."""
        results = self.monitor.command(Command("unit", action, sensor, **options))
        self.results += results
        for each in results:
            if isinstance(each, Answer) and each.refusal:
                raise UserError(each.refusal)
        return self

    def restart(self, saved=None, submit=None, **settings):
        """Go on in a new monitor, from what this one saves unless other sections are given."""
        saved, self.monitor = saved or self.monitor.save("unit"), Monitor(submit)
        self.results += self.monitor.add("unit", Settings(**settings), saved=saved)
        return self

    @property
    def score(self):
        return np.concatenate([each.score for each in self.results if isinstance(each, Scores)])

    @property
    def alarm(self):
        return np.concatenate([each.alarm for each in self.results if isinstance(each, Scores)])

    @property
    def alerts(self):
        return [each for each in self.results if isinstance(each, Alert)]

    @property
    def story(self):
        """Each event's kind, event and first sensor."""
        return [(a.kind, a.event, a.sensors[0].name if a.sensors else None) for a in self.alerts]

    @property
    def status(self):
        return self.monitor.status("unit")


def watch(values=None, names=None, *, history=None, submit=None, **settings):
    monitor = Monitor(submit)
    monitor.add(
        "unit", Settings(**{"warmup": 500, **settings}), None if history is None else [readings(history, names)]
    )
    found = Watch(monitor, [])
    return found if values is None else found.feed(values, names)


class SlowFits:
    """Give `submit` to a monitor. Its fits end only when the test says."""

    def __init__(self):
        self.jobs = []

    def submit(self, job, sensors):
        self.jobs.append((job, Future()))
        return self.jobs[-1][1]

    def finish(self, run):
        while self.jobs:
            job, future = self.jobs.pop(0)
            try:
                future.set_result(job())
            except UserError as error:
                future.set_exception(error)
            run.results += run.monitor.resume()
        return run
