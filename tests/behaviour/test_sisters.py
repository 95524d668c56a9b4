"""A machine can start from its sister's model, and `relearn` respects a long history."""

import pytest

from streamer.records import Notice
from tests.behaviour.plants import named
from tests.support.machines import DAY, HOUR, WEEK, during, pump, row_at, watch_machine

START = WEEK + 8 * HOUR


def sister_of(seed, rows):
    """Another pump on another duty, within build tolerance."""
    tags = pump(seed + 100, rows)
    return tags | {"vibration": 1.2 * tags["vibration"], "bearing": tags["bearing"] + 3}


def test_a_sister_is_scored_within_an_hour_and_gives_no_false_warning(seed):
    second = watch_machine(pump(seed, START)).until().sister(sister_of(seed, START + 4 * DAY), START)
    assert second.until(START + HOUR).status.score is not None
    assert second.until().warnings == [], second.said


@pytest.mark.parametrize(("sensor", "shift"), [("vibration", 1.5), ("discharge", 0.4), ("bearing", 8)])
def test_a_sister_warns_of_a_fault_in_its_second_hour(seed, sensor, shift):
    rows, onset = START + 3 * HOUR, START + HOUR + 10
    tags = sister_of(seed, rows)
    tags[sensor] += shift * during(rows, onset)
    second = watch_machine(pump(seed, START)).until().sister(tags, START).until()
    assert [named(alert)[0] for alert in second.warnings] == [sensor], second.said
    assert onset <= row_at(second.warnings[0]) < onset + HOUR


def test_a_sister_leaves_the_first_machine_as_it_was(seed):
    tags = pump(seed, START + DAY)
    alone, first = watch_machine(tags).until(START).until(), watch_machine(tags).until(START)
    first.sister(sister_of(seed, START + DAY), START).until()
    assert first.until().score.tobytes() == alone.score.tobytes()


def test_relearn_after_a_long_history_is_not_silently_short(seed):
    rows, onset = START + 10 * DAY, START + 9 * DAY
    tags = pump(seed, rows)
    tags["vibration"] += during(rows, onset)
    run = watch_machine(tags).until(START)
    before = len(run.results)
    status = run.command("relearn").until(START + 12 * HOUR).status
    told = status.note or status.reason or any(isinstance(each, Notice) for each in run.results[before:])
    assert status.state == "warming" or told
    assert [(named(alert)[0], row_at(alert) >= onset) for alert in run.until().warnings] == [("vibration", True)]
