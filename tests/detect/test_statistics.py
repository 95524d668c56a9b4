import numpy as np
import pytest

from streamer.detect.statistics import Averages, statistics


@pytest.mark.parametrize("reference", [-500.0, -4.0, 0.0, 4.0, 500.0])
def test_a_held_sensor_that_reads_as_expected_is_calm_wherever_its_fault_began(reference):
    residuals, one = np.random.default_rng(0).normal(size=(200, 1)), np.ones(1)
    tests, *_ = statistics(Averages.resting(reference * one), residuals, np.ones(200), one, 15 * one, one > 0)
    assert tests[:, 100:].max() < 3
