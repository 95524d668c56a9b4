from pathlib import Path

import pytest

from streamer.feeds.tables import Recording
from streamer.records import Alert
from streamer.replay import evaluate, replay
from streamer.settings import Settings

SAMPLES = Path(__file__).parents[2] / "replay_data"


def play(name):
    events = []
    outcome = replay(Recording(SAMPLES / f"{name}.csv", label="label"), Settings(warmup=600), listeners=[events.append])
    return outcome, [event for event in events if isinstance(event, Alert)]


@pytest.mark.parametrize(
    ("fault", "sensors"),
    [
        ("blocked_valve", {"flow", "discharge_pressure"}),
        ("bearing_wear", {"vibration", "bearing_temperature"}),
    ],
)
def test_each_fault_is_found_with_its_sensor_and_clears(fault, sensors):
    outcome, alerts = play(fault)
    assert alerts[0].sensors[0].name in sensors
    assert alerts[-1].event == "cleared"
    assert (outcome.quality.caught, outcome.quality.false_alerts) == (1, 0)
    assert (outcome.quality.told, outcome.quality.false_raises) == (1, 0)


def test_load_changes_raise_nothing():
    quality = evaluate(SAMPLES / "healthy.csv", Settings(warmup=600))
    assert quality.healthy_rows > 800
    assert quality.far == 0


def test_training_on_another_recording_scores_from_the_first_row():
    quality = evaluate(SAMPLES / "bearing_wear.csv", train=SAMPLES / "healthy.csv", label="label")
    assert quality.healthy_rows + quality.fault_rows == 1500
    assert quality.detected > 0.7


def test_a_stuck_sensor_is_reported_as_such():
    _, alerts = play("stuck_sensor")
    assert [(alert.kind, alert.event) for alert in alerts] == [("sensor", "raised"), ("sensor", "cleared")]
    assert [sensor.name for sensor in alerts[0].sensors] == ["discharge_pressure"]
