from concurrent.futures import Future

import numpy as np
import pytest

from streamer.errors import UserError
from tests.support.streams import NOISE, machine, watch

ONE_EPISODE = [("anomaly", "raised", "s2"), ("anomaly", "cleared", None)]


def test_an_episode_names_the_sensor_in_its_own_units():
    healthy = machine(0, 1500) * 4 + 100
    values = healthy.copy()
    values[1000:1200, 2] += 12
    run = watch(values)
    assert run.story == ONE_EPISODE
    raised, cleared = run.alerts
    assert (raised.since, raised.time) == ("2026-01-01T00:16:40Z", "2026-01-01T00:16:42Z")
    assert (cleared.id, cleared.seq, cleared.since) == (raised.id, 2, raised.since)
    sensor = raised.sensors[0]
    row = list(values[:, 2]).index(sensor.value)
    assert 1000 <= row <= 1002
    assert sensor.expected == pytest.approx(healthy[row, 2], abs=3 * 4 * NOISE)
    assert sensor.share > 0.8
    assert np.isnan(run.score[:500]).all() and np.isfinite(run.score[500:]).all()


def test_a_fault_near_the_limit_does_not_chatter():
    values = machine(1, 3000)
    values[1000:2500, 2] += 1.0
    assert watch(values).story == ONE_EPISODE


def test_bad_quality_on_the_sensor_at_fault_is_no_repair():
    values = machine(1, 1500)
    values[800:1300, 2] += 5
    values[900:950, 2] = values[1100:1120, 2] = np.nan
    assert watch(values).story == ONE_EPISODE


def test_a_spike_raises_nothing():
    values = machine(2, 1000)
    values[800, 2] += 1e9
    run = watch(values)
    assert run.score[500:].max() < 1
    assert run.story == []


def test_a_single_sensor():
    values = machine(3, 1500, sensors=1)
    values[1000:1200] += 12
    assert watch(values, ["s2"]).story == ONE_EPISODE


def test_constant_empty_and_patchy_sensors():
    values = machine(4, 1500)
    values[np.random.default_rng(4).random(values.shape) < 0.05] = np.nan
    values[:, 0], values[:, 1] = 3.0, np.nan
    values[1000:1200, 2] += 4
    assert watch(values).story == ONE_EPISODE


def test_a_row_with_no_readings_has_no_score():
    values = machine(5, 700)
    values[600] = np.nan
    assert np.flatnonzero(np.isnan(watch(values).score[500:])).tolist() == [100]


def test_a_failed_refit_leaves_the_last_model_in_place(caplog):
    fits = []

    def submit(fit, sensors):
        fits.append(Future())
        if len(fits) == 1:
            fits[0].set_result(fit())
        else:
            fits[-1].set_exception(np.linalg.LinAlgError("SVD did not converge"))
        return fits[-1]

    values = machine(6, 3000)
    values[2500:2700, 2] += 4
    assert watch(values, submit=submit).story == ONE_EPISODE
    assert len(fits) > 2 and "a fit failed" in caplog.text


def test_a_history_arms_the_asset():
    values = machine(7, 800)
    values[600:700, 2] += 4
    run = watch(values[500:], history=values[:500])
    assert run.story == ONE_EPISODE
    assert np.isfinite(run.score).all() and run.status.rows == 300


def test_a_short_history_is_refused():
    with pytest.raises(UserError, match="has 8 usable rows"):
        watch(history=machine(8, 8))


@pytest.mark.parametrize("warmup", range(10, 31, 4))
def test_the_shortest_warmups_give_a_model(warmup):
    assert np.isfinite(watch(machine(warmup, 40), warmup=warmup).score[warmup:]).all()
