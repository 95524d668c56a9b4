import pickle

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from streamer.replay import Quality
from streamer.replay.quality import Meter

NAN = np.nan


def measure(score, alarm, labels):
    return Quality.measure(np.array(score, float), np.array(alarm, bool), np.array(labels, float))


def test_figures_of_a_worked_example():
    quality = measure(
        score=[NAN, NAN, 3, 0, 1, 5, 2, 0, NAN, 0, 9],
        alarm=[0, 0, 1, 0, 0, 1, 1, 0, 0, 0, 1],
        labels=[1, 0, 0, 0, 1, 2, 0, 0, 1, 0, NAN],
    )
    assert quality.detected == 1 / 3
    assert quality.far == 2 / 5
    assert quality.f1 == 2 / 6
    assert quality.caught == 1 / 3  # labels 1 and 2 are two faults
    assert quality.false_alerts == 1
    assert quality.ap == pytest.approx((1 + 2 / 4 + 3 / 8) / 3)


@pytest.mark.parametrize(
    ("raises", "expected"),
    [
        ([0], (0, 0, 0)),  # in the warm-up
        ([2], (0, 0, 1)),  # it stands through the faults, and tells of neither
        ([3, 3, 4], (1, 2, 0)),
        ([4, 11], (2, 0, 0)),  # one for each of two adjacent faults
        ([14], (1, 0, 0)),  # three rows past the end
        ([15], (0, 0, 1)),
        ([16], (0, 0, 0)),  # unlabelled
    ],
)
def test_what_the_operator_is_told(raises, expected):
    labels = np.array([0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 2, 0, 0, 0, 0, NAN])
    meter = Meter()
    meter.add(np.append(NAN, np.ones(16)), np.ones(17, bool), labels, raises, infos=[0, 1, 9])
    quality = meter.quality()
    assert (quality.told, quality.repeats, quality.false_raises) == expected
    assert (quality.faults, quality.infos) == (2, 2)


def test_counts_are_pooled_and_average_precision_is_averaged():
    found = measure([0, 2], [0, 1], [0, 1])
    missed = measure([1, 1, 1, 1], [0, 0, 0, 0], [0, 1, 1, 1])
    healthy = measure([2, 0], [1, 0], [0, 0])
    pooled = sum([found, missed, healthy], Quality())
    assert (pooled.detected, pooled.far, pooled.caught, pooled.false_alerts) == (1 / 4, 1 / 4, 1 / 2, 1)
    assert pooled.ap == pytest.approx((1 + 3 / 4) / 2)
    assert (healthy.detected, healthy.caught, healthy.ap) == (None, None, None)


@pytest.mark.parametrize("seed", range(20))
def test_figures_do_not_depend_on_how_the_rows_are_cut(seed):
    random = np.random.default_rng(seed)
    score, alarm = random.normal(size=300).round(1), random.random(300) < 0.6
    labels = random.choice([0, 1, NAN], 300, p=[0.4, 0.5, 0.1])
    score[:20] = NAN
    meter, onsets = Meter(), alarm & ~np.append(False, alarm[:-1])
    for part in np.split(np.arange(300), np.sort(random.integers(300, size=60))):
        meter.add(score[part], alarm[part], labels[part], np.flatnonzero(onsets[part]))
    assert meter.quality() == Quality.measure(score, alarm, labels)
    counted = ~np.isnan(score + labels)
    assert meter.quality().ap == pytest.approx(average_precision_score(labels[counted], score[counted]))


def test_a_long_recording_takes_bounded_memory_and_keeps_its_average_precision():
    random = np.random.default_rng(0)
    fault = random.random(600_000) < 0.05
    score, meter = random.lognormal(fault - 1.0, 0.5), Meter()
    for part in np.split(np.arange(len(fault)), 30):
        meter.add(score[part], score[part] > 1, fault[part].astype(float))
        assert len(pickle.dumps(meter)) < 3_300_000
    assert meter.quality().ap == pytest.approx(average_precision_score(fault, score), abs=1e-4)
