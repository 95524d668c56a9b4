"""Nothing that is saved, or that fails to be, stops the daemon or is lost without a word."""

import base64
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import Future

import msgspec
import pytest

from streamer.config import Asset, Config
from streamer.daemon import core as core_module
from streamer.daemon.checkpointer import NotSaved
from streamer.daemon.core import Core
from streamer.daemon.entries import Ordered, Received
from streamer.daemon.recovery import recover
from streamer.daemon.state.folder import Folder
from streamer.daemon.state.frames import HEADING, FrameReader, framed
from streamer.daemon.state.saved import Section, Snapshot, assemble
from streamer.feeds import roster
from streamer.feeds.router import Router
from streamer.monitor import Monitor
from streamer.records import Alert, Answer, Command
from tests.support import PATIENCE, eventually
from tests.support import daemon as support
from tests.support.daemon import STREAMER, DaemonProcess
from tests.support.plant import START
from tests.support.restarts import ROWS, Plant
from tests.support.sparkplug import EdgeNode

FLEET = Config(assets=(Asset(name="{asset}", topic="plant/{asset}", warmup=200),))
DYING = """
import os, runpy, signal
from streamer.feeds.router import Router
route = Router.route
def dying(self, messages):
    if any(b"poison" in message[1] for message in messages):
        os.kill(os.getpid(), signal.SIGKILL)
    return route(self, messages)
Router.route = dying
runpy.run_module("streamer", run_name="__main__")
"""


@pytest.fixture
def plant(tmp_path, mosquitto, connect_peer):
    return Plant(tmp_path, mosquitto, connect_peer(mosquitto, "streamer/#"))


def received(asset, rows):
    return Received([(f"plant/{asset}", json.dumps(row).encode(), 0, False) for row in rows], [0] * len(rows))


def alerts(core):
    return [(each.asset, each.event) for each in core.take_news().results if isinstance(each, Alert)]


def set_aside(state):
    lines = [line for path in state.glob("set-aside-*") for line in path.read_text().splitlines()]
    return [base64.b64decode(message[1]) for line in lines for message in json.loads(line)["messages"]]


def spoil(path, asset, name, how):
    """One section of a snapshot, by a flipped bit or, under a sound checksum, by a renamed field."""
    with path.open("rb") as file:
        records = list(FrameReader(file))
    frames = list(map(framed, records))
    for index, each in enumerate(msgspec.msgpack.decode(record, type=Section) for record in records):
        if (each.asset, each.name) == (asset, name) and how == "flipped":
            frames[index] = frames[index][:-1] + bytes([frames[index][-1] ^ 1])
        elif (each.asset, each.name) == (asset, name):
            body = msgspec.msgpack.decode(each.body)
            if name == "router":
                body = {key: {"renamed": own.pop("marks"), **own} for key, own in body.items()}
            else:
                body = {"renamed": body.pop(list(body)[-1]), **body} if isinstance(body, dict) else {"renamed": body}
            frames[index] = framed(msgspec.msgpack.encode(Section(asset, name, msgspec.msgpack.encode(body))))
    path.write_bytes(HEADING + b"".join(frames))


@pytest.mark.parametrize("how", ["flipped", "renamed"])
@pytest.mark.parametrize(
    ("asset", "name"),
    [(None, name) for name in ("contents", "configuration", "filters", "router", "deliveries", "unsent")]
    + [("a", name) for name in ("place", "alerts", "alignment", "model", "sample")],
)
def test_a_section_that_cannot_be_read_costs_only_itself_and_says_so(tmp_path, caplog, asset, name, how):
    folder, core = Folder(tmp_path), Core(FLEET, Snapshot())
    for each in "ab":
        core.apply(received(each, ROWS[:350]))
    folder.save(core.saved())
    folder.append(received("b", ROWS[350:360]))
    folder.close()
    spoil(tmp_path / "snapshot", asset, name, how)

    core = recover(FLEET, folder := Folder(tmp_path), None)
    folder.save(core.saved())
    folder.close()
    assert "cannot be read" in caplog.text and len(list(tmp_path.glob("snapshot.damaged-*"))) == 1
    assert core.monitor.status("b").rows == 360
    for each in "ab":
        core.apply(received(each, ROWS[360:450]))
        (alert,) = core.monitor.status(each).alerts
        assert (alert.id == f"{each}-anomaly-1767225900000") == ((each, name) != ("a", "alerts"))
        core.take_news()
        core.apply(received(each, ROWS[450:700]))
        assert alerts(core) == [(each, "cleared")]


def test_an_emptied_snapshot_says_that_the_models_are_lost(tmp_path, caplog):
    (tmp_path / "snapshot").touch()
    recover(FLEET, folder := Folder(tmp_path), None)
    folder.close()
    assert "each warms up again" in caplog.text


def test_a_sent_alert_that_the_replay_does_not_raise_again_is_cleared(plant):
    with plant.running():
        plant.send(0, 250)
    with plant.running(killed=True):
        plant.send(250, 400)
        raised = plant.peer.expect("streamer/alerts/pump7", event="raised")
        eventually(lambda: raised["id"].encode() in (plant.state / "journal").read_bytes())
    for name in ("model", "sample"):
        spoil(plant.state / "snapshot", "pump7", name, "renamed")
    with plant.running() as assets:
        assert plant.story(2) == [("raised", 1), ("cleared", 2)] and assets["pump7"].state == "warming"
        assert plant.peer.expect("streamer/alerts/pump7", event="cleared")["id"] == raised["id"]


def test_a_renamed_field_of_a_decoder_is_not_passed_over():
    config = Config(assets=(Asset(name="{asset}", topic="spBv1.0/Plant/+/edge1/{asset}", format="sparkplug"),))
    router, node = Router(config), EdgeNode()
    router.route([(*message, 0, False) for message in (node.birth(START), node.birth(START, {"flow": 1}, "pump7"))])
    saved = msgspec.msgpack.encode(router.state)
    assert not Router(config, msgspec.msgpack.decode(saved)).unreadable
    router = Router(config, msgspec.msgpack.decode(saved.replace(b"doubted", b"doubter")))
    assert router.unreadable == [*config.assets] and "pump7" in router.entries


def test_a_message_that_raises_costs_only_itself_and_is_set_aside(plant, caplog, monkeypatch):
    route = Router.route

    def raising(self, messages):
        if any(b"poison" in message[1] for message in messages):
            raise RuntimeError("poisoned")
        return route(self, messages)

    monkeypatch.setattr(Router, "route", raising)
    with plant.running(killed=True) as assets:
        plant.peer.publish("plant/pump7", *ROWS[:150], {"poison": 1}, *ROWS[150:400])
        eventually(lambda: "pump7" in assets and assets["pump7"].rows == 400)
    with plant.running() as assets:
        assert assets["pump7"].rows == 400 and plant.story(1) == [("raised", 1)]
    assert [json.loads(payload) for payload in set_aside(plant.state)] == [{"poison": 1}]
    assert "made recovery fail (1 message, on plant/pump7)" in caplog.text


@pytest.mark.parametrize("retain", [False, True])
def test_a_message_that_keeps_killing_the_process_is_set_aside(tmp_path, mosquitto, connect_peer, monkeypatch, retain):
    monkeypatch.setattr("tests.support.daemon.STREAMER", [sys.executable, "-c", DYING])
    peer = connect_peer(mosquitto, "streamer/#")
    with DaemonProcess(tmp_path, mosquitto.url) as daemon:
        daemon.subscribed().process.send_signal(signal.SIGSTOP)  # so that one entry holds good messages too
        peer.publish("plant/pump7", *ROWS[:150])
        peer.publish("plant/pump7", {"poison": 1}, retain=retain)
        peer.publish("plant/pump7", *ROWS[150:400])
        daemon.process.send_signal(signal.SIGCONT)
        assert daemon.process.wait(PATIENCE) == -signal.SIGKILL
    for _ in range(3):
        with DaemonProcess(tmp_path, mosquitto.url) as daemon:
            assert daemon.process.wait(PATIENCE) == -signal.SIGKILL and not set_aside(tmp_path / "state")
    for first in (True, False):
        with DaemonProcess(tmp_path, mosquitto.url) as daemon:
            daemon.subscribed().reaches("streamer_rows_total", 400, asset="pump7")
            peer.expect("streamer/alerts/pump7", event="raised")
            assert ("made recovery fail (1 message, on plant/pump7)" in daemon.log) == first
    assert [json.loads(payload) for payload in set_aside(tmp_path / "state")] == [{"poison": 1}]


def test_an_exception_in_a_tick_or_in_one_assets_readings_spares_the_rest(plant, monkeypatch, caplog):
    feed = Monitor.feed
    monkeypatch.setattr(Monitor, "tick", lambda *_: 1 / 0)
    monkeypatch.setattr(Monitor, "feed", lambda self, block: 1 / 0 if block.asset == "bad" else feed(self, block))
    with plant.running(killed=True) as assets:
        eventually(lambda: "could not be applied" in caplog.text)
        for row in ROWS[:400]:
            plant.peer.publish("plant/bad", row)
            plant.peer.publish("plant/pump7", row)
        eventually(lambda: "pump7" in assets and assets["pump7"].rows == 400)
    with plant.running() as assets:
        assert assets["pump7"].rows == 400 and plant.story(1) == [("raised", 1)]


def test_a_section_that_cannot_be_encoded_spares_the_rest(plant, monkeypatch, caplog):
    with pytest.raises(NotSaved), plant.running():
        plant.send(0, 400)
        monkeypatch.setattr(Router, "state", {"plc\ud83d": 2**64})
    assert "`router` section of the plant cannot be saved" in caplog.text
    monkeypatch.undo()
    with plant.running() as assets:
        assert "`router` section cannot be read" in caplog.text and assets["pump7"].alerts
        plant.send(400, 700)
        assert plant.story(2) == [("raised", 1), ("cleared", 2)]


@pytest.mark.parametrize(
    ("name", "older", "words", "rows"),
    [
        ("snapshot", True, "is older than the journal", 150),
        ("snapshot", False, "is missing", 50),
        ("journal", False, "has no journal beside it", 250),
    ],
)
def test_files_that_do_not_belong_together_are_reported(plant, caplog, name, older, words, rows):
    with plant.running():
        plant.send(0, 100)
    old = (plant.state / name).read_bytes()
    with plant.running():
        plant.send(100, 250)
    with plant.running(killed=True):
        plant.send(250, 300)
    assert "ERROR" not in caplog.text
    (plant.state / name).write_bytes(old) if older else (plant.state / name).unlink()
    with plant.running() as assets:
        assert assets["pump7"].rows == rows
    (error,) = [record.getMessage() for record in caplog.records if record.levelname == "ERROR"]
    assert words in error and "are lost" in error


@pytest.mark.parametrize("saved_between", [False, True])
def test_a_backup_of_a_running_daemon_restores(plant, caplog, tmp_path, saved_between):
    """As docs/state.md gives it: the journal first, and then the snapshot."""
    (backup := tmp_path / "backup").mkdir()
    with plant.running():
        plant.send(0, 400)
        for name in ("journal", "snapshot", "client_id"):
            shutil.copy(plant.state / name, backup)
    if saved_between:
        shutil.copy(plant.state / "snapshot", backup)
    shutil.rmtree(plant.state)
    backup.rename(plant.state)
    with plant.running() as assets:
        assert assets["pump7"].rows == 400
        plant.send(400, 700)
        assert plant.story(2) == [("raised", 1), ("cleared", 2)]
    assert "ERROR" not in caplog.text


@pytest.fixture
def unprivileged(tmp_path, monkeypatch):
    """Root may write anywhere, so the daemon is started without that right."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    if os.geteuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("needs setpriv, which is not installed")
        without = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
        monkeypatch.setattr("tests.support.daemon.STREAMER", [*without, *STREAMER])


def writable(folder, allowed):
    for path in folder.iterdir():
        path.chmod(0o700 if allowed else 0o500)
    folder.chmod(0o700 if allowed else 0o500)


@pytest.mark.parametrize("when", ["first start", "start", "stop"])
def test_a_read_only_folder_stops_no_scoring_and_is_told_of(tmp_path, mosquitto, connect_peer, unprivileged, when):
    peer, state = connect_peer(mosquitto, "streamer/#"), tmp_path / "state"
    state.mkdir()

    def stopped(daemon):
        daemon.process.terminate()
        return daemon.process.wait(PATIENCE)

    if when == "start":
        with DaemonProcess(tmp_path, mosquitto.url) as daemon:
            assert stopped(daemon.subscribed()) == 0
    writable(state, when == "stop")
    with DaemonProcess(tmp_path, mosquitto.url) as daemon:
        daemon.subscribed()
        peer.publish("plant/pump7", *ROWS[:400])
        peer.expect("streamer/alerts/pump7", event="raised")
        status, text = daemon.get("/healthz")
        assert status == 200 if when == "stop" else (status == 503 and "cannot save state" in text)
        found = subprocess.run([*support.STREAMER, "status", "--config", daemon.config], capture_output=True, text=True)
        assert "pump7" in found.stdout if when == "stop" else "cannot be written" in found.stderr
        assert (found.returncode == 0) == (when == "stop") and "No daemon" not in found.stderr
        writable(state, False)
        assert stopped(daemon) == 1 and "The last save" in daemon.log and "Traceback" not in daemon.log
    writable(state, True)
    for first in (True, False):
        with DaemonProcess(tmp_path, mosquitto.url) as daemon:
            assert stopped(daemon.subscribed()) == 0
            assert ("The last run could not save" in daemon.log) == first


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("change", [{"name": "site-{asset}"}, {"name": "fan1", "topic": "plant/fan1"}])
def test_a_renamed_or_removed_assets_alert_is_cleared_and_its_state_withdrawn(plant, change, killed):
    with plant.running(killed=killed):
        plant.send(0, 400)
        raised = plant.peer.expect("streamer/alerts/pump7", event="raised")
    for _ in range(2):
        with plant.running(**change):
            assert plant.peer.expect("streamer/alerts/pump7", event="cleared")["id"] == raised["id"]
            eventually(lambda: plant.peer.payloads("streamer/state/pump7")[-1] == b"")
    with plant.running():  # its model was kept, and the fault still lasts
        plant.send(400, 450)
        assert plant.story(3) == [("raised", 1), ("cleared", 2), ("raised", 1)]


def test_forget_frees_a_place_and_its_sensors_and_keeps_only_the_newest(monkeypatch):
    monkeypatch.setattr(roster, "MAX_ASSETS", 2)
    monkeypatch.setattr(roster, "MAX_TAGS", 8)
    monkeypatch.setitem(core_module.MOST_ASLEEP, "forgotten", 3)
    core = Core(FLEET, Snapshot())
    core.apply(received("kept", ROWS[:5]))
    for number in range(10):
        core.apply(received(f"p{number}", ROWS[:250]))
        assert not core.take_news().rejections
        core.apply(received("extra", ROWS[:1]))
        assert [each.reason for each in core.take_news().rejections] == ["limit"]
        core.apply(Ordered(Command(f"p{number}", "forget")))
        if number % 2:
            core = Core(FLEET, assemble(core.saved()))
    assert set(assemble(core.saved()).assets) == {"kept", "p7", "p8", "p9"}
    core.apply(received("p9", ROWS[250:260]))
    assert core.monitor.status("p9").state == "scoring"


def test_a_forgotten_assets_sensors_keep_their_names_whichever_group_returns_first():
    def groups(*names):
        payloads = [{"node": "plc", "group": name, "values": {"flow": ord(name)}} for name in names]
        return [("plant/p", json.dumps(payload).encode(), 0, False) for payload in payloads]

    config = Config(assets=(Asset(name="{asset}", topic="plant/{asset}", format="neuron"),))
    core = Core(config, Snapshot())
    core.apply(Received(groups("a", "b"), [0, 0]))
    core.apply(Ordered(Command("p", "forget")))
    router = Core(config, assemble(core.saved())).router
    assert [list(router.route(groups(name)).inputs[0].sensors) for name in "ba"] == [["plc.b.flow"], ["flow"]]


def test_a_command_on_a_fitting_asset_waits_and_the_core_does_not():
    fits = []
    core = Core(FLEET, Snapshot(), lambda fit, *_: fits.append((fit, Future())) or fits[-1][1])
    core.apply(received("a", ROWS[:350]))
    core.apply(Ordered(Command("a", "ack")))
    assert not any(isinstance(each, Answer) for each in core.take_news().results)
    for fit, future in fits:
        future.set_result(fit())
        core.resume()
    assert [each.refusal for each in core.take_news().results if isinstance(each, Answer)] == [None]
    assert core.monitor.status("a").acknowledged == ("anomaly",)


def test_a_slow_history_holds_up_no_other_asset(plant, monkeypatch):
    from streamer.feeds import tables

    read, history = threading.Event(), tables.history

    def slow(entry, settings, asset):
        assert asset != "slow" or read.wait(PATIENCE)
        return history(entry, settings, asset)

    monkeypatch.setattr(tables, "history", slow)
    lines = [",".join(ROWS[0]), *(",".join(map(str, row.values())) for row in ROWS[:250])]
    (plant.folder / "slow.csv").write_text("\n".join(lines))
    with plant.running(extra='train = "{asset}.csv"'):
        plant.peer.publish("plant/slow", *ROWS[290:350])
        plant.send(0, 400)
        assert plant.story(1) == [("raised", 1)] and not plant.peer.payloads("streamer/alerts/slow")
        read.set()
        assert plant.story(1, "slow") == [("raised", 1)]
