"""`status` answers, and tells the truth, when the daemon is crowded, starting or fed nothing that it can use."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamer.config import Asset, Config, Metrics, Mqtt, State
from streamer.daemon import Daemon, recovery, service, symptoms
from streamer.daemon.announcer import Announcer
from streamer.daemon.channel import ask
from streamer.daemon.server import MAX_CONNECTIONS
from streamer.daemon.status import MOST_REJECTIONS, StatusStore
from streamer.feeds import rejections
from streamer.feeds.decoding import MAX_PAYLOAD
from streamer.feeds.router import Router
from streamer.records import DAY
from tests.daemon.test_operator import Operator
from tests.support import PATIENCE, eventually
from tests.support.plant import pump_rows
from tests.support.threaded import DaemonThread

ROWS = pump_rows(260)


@pytest.fixture
def operator(tmp_path):
    (tmp_path / "config.toml").write_text("")
    return Operator(tmp_path)


@pytest.fixture
def daemon(mosquitto, tmp_path):
    with DaemonThread(tmp_path / "state", mosquitto.url) as daemon:
        yield daemon.healthy()


def test_idle_connections_keep_no_operator_out(daemon, operator, tmp_path, cleanup):
    port, before = json.loads((tmp_path / "state" / "control").read_text())["port"], threading.active_count()
    for _ in range(400):
        cleanup.enter_context(socket.create_connection(("127.0.0.1", port)))
    assert "No assets yet" in operator.says("status")
    eventually(lambda: threading.active_count() <= before + MAX_CONNECTIONS, "spare threads to end")
    with ThreadPoolExecutor(4 * MAX_CONNECTIONS) as callers:
        assert not any(callers.map(lambda _: ask(tmp_path / "state", None)["problem"], range(200)))


def test_a_daemon_that_hangs_up_or_says_nothing_is_not_called_absent(operator, tmp_path, monkeypatch):
    monkeypatch.setattr("streamer.daemon.channel._GREET_WITHIN", 0.3)
    (tmp_path / "state").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (tmp_path / "state" / "control").write_text(json.dumps({"port": listener.getsockname()[1], "token": "ab"}))
        threading.Thread(target=lambda: listener.accept()[0].close()).start()
        assert "may be busy" in operator.says("status", status=1)


def test_a_daemon_that_is_recovering_says_so(broker, operator, tmp_path, monkeypatch):
    said = []

    def recover(*arguments):
        said.append(operator.says("status", status=1))
        return recovery.recover(*arguments)

    monkeypatch.setattr(service, "recover", recover)
    with DaemonThread(tmp_path / "state", broker.url):
        assert "The daemon is starting" in said[0]


def test_an_asset_that_never_had_a_good_message_shows_why(daemon, operator, mosquitto, connect_peer):
    peer = connect_peer(mosquitto)
    peer.publish("plant/pump7", b"41.2", b"[1]", b"{flow")
    eventually(lambda: daemon.store.messages == 3)
    daemon.unhealthy("nothing is watched, as messages on 'plant/pump7' are rejected (malformed)")
    text = operator.says("status")
    assert "pump7 waiting - 0% - not scored: messages on 'plant/pump7' are rejected (malformed): expected a" in text
    assert "3 malformed on plant/pump7, last at 20" in text and "UTC: not JSON" in text
    [rejected] = json.loads(operator.run("status", "pump7", "--json"))["rejected"]
    assert (rejected["topic"], rejected["reason"], rejected["count"]) == ("plant/pump7", "malformed", 3)
    assert "is not watched yet" in operator.says("ack", "pump7", status=2)

    peer.publish("plant/pump7", *ROWS[:5], ROWS[4])
    daemon.healthy()
    eventually(lambda: "readings dropped: 4 repeat" in operator.says("status"))
    assert json.loads(operator.run("status", "--json"))["dropped"] == [
        {"asset": "pump7", "reason": "repeat", "count": 4}
    ]
    assert (operator.asset("pump7")["state"], operator.asset("pump7")["reason"]) == ("warming", None)


@pytest.mark.parametrize(
    ("bad", "reason"),
    [({"timestamp": "noon", "flow": 1}, "timestamp"), (b" " * (MAX_PAYLOAD + 1), "limit")],
    ids=["time", "size"],
)
def test_an_asset_that_was_scoring_shows_why_it_is_not(bad, reason, daemon, operator, mosquitto, connect_peer):
    peer = connect_peer(mosquitto, "streamer/state/#")
    peer.publish("plant/pump7", *ROWS[:250], bad, bad, bad)
    assert f"are rejected ({reason})" in peer.expect("streamer/state/pump7", state="silent")["reason"]
    asset = operator.asset("pump7")
    assert (asset["state"], asset["score"], asset["blind"]) == ("silent", None, True)
    daemon.unhealthy("nothing is watched")

    peer.publish("plant/pump8", ROWS[0])
    daemon.healthy()
    peer.publish("plant/pump7", *ROWS[250:], bad, bad)
    daemon.has_rows("pump7", 260)
    eventually(lambda: daemon.store.rejected[reason] == 5)
    assert (operator.asset("pump7")["state"], operator.asset("pump7")["reason"]) == ("scoring", None)


def test_an_asset_with_an_entry_of_its_own_shows_why(mosquitto, operator, connect_peer, tmp_path, cleanup):
    entry = Asset(name="pump7", topic="gateway", format="kepware")
    daemon = Daemon(Config(Mqtt(mosquitto.url), Metrics("127.0.0.1:0"), State(tmp_path / "state"), assets=(entry,)))
    cleanup.enter_context(ThreadPoolExecutor(1)).submit(daemon.run)
    cleanup.callback(daemon.stop)
    eventually(lambda: daemon.problem() is None)
    connect_peer(mosquitto).publish("gateway", ROWS[0])
    eventually(lambda: "expected an object with 'values'" in operator.asset("pump7")["reason"])
    assert "1 malformed on gateway" in operator.says("status", "pump7")
    assert "nothing is watched" in daemon.problem()


def test_a_stale_retained_message_alone_is_not_health(mosquitto, connect_peer, tmp_path, monkeypatch):
    monkeypatch.setattr(symptoms, "EXPECTED_WITHIN", 0.5)
    connect_peer(mosquitto).publish("plant/pump7", {"flow": 1}, retain=True)
    with DaemonThread(tmp_path / "state", mosquitto.url) as daemon:
        daemon.unhealthy("are rejected (retained)")


def route(router, *messages):
    router.route([(topic, payload, arrival, False) for arrival, (topic, payload) in enumerate(messages, 1)])
    return {asset: streak.lasting for asset, streak in router.rejected.by_asset.items()}


def test_assets_that_tags_name_are_traced_to_their_topic():
    router = Router(Config(assets=(Asset(name="{asset}", topic="in/+", tags="{asset}.{sensor}"),)))
    good = [("in/a", b'{"p1.flow": 1, "p2.flow": 1}'), ("in/b", b'{"p3.flow": 1}')]
    assert route(router, *good, *[("in/a", b"{")] * 3) == {"p1": True, "p2": True}
    assert route(router, good[0]) == {}


def test_heartbeats_and_partly_good_messages_are_no_lasting_streak():
    router = Router(Config(assets=(Asset(name="{asset}", topic="in/{asset}"),)))
    assert route(router, *[("in/a", b'{"note": "alive"}'), ("in/b", b'[{"flow": 1}, 2]')] * 5) == {"a": False}
    assert route(router, *[("in/a", b"{")] * 3) == {"a": True}


def test_rejections_on_ever_new_topics_take_bounded_memory(monkeypatch):
    monkeypatch.setattr(rejections, "MAX_ASSETS", 50)
    router, store = Router(Config(assets=(Asset(name="{asset}", topic="in/{asset}"),))), StatusStore()
    assert len(route(router, *((f"in/{number}", b"{") for number in range(500)))) == 50
    router.rejected.take_changed(DAY)
    assert not router.rejected.by_asset and not router.rejected.by_topic
    for number in range(1000):
        store.note_rejection("malformed", f"{number}/" * 5000, "x" * 5000, 0)
    rejected = store.losses()["rejected"]
    assert (len(rejected), sum(each.count for each in rejected)) == (MOST_REJECTIONS + 1, 1000)
    assert len(repr(store)) < 1000 * MOST_REJECTIONS


def test_half_a_character_stops_neither_a_save_nor_a_restart(mosquitto, start_daemon, connect_peer, operator):
    peer = connect_peer(mosquitto)
    for rows in (1, 2):
        daemon = start_daemon(mosquitto.url, mqtt="commands = true", extra='format = "neuron"').subscribed()
        peer.publish(
            "plant/pump7", rb'{"node":"plc\ud83d","group":"g","values":{"flow":1.5}}', rb'{"values":{"\ud83d":1}}'
        )
        peer.publish("streamer/command/pump7", rb'{"action":"relearn","sensor":"\ud83d"}', b'{"\xed\xa0\xbd":1}')
        daemon.reaches("streamer_rejected_total", 2, reason="command")
        assert operator.asset("pump7")["rows"] == rows
        daemon.process.terminate()
        assert daemon.process.wait(PATIENCE) == 0


def test_an_event_that_cannot_be_published_stops_no_other(daemon, mosquitto, connect_peer, monkeypatch, caplog):
    publish = Announcer.publish
    monkeypatch.setattr(Announcer, "publish", lambda self, alert: 1 / (alert.asset != "bad") and publish(self, alert))
    peer = connect_peer(mosquitto, "streamer/alerts/#")
    for asset in ("bad", "good"):
        peer.publish(f"plant/{asset}", *pump_rows(300, fault=range(260, 300)))
    peer.expect("streamer/alerts/good", event="raised")
    eventually(lambda: "bad: an event or its state could not be published" in caplog.text)
