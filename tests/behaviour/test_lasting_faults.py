"""A fault stays a fault."""

import pytest

from tests.behaviour.plants import KINDS, events, named, plant, pump
from tests.support.streams import watch


@pytest.mark.parametrize(("kind", "step"), [*((kind, 4) for kind in KINDS), ("plain", 1.5)])
def test_a_step_stands_for_fifty_warm_ups_and_clears_on_repair(seed, kind, step):
    values = plant(kind, seed, 26_500)
    values[1000:26_000, 2] += step
    alarm = watch(values).alarm
    assert alarm[1050:26_000].mean() == 1
    assert alarm[26_060:].mean() == 0


def test_a_blocked_valve_stands_through_load_changes(seed):
    run = watch(pump(seed, 31_500, "blocked_valve", range(1000, 31_000)), warmup=600)
    assert run.alarm[1050:31_000].mean() == 1
    assert run.alarm[31_060:].mean() == 0
    assert [alert.kind for alert in events(run)] == ["anomaly"]


@pytest.mark.parametrize("kind", ["plain", "wide", "autocorrelated"])
@pytest.mark.parametrize(("first", "second"), [(4, 4), (3, 10), (12, 4)])
def test_a_second_fault_is_a_second_alert(seed, kind, first, second):
    values = plant(kind, seed, 2500)
    values[1000:, 2] += first
    values[2000:, 5] -= second
    run = watch(values)
    assert [(alert.event, named(alert)) for alert in run.alerts] == [("raised", ["s2"]), ("raised", ["s5"])]
    assert len({alert.id for alert in run.status.alerts}) == 2
