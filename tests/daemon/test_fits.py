"""Fits that take long, or keep the interpreter to themselves."""

import os
import signal
import sys
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from prometheus_client import CollectorRegistry

from streamer.daemon import fits
from streamer.daemon.fits import WIDE, FitPool
from streamer.detect.jobs import Job
from streamer.settings import METHODS, Recipe
from tests.support import PATIENCE, eventually
from tests.support.plant import pump_rows

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.fixture
def pool():
    yield (pool := FitPool(CollectorRegistry(), lambda: None))
    pool.close()


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_slow_narrow_fits_are_overtaken(pool):
    release = threading.Event()
    slow = [pool.submit(release.wait, 4) for _ in range(2)]
    assert pool.submit(lambda: 7, 4).result(PATIENCE) == 7
    release.set()
    assert all(each.result(PATIENCE) for each in slow)


def test_a_wide_fit_does_not_wait_for_a_far_wider_one(pool):
    wider = pool.submit(signal.pause, 2000)
    assert pool.submit(os.getpid, WIDE).result(PATIENCE) != os.getpid()
    assert not wider.done()


def test_a_child_gives_the_same_model_ready_to_score(pool):
    rows = np.array([list(row.values())[1:] for row in pump_rows(200)])
    for method in METHODS:
        job = Job("first", [rows], [], recipe=Recipe(method=method))
        ours, theirs = job.run().modes[0].current, pool.submit(job.run, WIDE).result(PATIENCE).modes[0].current
        assert vars(theirs).keys() == vars(ours).keys()
        assert np.array_equal(theirs.judge(rows, None).score, ours.judge(rows, None).score), method


def test_a_child_outlasts_errors_and_signals_is_replaced_and_ends_when_idle(pool, monkeypatch):
    child = pool.submit(os.getpid, WIDE).result(PATIENCE)
    assert isinstance(pool.submit(partial(int, "x"), WIDE).exception(PATIENCE), ValueError)
    os.kill(child, signal.SIGTERM)
    assert pool.submit(os.getpid, WIDE).result(PATIENCE) == child
    assert isinstance(pool.submit(partial(os._exit, 1), WIDE).exception(PATIENCE), ChildProcessError)
    monkeypatch.setattr(fits, "IDLE", 0.05)
    child = pool.submit(os.getpid, WIDE).result(PATIENCE)
    eventually(lambda: not alive(child))
