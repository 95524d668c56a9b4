"""A plant saved by an earlier release goes on as if it had never stopped. Only what a user would see is asserted."""

import errno
import os
import shutil
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import pytest
from msgspec.structs import replace

from streamer.config import Metrics, Mqtt, State
from streamer.daemon import Daemon
from streamer.daemon.entries import Ordered, Tick
from streamer.daemon.recovery import recover
from streamer.daemon.state import format1
from streamer.daemon.state.folder import Folder
from streamer.records import Alert, Command, Notice, rfc3339
from tests.daemon.saved.simulated import ASSETS, BEGINS, CONFIG, END, FAULTY, METHODS, REPAIR, Feed, nanoseconds

SAVED = Path(__file__).parent / "saved" / "format-1-plant"
WAYS = ("migrated", "saved again", "without models")
SOON, HEALED, LAST, LEARNED = END + 15, REPAIR + 260, REPAIR + 290, REPAIR + 1500
STANDING = {
    **{asset: (f"{asset}-anomaly-1767227910000", "flow") for asset in FAULTY},
    "scanned": ("scanned-anomaly-1767227910100", "flow"),
    "stuck": ("stuck-sensor-1767227970000", "pressure"),
    "missing": ("missing-sensor-1767227969000", "pressure"),
    "silent": ("silent-silence-1767227799000", None),
}
HEALTHY = ("steady", "accepted", "provisional", "trained", "armed", "asleep", "fitting")


def without_models(*record, sections=format1.sections):
    return [replace(each, body=None) if each.name == "model" else each for each in sections(*record)]


class Upgraded:
    """The core, started on a copy of the saved folder. Unless it is only "migrated", it has since saved and restarted.

    "without models" shows what a release with another detector will make of the folder.
    """

    def __init__(self, path, way):
        shutil.copytree(SAVED, path)
        self.events, self.notices, self.statuses = defaultdict(list), [], {}
        for _ in range(1 if way == "migrated" else 2):
            folder = Folder(path)
            with patch.object(format1, "sections", without_models) if way == "without models" else nullcontext():
                self.core = recover(CONFIG, folder, None)
            folder.save(self.core.saved())
            folder.close()
        assert not list(path.glob("*.damaged-*")) and not list(path.glob("set-aside-*"))
        self.feed, self.second = Feed(END), END
        self.apply(Tick(nanoseconds(END), resumed=True, connected=True))
        self.look()

    def apply(self, entry):
        self.core.apply(entry)
        for result in self.core.take_news().results:
            if isinstance(result, Alert):
                self.events[result.asset].append((self.second, result))
            elif isinstance(result, Notice):
                self.notices.append(result.text)

    def command(self, asset, action):
        self.apply(Ordered(Command(asset, action, now=nanoseconds(self.second))))

    def run(self, until, assets=ASSETS):
        for self.second in range(self.second, until):  # noqa: B020
            for entry in self.feed.entries(self.second, assets):
                self.apply(entry)
        self.second = until
        self.look()

    def look(self):
        monitor = self.core.monitor
        self.statuses[self.second] = {asset: monitor.status(asset) for asset in ASSETS if asset in monitor}

    def story(self, asset, start=0, end=HEALED):
        return [(e.event, e.kind) for at, e in self.events[asset] if start <= at < end and e.event != "updated"]


@pytest.fixture(scope="module", params=WAYS)
def plant(request, tmp_path_factory):
    plant = Upgraded(tmp_path_factory.mktemp("upgrade") / "state", request.param)
    plant.command("undone", "undo")
    plant.command("relearned", "undo")
    for until in (SOON, END + 79, END + 85, REPAIR, HEALED):
        plant.run(until)
    plant.feed.changes = {asset: {"flow": -4, "pressure": 0.4} for asset in HEALTHY}
    plant.feed.changes |= {asset: {"current": 60} for asset in METHODS}
    plant.run(LAST)
    plant.run(LEARNED, ["accepting", "recalibrated"])
    return plant


@pytest.mark.parametrize("asset", [*FAULTY, *HEALTHY, "drifted", "relearned", "undone", "recalibrated", "stuck"])
def test_it_scores_at_once(plant, asset):
    status = plant.statuses[SOON][asset]
    assert status.state == ("provisional" if asset == "provisional" else "scoring") and status.score is not None


@pytest.mark.parametrize("asset", HEALTHY)
def test_it_is_quiet_on_healthy_rows_and_finds_a_new_fault(plant, asset):
    """`accepted` runs in both of its modes."""
    assert plant.story(asset) == []
    assert plant.story(asset, HEALED, LAST)[:1] == [("raised", "anomaly")]


@pytest.mark.parametrize("method", METHODS)
def test_each_method_finds_a_new_fault(plant, method):
    assert plant.story(method, HEALED, LAST)[:1] == [("raised", "anomaly")]


@pytest.mark.parametrize("asset", STANDING)
def test_a_standing_alert_keeps_its_id_until_the_repair(plant, asset):
    id, sensor = STANDING[asset]
    for second in (SOON, REPAIR):
        (alert,) = [alert for alert in plant.statuses[second][asset].alerts if alert.id == id]
        assert sensor is None or asset == "forest" or alert.sensors[0].name == sensor
    (second,) = [at for at, event in plant.events[asset] if (event.id, event.event) == (id, "cleared")]
    assert REPAIR <= second < REPAIR + 60 and plant.statuses[HEALED][asset].alerts == ()
    assert "raised" not in dict(plant.story(asset))


def test_a_shared_silence_stays_one_alert(plant):
    assert plant.statuses[REPAIR]["silent2"].state == "silent" and plant.story("silent2") == []
    assert plant.statuses[HEALED]["silent2"].state == "scoring"


@pytest.mark.parametrize("way", WAYS)
def test_a_drift_alert_stands_until_the_repair(tmp_path, way):
    plant = Upgraded(tmp_path / "state", way)
    plant.run(REPAIR + 500, ["drifted"])
    assert [alert.id for alert in plant.statuses[REPAIR + 500]["drifted"].alerts] == ["drifted-drift-1767227524000"]
    plant.run(6500, ["drifted"])
    assert plant.statuses[6500]["drifted"].alerts == ()


def test_acknowledgements_hold(plant):
    """One is in the snapshot, and one in the journal."""
    assert {name for name, status in plant.statuses[REPAIR].items() if status.acknowledged} == {"acked", "dynamic"}


def test_undo_takes_an_accepted_mode_back(plant):
    assert plant.story("undone") == [("raised", "anomaly")] and plant.story("undone", end=REPAIR) == []


def test_undo_takes_a_relearn_back(plant):
    assert plant.statuses[END]["relearned"].state == "warming" and plant.story("relearned") == []


@pytest.mark.parametrize("asset", ["accepting", "recalibrated"])
def test_what_an_operator_had_it_learn_is_learned(plant, asset):
    status = plant.statuses[LEARNED][asset]
    assert (status.state, status.reason, status.alerts) == ("scoring", None, ())
    assert ("raised", "anomaly") not in plant.story(asset, end=LEARNED)


def test_the_shelf_holds(plant):
    status = plant.statuses[LAST]["shelved"]
    assert (status.state, status.shelved_until) == ("paused", rfc3339(nanoseconds(2961)))
    assert plant.events["shelved"] == []


def test_a_stopped_machine_is_scored_when_it_starts(plant):
    assert [plant.statuses[second]["gated"].state for second in (REPAIR, HEALED)] == ["paused", "scoring"]
    assert plant.story("gated") == []


def test_a_warmup_goes_on_from_where_it_was(plant):
    assert plant.statuses[END]["warming"].warmup == pytest.approx(0.6)
    assert [plant.statuses[END + more]["warming"].state for more in (79, 85)] == ["warming", "scoring"]


@pytest.mark.parametrize("asset", ["steady", "journalled", "fitting", "dynamic", "edge", "scanned"])
def test_every_row_counts(plant, asset):
    """In the journal, behind a fit, or waiting for its other tags."""
    assert plant.statuses[REPAIR][asset].rows == REPAIR - BEGINS.get(asset, 2080)


def test_a_forgotten_asset_sleeps_until_its_readings_return(plant):
    assert "asleep" not in plant.statuses[END] and plant.statuses[SOON]["asleep"].rows == 310 + 15


def test_unsent_events_are_still_to_send(plant):
    """An adopted asset's alert is sent again, as the daemon that it left has cleared it.

    The fault on `forest` is in every sensor, and the journal's rows name more of them than its old model had.
    """
    events = [(event.id, event.event) for event in plant.core.left_over]
    assert events == [(STANDING["unsent"][0], "raised"), *((STANDING[a][0], "updated") for a in ("forest", "moved"))]


def test_nothing_is_reported_lost(plant):
    assert [text for text in plant.notices if "operator's command" not in text] == ["its shelf has expired"]


def test_the_daemon_sends_the_unsent_events(tmp_path, mosquitto, connect_peer, caplog):
    shutil.copytree(SAVED, tmp_path / "state")
    peer = connect_peer(mosquitto, "streamer/#")
    config = replace(CONFIG, mqtt=Mqtt(mosquitto.url), metrics=Metrics("127.0.0.1:0"), state=State(tmp_path / "state"))
    daemon = Daemon(config)
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(daemon.run)
        try:
            assert peer.expect("streamer/alerts/unsent", event="raised")["id"] == STANDING["unsent"][0]
            peer.expect("streamer/state/steady", state="scoring")
        finally:
            daemon.stop()
    running.result()
    assert not peer.payloads("streamer/alerts/dynamic") and "ERROR" not in caplog.text


def test_the_old_files_outlast_a_first_save_that_fails(tmp_path):
    state = shutil.copytree(SAVED, tmp_path / "state")
    old = {path.name: path.read_bytes() for path in SAVED.iterdir()}
    core = recover(CONFIG, folder := Folder(state), None)
    with patch.object(os, "fsync", side_effect=OSError(errno.ENOSPC, "full")), pytest.raises(OSError, match="full"):
        folder.save(core.saved())
    assert {name: (state / name).read_bytes() for name in old} == old
    folder.save(core.saved())
    folder.close()
    assert all((state / f"{name}.format-1").read_bytes() == old[name] for name in ("snapshot", "journal"))
