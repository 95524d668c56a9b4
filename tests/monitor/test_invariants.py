"""Results depend on the readings alone: not on block cuts, later rows, column order, units or the speed of fits."""

import numpy as np
import pytest

from streamer.settings import Running
from tests.support.streams import SlowFits, machine, watch

SEEDS = range(6)


def eventful(seed):
    """Faults, spikes, holes, a stuck sensor, a stop and a constant, with the settings to watch them by."""
    random = np.random.default_rng(seed)
    values = machine(seed, 2500, sensors=int(random.integers(4, 9)))
    values[random.random(values.shape) < 0.002] += 9
    values[800:900, 1] += 4
    values[850:900, 2] -= 5
    values[1300:1400, 0] = values[1300, 0]
    values[1700:1760, 3] = np.nan
    values[2000:2100, 2] += np.linspace(0, 6, 100)
    values[random.random(values.shape) < 0.003 * (seed % 2)] = np.nan
    values = np.column_stack((values, np.full(len(values), 7.0)))
    values[1500:1550, -1] = 0
    values[2300:2330, -1] = 8
    names = [f"s{index}" for index in range(values.shape[1] - 1)] + ["on"]
    return values, names, {"warmup": [300, None, 400][seed % 3], "running": Running("on", 1)}


def assert_same(one, other, rows=None):
    np.testing.assert_allclose(one.score[:rows], other.score, rtol=1e-6, atol=1e-6)
    assert (one.alarm[:rows] == other.alarm).all()


def outline(run):
    return [(a.id, a.seq, a.event, a.time, a.since, [s.name for s in a.sensors]) for a in run.alerts]


@pytest.mark.parametrize("seed", SEEDS)
def test_block_cuts_change_nothing(seed):
    values, names, settings = eventful(seed)
    whole, cut = watch(values, names, **settings), watch(**settings)
    pieces = len(values) - 1 if seed == 0 else 10 * seed**2
    for block in np.split(values, np.sort(np.random.default_rng(seed).choice(len(values), pieces, replace=False))):
        cut.feed(block, names)
    assert {alert.kind for alert in whole.alerts} >= {"anomaly", "sensor"}
    assert_same(whole, cut)
    assert whole.alerts == cut.alerts


@pytest.mark.parametrize("seed", SEEDS)
def test_later_rows_change_nothing(seed):
    values, names, settings = eventful(seed)
    rows = int(np.random.default_rng(seed).integers(820, 2400))
    whole, start = watch(values, names, **settings), watch(values[:rows], names, **settings)
    assert_same(whole, start, rows)
    assert start.alerts and whole.alerts[: len(start.alerts)] == start.alerts


@pytest.mark.parametrize("seed", SEEDS)
def test_column_order_changes_nothing(seed):
    values, names, settings = eventful(seed)
    whole, shuffled = watch(values, names, **settings), watch(**settings)
    random = np.random.default_rng(seed)
    for block in np.array_split(values, 3):
        order = random.permutation(len(names))
        shuffled.feed(block[:, order], [names[index] for index in order])
    assert_same(whole, shuffled)
    assert whole.alerts == shuffled.alerts


@pytest.mark.parametrize("seed", SEEDS)
def test_units_change_nothing(seed):
    values, names, settings = eventful(seed)
    random = np.random.default_rng(seed)
    converted = values.copy()
    converted[:, :-1] = (values[:, :-1] + random.normal(0, 300, len(names) - 1)) * 10 ** random.uniform(
        -6, 6, len(names) - 1
    )
    one, other = watch(values, names, **settings), watch(converted, names, **settings)
    assert_same(one, other)
    assert outline(one) == outline(other)


@pytest.mark.parametrize("seed", SEEDS[:3])
def test_late_fits_change_nothing(seed):
    values, names, settings = eventful(seed)
    fits = SlowFits()
    late = watch(submit=fits.submit, **settings)
    for block in np.array_split(values, 7):
        late.feed(block, names)
    assert len(late.score) < len(values)
    fits.finish(late)
    whole = watch(values, names, **settings)
    assert_same(whole, late)
    assert whole.alerts == late.alerts
