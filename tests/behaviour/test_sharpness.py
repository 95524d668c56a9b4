"""The status says how small a shift would be noticed, and what the warm-up set aside."""

import pytest

from tests.support.machines import DAY, HOUR, PUMP_NOISE, WEEK, during, extruder, pump, watch_machine

ONSET = WEEK + 6 * HOUR


@pytest.mark.parametrize("sensor", PUMP_NOISE)
def test_the_smallest_shift_is_true_within_a_factor_of_two(seed, sensor):
    rows = ONSET + 16 * HOUR
    healthy = pump(seed, rows)
    smallest = watch_machine(healthy).until(ONSET).status.smallest_shifts[sensor]
    half, twice = (
        watch_machine(healthy | {sensor: healthy[sensor] + factor * smallest * during(rows, ONSET)}).until()
        for factor in (0.5, 2)
    )
    assert twice.warnings and not half.warnings, (smallest, half.said)


def test_a_text_tag_has_no_smallest_shift(seed):
    shifts = watch_machine(extruder(seed, ONSET)).until().status.smallest_shifts
    assert {"die", "torque", "melt", "water"} <= shifts.keys() and "product" not in shifts


def test_a_burst_in_the_warm_up_is_said_to_be_set_aside(seed):
    rows, burst = WEEK + DAY, 3 * DAY + 10 * HOUR  # on 4 January
    tags = pump(seed, rows)
    tags["vibration"] += 3 * (during(rows, burst, burst + 2 * HOUR) + during(rows, ONSET))
    run = watch_machine(tags).until()
    assert "2026-01-04" in (run.status.set_aside or "")
    assert len(run.warnings) == 1, run.said


def test_stops_are_not_set_aside(seed):
    status = watch_machine(pump(seed, ONSET)).until().status
    assert status.state == "scoring" and status.set_aside is None
