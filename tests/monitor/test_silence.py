from datetime import timedelta

import numpy as np
import pytest

from streamer.records import Command, Outage
from streamer.settings import Running
from tests.support.gateway import Gateway, nanoseconds
from tests.support.streams import machine

SILENCE = [("silence", "raised", None), ("silence", "cleared", None)]
PUMPS = ("unit", "second", "third")


def test_a_gap_far_beyond_those_seen():
    values = machine(0, 900)
    gateway = Gateway().lines(values[:400]).wait(450)
    assert gateway.story == []
    assert (gateway.wait(470).status.state, gateway.status.score) == ("silent", None)
    assert gateway.lines(values[800:], 800).story == SILENCE
    assert gateway.alerts[0].since == "2026-01-01T00:06:39Z" and gateway.status.state == "scoring"


def test_a_slow_feed_is_not_silent():
    gateway = Gateway()
    for index, row in enumerate(machine(0, 30)):
        gateway.line(600 * index, row)
    assert gateway.story == []


def test_stale_after_holds_even_before_the_first_reading():
    gateway = Gateway(stale_after=timedelta(seconds=5))
    assert gateway.wait(5).story == []
    assert gateway.wait(7).lines(machine(0, 3), 8).story == SILENCE


def test_a_gateway_that_only_repeats_itself_is_silent():
    values = machine(0, 100)
    gateway = Gateway().lines(values)
    for second in range(100, 200):
        gateway.line(99, values[99], second)
    assert gateway.story == SILENCE[:1]


def test_time_spent_disconnected_is_no_silence():
    gateway = Gateway().lines(machine(0, 100))
    gateway.now = 5000
    gateway.monitor.connected(nanoseconds(5000))
    assert gateway.wait(5050).story == []
    assert gateway.wait(5070).story == SILENCE[:1]


def test_a_stopped_machine_is_paused_not_silent():
    gateway = Gateway(running=Running("speed", 100), stale_after=timedelta(seconds=30))
    for second, row in enumerate(machine(0, 400, 2) + 1400):
        gateway.tags(second, [("speed", second, row[0]), ("level", second, row[1])])
    gateway.tags(400, [("speed", 400, 0.0)])
    status = gateway.wait(5000).status
    assert (gateway.story, status.state, status.score, status.blind) == ([], "paused", None, False)


def stopped(seconds):
    """A machine that has run, and whose gateway goes on polling it at rest."""
    values = machine(0, 400 + seconds, 2) + 1400
    values[400:, 0] = 0
    return Gateway(running=Running("s0", 100, timedelta(0))).lines(values)


def test_a_gateway_that_kept_reporting_during_a_stop_and_dies_is_silent():
    gateway = stopped(100).wait(600)
    assert (gateway.story, gateway.status.state) == (SILENCE[:1], "silent")
    gateway.lines([[0, 1400]] * 5, 700)
    assert (gateway.story, gateway.status.state) == (SILENCE, "paused")


@pytest.mark.parametrize(("lost", "names"), [([np.nan, 1400], None), ([1400], ["s1"])], ids=["bad", "left out"])
def test_a_running_sensor_that_is_lost_during_a_stop_is_named_until_it_returns(lost, names):
    gateway = stopped(100).lines([lost] * 150, 500, names=names)
    (alert,) = gateway.status.alerts
    assert (alert.kind, alert.sensors[0].name) == ("sensor", "s0") and "nothing is scored" in alert.message
    assert gateway.lines([[0, 1400]] * 3, 650).story == [("sensor", "raised", "s0"), ("sensor", "cleared", None)]


def test_a_running_sensor_that_never_comes_is_named_until_the_asset_is_forgotten():
    gateway = Gateway(running=Running("sped", 100)).lines(machine(0, 100, 2))
    assert "no good reading of sped" in gateway.status.alerts[0].message
    gateway.results += gateway.monitor.command(Command("unit", "forget"))
    assert gateway.wait(110).story == [("sensor", "raised", "sped"), ("sensor", "cleared", None)]


@pytest.mark.parametrize("name", ["overflow", "speed"])
def test_a_name_never_excuses_silence(name):
    values = machine(0, 400, 2)
    values[-1, 0] = 0
    assert Gateway().lines(values, names=[name, "level"]).wait(500).story == SILENCE[:1]


def test_a_flag_at_zero_is_no_sign_of_a_stop():
    values = np.c_[machine(0, 400, 2), np.zeros(400)]
    assert Gateway().lines(values, names=["a", "b", "overflow_alarm"]).wait(500).story == SILENCE[:1]


def feed_all(gateway, seconds, assets=PUMPS):
    for second in seconds:
        for asset in assets:
            gateway.line(second, [np.sin(second), np.cos(second)], asset=asset)


def test_one_dead_gateway_gives_one_alert():
    gateway = Gateway(PUMPS)
    feed_all(gateway, range(100))
    assert gateway.wait(1000).story == SILENCE[:1]
    assert "second, third" in gateway.alerts[0].message
    assert {gateway.monitor.status(asset).state for asset in PUMPS} == {"silent"}
    feed_all(gateway, range(1000, 1200))
    assert gateway.story == SILENCE


def test_an_asset_that_does_not_return_with_the_rest_gets_its_own_alert():
    gateway = Gateway(PUMPS)
    feed_all(gateway, range(100))
    feed_all(gateway, range(1000, 1200), PUMPS[:2])
    assert [(a.asset, a.event) for a in gateway.alerts] == [
        ("unit", "raised"),
        ("unit", "cleared"),
        ("third", "raised"),
    ]


def test_an_outage_in_the_name_of_a_stand_in_is_withdrawn():
    gateway = Gateway(stale_after=timedelta(seconds=30))
    for message in ("waiting for a birth", ""):
        gateway.results += gateway.monitor.outage(Outage(("unit",), message, nanoseconds(1)))
    assert gateway.wait(100).story == SILENCE and gateway.status.withdrawn


def test_a_death_gives_one_alert_at_once():
    gateway = Gateway(PUMPS)
    feed_all(gateway, range(100))
    for _ in range(2):
        gateway.results += gateway.monitor.outage(Outage(PUMPS, "the node has died", nanoseconds(100)))
    assert [alert.message for alert in gateway.wait(1000).alerts] == ["unit: the node has died"]
    feed_all(gateway, range(1000, 1200))
    assert gateway.story == SILENCE
