"""Slow wear is told while it grows, and a season is not wear."""

import pytest

from tests.behaviour.plants import named
from tests.support.machines import DAY, WEEK, growing, pump, row_at, watch_machine

ONSET, REPAIR = WEEK + DAY, WEEK + 9 * DAY


@pytest.mark.parametrize("history", [WEEK, 0])
def test_fouling_is_told_before_it_is_half_grown_and_not_after_the_repair(seed, history):
    rows = REPAIR + 2 * DAY
    run = watch_machine(pump(seed, rows, fouling=12 * growing(rows, ONSET, REPAIR)), history).until(REPAIR)
    told = [alert for alert in run.warnings if row_at(alert) >= WEEK]
    assert told and ONSET < row_at(told[0]) < ONSET + 4 * DAY, run.said
    assert len(told) <= 2 and {named(alert)[0] for alert in told} == {"winding"}, run.said
    assert run.status.alerts
    before = run.warnings
    assert run.until().warnings == before and not run.status.alerts, run.said


@pytest.mark.parametrize("change", [12, -12])
def test_a_season_that_the_ambient_sensor_explains_raises_nothing(seed, change):
    rows = WEEK + 20 * DAY
    assert watch_machine(pump(seed, rows, season=change * growing(rows, WEEK, rows))).until().said == []


def test_a_season_does_not_hide_fouling(seed):
    cooler, fouling = -8 * growing(REPAIR, WEEK, REPAIR), 8 * growing(REPAIR, ONSET, REPAIR)
    run = watch_machine(pump(seed, REPAIR, season=cooler, fouling=fouling)).until()
    assert {named(alert)[0] for alert in run.warnings} == {"winding"}, run.said
