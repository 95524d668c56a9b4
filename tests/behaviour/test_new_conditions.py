"""A new condition is not a fault, and a fault is not a new condition."""

import pytest

from tests.behaviour.plants import events, named
from tests.support.machines import DAY, HOUR, WEEK, during, extruder, pump, row_at, watch_machine

NEW = WEEK + 8 * HOUR
FASTER = [(NEW + day * DAY, NEW + day * DAY + 10 * HOUR, 1520) for day in (0, 2)]


def raised(run):
    return [(alert.kind, alert.severity) for alert in events(run)]


@pytest.mark.parametrize("conditions", [(), ("speed",)])
def test_a_new_speed_is_said_once_and_learned(seed, conditions):
    run = watch_machine(pump(seed, WEEK + 4 * DAY, speed=FASTER), conditions=conditions).until()
    assert raised(run) == [("novelty", "info")], run.said
    assert "speed" in named(run.alerts[0]) and NEW <= row_at(run.alerts[0]) < NEW + HOUR
    assert not run.alarm.any() and not run.status.alerts


@pytest.mark.parametrize("conditions", [(), ("product",)])
def test_a_new_product_is_said_once_and_learned(seed, conditions):
    tags = extruder(seed, WEEK + 4 * DAY, runs=[(start, end, "rod") for start, end, _ in FASTER])
    run = watch_machine(tags, conditions=conditions).until()
    assert raised(run) == [("novelty", "info")], run.said
    assert "product" in named(run.alerts[0]) and not run.status.alerts
    assert "e+15" not in run.alerts[0].message and "7770000" not in run.alerts[0].message.replace(",", "")


def test_a_fault_is_found_at_a_speed_that_was_new(seed):
    rows, onset = FASTER[1][1], FASTER[1][0] + 4 * HOUR
    tags = pump(seed, rows, speed=FASTER)
    tags["vibration"] += 0.8 * during(rows, onset)
    run = watch_machine(tags).until()
    assert [named(alert) for alert in run.warnings] == [["vibration"]], run.said
    assert row_at(run.warnings[0]) >= onset


@pytest.mark.parametrize(("sensor", "shift", "after"), [("water", 4, HOUR // 2), ("melt", -15, 8 * HOUR)])
def test_watching_goes_on_while_a_new_product_is_learned(seed, sensor, shift, after):
    rows = NEW + 12 * HOUR
    tags = extruder(seed, rows, runs=[(NEW, rows, "rod")])
    tags[sensor] += shift * during(rows, NEW + after)
    run = watch_machine(tags).until()
    assert [named(alert)[0] for alert in run.warnings] == [sensor], run.said


@pytest.mark.parametrize(("history", "onset"), [(0, 18 * HOUR), (WEEK, NEW)], ids=["first day", "with history"])
@pytest.mark.parametrize(("sensor", "shift"), [("vibration", 1.5), ("bearing", 8)])
def test_a_fault_is_never_learned_and_clears_when_repaired(seed, history, onset, sensor, shift):
    repair = onset + 6 * DAY
    tags = pump(seed, repair + 5 * HOUR)
    tags[sensor] += shift * during(repair + 5 * HOUR, onset, repair)
    run = watch_machine(tags, history).until()
    own = [alert for alert in run.warnings if named(alert)[0] == sensor]
    assert len(own) == 1 and onset <= row_at(own[0]) < onset + HOUR, run.said
    last = run.life(own[0])[-1]
    assert last.event == "cleared" and row_at(last) >= repair, run.said


def test_many_readings_that_depart_at_a_familiar_speed_are_a_fault(seed):
    rows = NEW + 2 * DAY
    run = watch_machine(pump(seed, rows, head_loss=0.2 * during(rows, NEW))).until()
    assert run.warnings and not events(run, "novelty"), run.said
    assert run.life(run.warnings[0])[-1].event != "cleared"
