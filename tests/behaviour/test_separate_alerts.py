"""Each fault is its own alert."""

import pytest

from tests.behaviour.plants import named
from tests.support.machines import DAY, HOUR, WEEK, during, growing, pump, row_at, watch_machine

FIRST, SECOND, REPAIR, END = (WEEK + hours * HOUR for hours in (6, 12, 17, 23))


@pytest.mark.parametrize(("repaired", "left"), [("vibration", "discharge"), ("discharge", "vibration")])
def test_a_second_fault_has_its_own_id_sensors_and_end(seed, repaired, left):
    tags = pump(seed, END)
    for sensor, shift, onset in (("vibration", 2, FIRST), ("discharge", 0.25, SECOND)):
        tags[sensor] += shift * during(END, onset, REPAIR if sensor == repaired else None)
    run = watch_machine(tags).until(REPAIR)
    assert [named(alert) for alert in run.warnings] == [["vibration"], ["discharge"]], run.said
    assert len({alert.id for alert in run.status.alerts}) == 2
    assert SECOND <= row_at(run.warnings[1]) < SECOND + HOUR
    run.until()
    assert [named(alert) for alert in run.status.alerts] == [[left]], run.said
    assert len(run.warnings) == 2 and run.alarm[FIRST + HOUR - WEEK :].all()


def test_a_fault_that_comes_back_is_a_new_alert(seed):
    tags = pump(seed, END + DAY)
    tags["vibration"] += during(END + DAY, FIRST, SECOND) + during(END + DAY, SECOND + DAY)
    run = watch_machine(tags).until()
    assert len({alert.id for alert in run.warnings}) == len(run.warnings) == 2, run.said


@pytest.mark.parametrize(("sensor", "size"), [("vibration", 2.5), ("discharge", 0.4), ("bearing", 10)])
def test_a_growing_fault_does_not_chatter(seed, sensor, size):
    rows = FIRST + 4 * DAY
    tags = pump(seed, rows)
    tags[sensor] += size * growing(rows, FIRST, rows)
    run = watch_machine(tags).until()
    assert [named(alert)[0] for alert in run.warnings] == [sensor], run.said
    assert len(run.alerts) <= 8 and run.status.alerts, run.said


def test_a_fault_that_shows_only_while_running_is_one_alert_across_stops(seed):
    rows = FIRST + 3 * DAY
    tags = pump(seed, rows)
    tags["vibration"] += during(rows, FIRST) * (tags["speed"] > 0)
    run = watch_machine(tags).until()
    assert len(run.warnings) == 1 and run.status.alerts, run.said
