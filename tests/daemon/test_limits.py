"""What the network can make the daemon hold."""

import json
import random
import shutil
import socket
import subprocess
import threading
import time
import tracemalloc
from contextlib import suppress
from types import SimpleNamespace

import pytest

from streamer.daemon import broker as connecting
from streamer.daemon import inbox
from streamer.daemon.server import MAX_CONNECTIONS
from streamer.daemon.wire import Wire
from streamer.feeds.decoding import MAX_PAYLOAD
from streamer.monitor import Monitor
from tests.support import PATIENCE, eventually
from tests.support.brokers import free_port
from tests.support.plant import pump_rows
from tests.support.threaded import DaemonThread


def mosquitto_pub(broker, topic, *options):
    """From another process, whose memory is not ours."""
    if not shutil.which("mosquitto_pub"):
        pytest.skip("needs mosquitto_pub")
    command = ["mosquitto_pub", "-h", "127.0.0.1", "-p", broker.port, "-V", 5, "-q", 1, "-t", topic, *options]
    subprocess.run(list(map(str, command)), check=True, timeout=PATIENCE)


@pytest.mark.parametrize("way", ["5", "3.1.1", "ws"])
def test_a_huge_message_is_never_held(way, mosquitto, connect_peer, tmp_path, monkeypatch):
    url, port = mosquitto.url, free_port()
    if way == "3.1.1":
        monkeypatch.setattr(connecting, "PROTOCOLS", connecting.PROTOCOLS[1:])
    elif way == "ws":
        mosquitto.restart(f"listener {port} 127.0.0.1", "protocol websockets", "socket_domain ipv4")
        url = f"ws://127.0.0.1:{port}"
    with (huge := tmp_path / "huge").open("wb") as file:
        file.truncate(200_000_000 if way == "5" else 20_000_000)
    peer, rows = connect_peer(mosquitto), pump_rows(2)
    with DaemonThread(tmp_path / "state", url) as daemon:
        daemon.healthy()
        largest = 10_000 if way == "ws" else MAX_PAYLOAD  # Mosquitto 2.0.11 is slow to send large frames
        peer.publish("plant/pump7", json.dumps(rows[0]).ljust(largest).encode())
        daemon.has_rows("pump7", 1)
        tracemalloc.start()
        try:
            mosquitto_pub(mosquitto, "plant/pump7", "-f", huge)
            peer.publish("plant/pump7", rows[1])
            daemon.has_rows("pump7", 2)
            assert tracemalloc.get_traced_memory()[1] < 15_000_000
        finally:
            tracemalloc.stop()
        assert daemon.store.rejected["limit"] == (way != "ws")  # there the broker drops it


def test_a_property_that_paho_cannot_parse_does_not_block_the_feed(mosquitto, tmp_path):
    with DaemonThread(tmp_path / "state", mosquitto.url) as daemon:
        daemon.healthy()
        marked = ("-D", "publish", "user-property", "site", "\ufeffnorth" * 40)
        mosquitto_pub(mosquitto, "plant/pump7", "-m", json.dumps(pump_rows(1)[0]), *marked)
        daemon.has_rows("pump7", 1)


def test_packets_come_whole_however_the_stream_is_cut():
    packets = [b"\xd0\x00", b"\x32\x07\x00\x01t\x00\x09\x00x", b"\x30\x80\x01\x00\x01t\x00" + b"y" * 124] * 3
    for seed in range(100):
        chance, stream, read = random.Random(seed), bytearray(b"".join(packets)), b""
        messages = []

        def recv(_size, chance=chance, stream=stream):
            piece = bytes(stream[: chance.choice([1, 1, 2, 5, 300])])
            del stream[: len(piece)]
            return piece

        wire = Wire(SimpleNamespace(recv=recv, fileno=None, close=None, setblocking=None), properties=True)
        while stream or wire.pending():
            try:
                read += wire.recv(chance.choice([1, 3, 1000]))
            except BlockingIOError:
                messages += wire.take()
                assert not wire.pending()
        assert read == packets[0] * 3
        assert messages == [("t", b"x", 9, False), ("t", b"y" * 124, 0, False)] * 3


def test_any_bytes_give_packets_or_end_the_connection():
    for seed in range(2000):
        chance = random.Random(seed)
        stream = [bytes(chance.choices([0, 1, 2, 5, 0x30, 0x32, 0x80, 0xFF], k=30)), b""]
        sock = SimpleNamespace(recv=lambda _, stream=stream: stream.pop(0), fileno=None, close=None, setblocking=None)
        wire = Wire(sock, properties=bool(seed % 2))
        with pytest.raises(ConnectionError):
            for _ in range(100):
                with suppress(BlockingIOError):
                    wire.recv(100)


def test_overload_shows_and_keeps_the_connection(mosquitto, connect_peer, tmp_path, monkeypatch, caplog):
    release, feed = threading.Event(), Monitor.feed
    monkeypatch.setattr(Monitor, "feed", lambda *arguments: release.wait(PATIENCE) and feed(*arguments))
    monkeypatch.setattr(inbox, "MAX_BYTES", 10_000)
    monkeypatch.setattr(connecting, "KEEPALIVE", 1)
    with DaemonThread(tmp_path / "state", mosquitto.url) as daemon:
        daemon.healthy()
        try:
            connect_peer(mosquitto).publish("plant/pump7", *pump_rows(1500))
            daemon.unhealthy("faster than they can be scored")
            time.sleep(2.2)  # either side would have given up by now
            assert daemon.daemon._inbox.size < 10_000 + MAX_PAYLOAD
            assert "streamer_overloaded_seconds_total 0.0\n" not in daemon.get("/metrics")[1]
        finally:
            release.set()
        daemon.has_rows("pump7", 1500)
    assert "Lost the connection" not in caplog.text


def test_idle_http_connections_take_few_threads_and_keep_no_one_out(broker, tmp_path, cleanup):
    with DaemonThread(tmp_path / "state", broker.url) as daemon:
        daemon.healthy()
        before, port = threading.active_count(), int(daemon.daemon.url.rpartition(":")[2])
        for _ in range(2 * MAX_CONNECTIONS):
            cleanup.enter_context(socket.create_connection(("127.0.0.1", port)))
        assert daemon.get("/healthz") == (200, "ok\n")
        eventually(lambda: threading.active_count() <= before + MAX_CONNECTIONS, "spare threads to end")
        assert daemon.get("/../config.toml")[0] == 404
