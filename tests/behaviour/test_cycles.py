"""A cycle that changes is told, though each of its rows may be normal."""

from tests.behaviour.plants import named
from tests.support.machines import DAY, HOUR, WEEK, compressor, during, row_at, vessel, watch_machine

ONSET, REPAIR, END = WEEK + DAY + 8 * HOUR, WEEK + 3 * DAY + 12 * HOUR, WEEK + 5 * DAY


def check(run, tag):
    assert 1 <= len(run.warnings) <= 2, run.said
    assert all(ONSET <= row_at(alert) < REPAIR for alert in run.warnings), run.said
    assert row_at(run.warnings[0]) < ONSET + 12 * HOUR, run.said
    assert any(alert.kind == "anomaly" and tag & set(named(alert)) for alert in run.warnings), run.said
    assert run.alarm[ONSET + 12 * HOUR - WEEK : REPAIR - WEEK].all() and not run.status.alerts, run.said


def test_a_compressor_loaded_69_percent_of_the_time_instead_of_50(seed):
    check(watch_machine(compressor(seed, END, leak=0.19 * during(END, ONSET, REPAIR))).until(), {"loaded"})


def test_a_compressor_with_no_state_tag_is_told_by_its_current_or_pressure(seed):
    tags = compressor(seed, END, leak=0.19 * during(END, ONSET, REPAIR))
    del tags["loaded"]
    check(watch_machine(tags).until(), {"current", "line"})


def test_a_heat_up_of_64_minutes_instead_of_44(seed):
    check(watch_machine(vessel(seed, END, heat_up=44 + 20 * during(END, ONSET, REPAIR))).until(), {"step", "contents"})
