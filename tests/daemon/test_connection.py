"""The daemon's life with its broker."""

import os
import signal
import sys

import pytest

from streamer.config import Mqtt
from streamer.daemon import broker as connecting
from streamer.daemon import link, symptoms
from tests.support import PATIENCE, eventually
from tests.support.plant import pump_rows
from tests.support.threaded import DaemonThread


def test_a_burst_through_a_default_mosquitto_loses_nothing(mosquitto, start_daemon, connect_peer):
    daemon = start_daemon(mosquitto.url).subscribed()
    # The worst case is a daemon that reads nothing during the burst. Linux's socket buffers can hold it all.
    frozen = sys.platform == "linux"
    if frozen:
        daemon.process.send_signal(signal.SIGSTOP)
    connect_peer(mosquitto).publish("plant/pump7", *pump_rows(5000))
    if frozen:
        daemon.process.send_signal(signal.SIGCONT)
    daemon.reaches("streamer_rows_total", 5000, asset="pump7")
    daemon.reaches("streamer_messages_total", 5000)


def test_it_waits_for_the_broker_and_outlives_its_restart(mosquitto, start_daemon, connect_peer):
    mosquitto.stop()
    daemon = start_daemon(mosquitto.url, mqtt='client_id = "line1"')
    daemon.logged("Waiting for the broker")
    status, cause = daemon.get("/healthz")
    assert (status, "cannot reach" in cause) == (503, True)
    assert daemon.metric("streamer_mqtt_connected") == 0

    mosquitto.start()
    daemon.subscribed()
    rows = pump_rows(300, fault=range(260, 300))
    connect_peer(mosquitto).publish("plant/pump7", *rows[:250])
    daemon.reaches("streamer_rows_total", 250, asset="pump7")

    mosquitto.stop()
    daemon.reaches("streamer_mqtt_connected", 0)
    mosquitto.start()
    peer = connect_peer(mosquitto, "streamer/#")
    assert daemon.subscribed().get("/healthz")[0] == 200
    peer.expect("streamer/state/pump7", state="scoring")
    assert set(eventually(lambda: peer.payloads("streamer/status/line1"))) == {b"online"}
    peer.publish("plant/pump7", *rows[250:])
    peer.expect("streamer/alerts/pump7", event="raised")


def test_a_broker_without_mqtt_5_gets_3_1_1(embedded, start_daemon, connect_peer):
    daemon = start_daemon(embedded.url).subscribed()
    daemon.logged("with MQTT 3.1.1")
    peer = connect_peer(embedded, "streamer/alerts/#")
    peer.publish("plant/pump7", *pump_rows(300, fault=range(260, 300)))
    peer.expect("streamer/alerts/pump7", event="raised")


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_it_is_seen_offline_after_a_kill_or_a_stop_and_keeps_its_id(broker, start_daemon, connect_peer, tmp_path):
    peer = connect_peer(broker, "streamer/status/#")
    daemon = start_daemon(broker.url).subscribed()
    topic = "streamer/status/" + (tmp_path / "state" / "client_id").read_text().strip()
    eventually(lambda: b"online" in peer.payloads(topic), "online")
    daemon.process.kill()
    eventually(lambda: peer.payloads(topic)[-1] == b"offline", "the last will")

    daemon = start_daemon(broker.url).subscribed()
    eventually(lambda: peer.payloads(topic)[-1] == b"online", "online again")
    daemon.process.terminate()
    assert daemon.process.wait(PATIENCE) == 0
    assert "Traceback" not in daemon.log
    latecomer = connect_peer(broker, "streamer/status/#")
    assert set(eventually(lambda: latecomer.payloads(topic))) == {b"offline"}


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_a_session_outlasts_a_stop_and_forgets_old_filters(
    version, mosquitto, connect_peer, tmp_path, monkeypatch, caplog
):
    if version != "5":
        monkeypatch.setattr(connecting, "PROTOCOLS", connecting.PROTOCOLS[1:])
    peer, rows, state = connect_peer(mosquitto), pump_rows(150), tmp_path / "state"
    with DaemonThread(state, mosquitto.url, topics=("plant/{asset}", "old/{asset}")) as daemon:
        daemon.healthy()
        peer.publish("plant/pump7", *rows[:45])
        daemon.has_rows("pump7", 45)
    peer.publish("plant/pump7", *rows[45:-1])
    with DaemonThread(state, mosquitto.url) as daemon:
        daemon.healthy()
        peer.publish("old/pump8", rows[0])
        peer.publish("plant/pump7", rows[-1])
        daemon.has_rows("pump7", 150)
        assert (daemon.store.messages, daemon.store.dropped) == (105, {})
    assert "has not kept" not in caplog.text


def test_a_session_that_the_broker_lost_is_logged(mosquitto, tmp_path, caplog):
    for lost in (False, True):
        with DaemonThread(tmp_path / "state", mosquitto.url) as daemon:
            daemon.healthy()
        assert ("has not kept this daemon's session" in caplog.text) == lost
        mosquitto.restart()


def test_a_rival_with_the_same_id_is_reported_and_no_row_counts_twice(
    mosquitto, connect_peer, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(link, "_FIRST_RETRY", 0.02)
    with DaemonThread(tmp_path / "state", mosquitto.url, client_id="line1") as daemon:
        daemon.healthy()
        peer, rows = connect_peer(mosquitto), pump_rows(18)
        for start in range(0, 15, 5):  # so few that each connection ends with acknowledgements owed
            peer.publish("plant/pump7", *rows[start : start + 5])
            daemon.has_rows("pump7", start + 5)
            rival = connecting.connect(Mqtt(mosquitto.url), "line1", lasting=True)
            eventually(lambda rival=rival: rival.loop_read() and not rival.socket(), "the daemon's return")
        daemon.unhealthy("Another client may be using the id line1")
        assert "Another client may be using the id line1" in caplog.text
        monkeypatch.setattr(symptoms, "STEADY_AFTER", 0.1)
        daemon.healthy()
        peer.publish("plant/pump7", *rows[15:])
        daemon.has_rows("pump7", 18)
        assert daemon.store.dropped == {}


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_it_sleeps_while_idle_and_notices_a_frozen_broker(mosquitto, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(connecting, "KEEPALIVE", 1)
    turns, turn = [], link.Link._turn
    monkeypatch.setattr(link.Link, "_turn", lambda *arguments: turns.append(turn(*arguments)))
    with DaemonThread(tmp_path / "state", mosquitto.url) as daemon:
        daemon.healthy()
        with mosquitto.frozen():
            daemon.unhealthy("lost the connection")
            assert len(turns) < 20
        daemon.healthy()
    assert "Lost the connection" in caplog.text
