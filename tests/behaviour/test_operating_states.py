"""Stops, starts, loads, recipes and phases are learned, with no configuration."""

import numpy as np
import pytest

from streamer.settings import Running
from tests.behaviour.plants import named
from tests.support.machines import (
    DAY,
    HOUR,
    PUMP_NOISE,
    WEEK,
    compressor,
    during,
    extruder,
    pump,
    row_at,
    vessel,
    watch_machine,
)

ONSET = WEEK + 9 * HOUR


@pytest.mark.parametrize("machine", [pump, compressor, vessel, extruder])
def test_a_healthy_machine_is_scored_and_raises_nothing(seed, machine):
    run = watch_machine(machine(seed, WEEK + 4 * DAY)).until()
    assert run.said == []
    assert run.status.state == "scoring" and np.isfinite(run.score).mean() > 0.6


@pytest.mark.parametrize("machine", [pump, compressor, vessel, extruder])
def test_with_no_history_a_healthy_machine_is_quiet_after_two_days(seed, machine):
    run = watch_machine(machine(seed, 6 * DAY), history=0).until()
    assert len(run.warnings) <= 1 and all(row_at(alert) < 2 * DAY for alert in run.warnings), run.said
    assert run.status.state == "scoring" and not run.status.alerts


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("sensor", PUMP_NOISE)
def test_a_bias_of_six_noise_deviations_is_found_and_named(seed, sensor, sign):
    tags = pump(seed, ONSET + 6 * HOUR)
    tags[sensor][ONSET:] += sign * 6 * PUMP_NOISE[sensor]
    run = watch_machine(tags).until()
    assert [named(alert)[0] for alert in run.warnings] == [sensor], run.said
    assert row_at(run.warnings[0]) >= ONSET and run.status.alerts


def test_a_reading_that_suits_another_product_is_a_fault(seed):
    rows = WEEK + 8 * HOUR
    tags = extruder(seed, rows)
    tags["die"] += 25 * during(rows, WEEK + 3 * HOUR)  # pipe, at the pressure of sheet
    run = watch_machine(tags).until()
    assert [named(alert)[0] for alert in run.warnings] == ["die"], run.said
    assert run.warnings[0].sensors[0].expected == pytest.approx(180, abs=8)


def test_no_decision_rests_on_a_name(seed):
    tags = pump(seed, ONSET + 6 * HOUR)
    tags["bearing"][ONSET:] += 3
    names = list(tags)
    runs = [
        watch_machine(dict(zip(each, tags.values(), strict=True))).until()
        for each in (names, [f"t{number}" for number in range(len(names))], names[::-1])
    ]
    for run in runs[1:]:
        np.testing.assert_allclose(run.score, runs[0].score)
        assert [row_at(alert) for alert in run.alerts] == [row_at(alert) for alert in runs[0].alerts] != []


def test_running_still_pauses_the_scoring(seed):
    tags = pump(seed, ONSET + 6 * HOUR)
    tags["power"][ONSET:] += 1
    run = watch_machine(tags, running=Running("speed", 500)).until(WEEK + 3 * HOUR)
    assert run.status.state == "paused"
    assert [named(alert)[0] for alert in run.until().warnings] == ["power"], run.said
