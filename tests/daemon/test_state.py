import errno
import os
import shutil
from pathlib import Path

import pytest

from streamer.daemon import Daemon, checkpointer
from streamer.errors import UserError
from tests.support import eventually
from tests.support.restarts import ROWS, Plant

RELEASED = sorted((Path(__file__).parent / "saved").glob("format-?"))


@pytest.fixture
def plant(tmp_path, mosquitto, connect_peer):
    return Plant(tmp_path, mosquitto, connect_peer(mosquitto, "streamer/#"))


@pytest.mark.parametrize("killed", [False, True])
def test_restarts_keep_the_warmup_the_model_and_the_standing_alert(plant, killed):
    before = None
    for start, end in ((0, 120), (120, 250), (250, 400), (400, 700)):
        with plant.running(killed=killed) as assets:
            assert assets.get("pump7") == before
            plant.send(start, end)
            before = assets["pump7"]
    assert before.rows == 700 and plant.story(2) == [("raised", 1), ("cleared", 2)]


def test_messages_sent_while_it_was_down_are_scored(plant):
    with plant.running():
        plant.send(0, 250)
    plant.peer.publish("plant/pump7", *ROWS[250:])
    with plant.running():
        assert plant.story(2) == [("raised", 1), ("cleared", 2)]


def test_events_wait_on_disk_for_the_broker(plant, connect_peer, monkeypatch):
    monkeypatch.setattr("streamer.daemon.link.Link.publish", lambda *_: None)
    with plant.running():
        plant.send(0, 700)
    monkeypatch.undo()
    for _ in range(2):
        with plant.running():
            assert plant.story(2) == [("raised", 1), ("cleared", 2)]
    assert len(plant.peer.payloads("streamer/alerts/pump7")) == 2


def test_a_broker_that_sends_one_message_at_a_time_is_not_kept_waiting(plant, monkeypatch):
    monkeypatch.setattr(checkpointer, "_SYNC_EVERY", 0.5)
    monkeypatch.setattr("streamer.daemon.broker.RECEIVE_MAXIMUM", 1)
    with plant.running():
        plant.send(0, 300)


def test_a_second_daemon_is_refused(plant):
    with plant.running(), pytest.raises(UserError, match="Another streamer is using"):
        Daemon(plant.config())


def test_state_from_a_newer_release_is_refused_untouched(plant):
    with plant.running():
        plant.send(0, 50)
    snapshot = plant.state / "snapshot"
    snapshot.write_bytes(snapshot.read_bytes().replace(b"state 2\n", b"state 99\n", 1))
    before = {path: path.read_bytes() for path in plant.state.iterdir()}
    with pytest.raises(UserError, match="newer streamer"):
        Daemon(plant.config())
    assert {path: path.read_bytes() for path in plant.state.iterdir()} == before


def flipped(data):
    at = len(data) * 9 // 10
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize(
    ("name", "harm", "kept"),
    [
        ("snapshot", flipped, {"a", "b"}),
        ("snapshot", lambda data: data[:-100], {"a", "b"}),
        ("snapshot", lambda data: data[: len(data) * 6 // 10], {"a"}),
        ("snapshot", lambda data: data[:40] + data[50:], {"a", "b"}),
        ("snapshot", lambda data: b"", set()),
        ("journal", lambda data: bytes(len(data)), {"a", "b"}),
        ("client_id", lambda data: b"\xff" * 10, {"a", "b"}),
    ],
)
def test_a_damaged_file_is_set_aside_and_the_rest_is_used(plant, caplog, name, harm, kept):
    with plant.running():
        plant.send(0, 250, "ab")
    damaged = harm((plant.state / name).read_bytes())
    (plant.state / name).write_bytes(damaged)
    with plant.running() as assets:
        plant.peer.publish("plant/a", ROWS[250])
        plant.peer.publish("plant/b", ROWS[250])
        eventually(lambda: plant.daemon.store.messages == 2)
        assert {name for name, status in assets.items() if status.state == "scoring"} == kept
    assert [path.read_bytes() for path in plant.state.glob("*.damaged-*")] == [damaged]
    assert f"{name} is damaged" in caplog.text


def test_a_journal_cut_short_by_a_power_failure_is_no_damage(plant):
    with plant.running(killed=True):
        plant.send(0, 250)
        plant.send(250, 251)
    journal = plant.state / "journal"
    data = journal.read_bytes()
    journal.write_bytes(data[: data.rindex(b"plant/pump7")])
    with plant.running() as assets:
        assert assets["pump7"].state == "scoring" and assets["pump7"].rows >= 250
    assert not list(plant.state.glob("*.damaged-*"))


@pytest.mark.parametrize("extra", ['sensitivity = "low"', 'ignore = ["current"]', 'stale_after = "1h"', "warmup = 300"])
def test_a_change_that_leaves_the_model_valid(plant, extra):
    with plant.running(killed=True):
        plant.send(0, 250)
    with plant.running(extra=extra) as assets:
        assert assets["pump7"].state == "scoring"
        plant.send(250, 700)
        assert plant.story(2) == [("raised", 1), ("cleared", 2)]


def test_a_change_that_does_not_is_named(plant, caplog):
    with plant.running(killed=True):
        plant.send(0, 400)
    with plant.running(extra='period = "5s"') as assets:
        assert assets["pump7"].state == "warming" and plant.story(2) == [("raised", 1), ("cleared", 2)]
    assert "pump7: its period has changed" in caplog.text


def test_a_model_outlasts_a_mistaken_topic_and_follows_a_new_one(plant, caplog):
    with plant.running():
        plant.send(0, 250)
    with plant.running(topic="plnat/{asset}") as assets:
        assert not assets and "Its model is kept" in caplog.text
        plant.peer.publish("plant/pump7", ROWS[250])
    with plant.running(topic="site/{asset}"):
        plant.send(250, 700, topic="site/")
        assert plant.story(2) == [("raised", 1), ("cleared", 2)]
        assert not any(plant.daemon.store.rejected.values())


def test_saved_state_wins_over_a_history(plant):
    lines = [",".join(ROWS[0]), *(",".join(map(str, row.values())) for row in ROWS[:250])]
    (plant.folder / "pump7.csv").write_text("\n".join(lines))
    with plant.running(extra='train = "{asset}.csv"') as assets:
        plant.peer.publish("plant/pump7", *ROWS[290:350])
        assert plant.story(1) == [("raised", 1)]
    (plant.folder / "pump7.csv").unlink()
    with plant.running(extra='train = "{asset}.csv"') as assets:
        assert assets["pump7"].state == "scoring" and assets["pump7"].alerts


def test_a_full_disk_degrades_health_and_alerts_still_go_out(plant, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(checkpointer, "_RETRY", 0.1)
    with plant.running(killed=True):
        plant.send(0, 100)
        with monkeypatch.context() as disk:
            disk.setattr(os, "fsync", full)
            plant.send(100, 400)
            assert plant.story(1) == [("raised", 1)]
            assert plant.daemon.problem() == "cannot save state: No space left on device"
        eventually(lambda: plant.daemon.problem() is None)
    with plant.running() as assets:
        assert assets["pump7"].rows == 400 and assets["pump7"].alerts


@pytest.mark.parametrize("saved", RELEASED, ids=lambda path: path.name)
def test_each_released_format_resumes_with_its_standing_alert(plant, caplog, saved):
    """Never make these files again. Each has rows 0 to 350 in its snapshot, and 50 more in its journal."""
    shutil.copytree(saved, plant.state)
    with plant.running() as assets:
        (alert,) = assets["pump7"].alerts
        assert (alert.id, alert.sensors[0].name) == ("pump7-anomaly-1767225900000", "flow")
        assert (assets["pump7"].state, assets["pump7"].rows) == ("scoring", 400)
        plant.send(400, 700)
        assert plant.peer.expect("streamer/alerts/pump7", event="cleared")["id"] == alert.id
    assert "ERROR" not in caplog.text
