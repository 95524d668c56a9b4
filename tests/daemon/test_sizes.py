"""Events and states that are larger than the broker takes."""

import msgspec
import pytest

from streamer.daemon import broker as connecting
from streamer.daemon import outbox, recovery, service
from streamer.daemon.outbox import Outbox, Outgoing
from streamer.daemon.sizes import LARGEST, SizeLimit
from streamer.records import Alert, Suspect
from tests.support import eventually
from tests.support.plant import pump_rows
from tests.support.threaded import DaemonThread

NAMES = [f"Line1.Filler.Station{number:03}.{'Temperature' * 8}" for number in range(800)]
HUGE = Alert(
    id="wide-sensor-1", seq=1, event="raised", kind="sensor", severity="warning", asset="wide", score=None,
    time="2026-01-01T00:00:00Z", since="2026-01-01T00:00:00Z", message="wide: " + ", ".join(NAMES),
    sensors=tuple(Suspect(name, None, None, None) for name in NAMES),
)  # fmt: skip
FAULTY = pump_rows(300, fault=range(260, 300))


@pytest.fixture(autouse=True)
def left_unsent(monkeypatch):
    """As by a release that did not bound its events."""

    def recover(*arguments):
        core = recovery.recover(*arguments)
        core.left_over = [HUGE, msgspec.structs.replace(HUGE, seq=2, event="cleared")]
        return core

    monkeypatch.setattr(service, "recover", recover)


@pytest.mark.parametrize(
    ("version", "limit", "hang_ups"),
    [
        ("5", "max_packet_size 131072", 0),
        ("5", "max_packet_size 700", 0),
        ("5", "message_size_limit 2000", 2),
        ("3.1.1", "max_packet_size 131072", 0),
        ("3.1.1", "max_packet_size 2000", 2),
    ],
)
def test_an_oversize_event_comes_shortened_and_blocks_nothing(
    version, limit, hang_ups, mosquitto, connect_peer, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(connecting, "PROTOCOLS", connecting.PROTOCOLS[version != "5" :])
    mosquitto.restart(limit)
    peer = connect_peer(mosquitto, "streamer/alerts/#")
    with DaemonThread(tmp_path / "state", mosquitto.url) as daemon:
        event = peer.expect("streamer/alerts/wide", id=HUGE.id, seq=1, event="raised", shortened=True)
        assert event["message"].startswith("wide: Line1.Filler.Station000")
        assert event["sensors"][0]["name"] == NAMES[0]
        peer.expect("streamer/alerts/wide", event="cleared")
        daemon.healthy()
        peer.publish("plant/pump7", *FAULTY)
        assert "shortened" not in peer.expect("streamer/alerts/pump7", event="raised")
        eventually(lambda: "streamer_outbox_events 0.0" in daemon.get("/metrics")[1])
    assert caplog.text.count("Lost the connection") == hang_ups


@pytest.mark.parametrize(("version", "cause"), [("5", "it takes only 250 bytes"), ("3.1.1", "it hangs up")])
def test_an_event_that_cannot_fit_waits_aside_until_the_limit_is_raised(
    version, cause, mosquitto, connect_peer, tmp_path, monkeypatch
):
    monkeypatch.setattr(connecting, "PROTOCOLS", connecting.PROTOCOLS[version != "5" :])
    monkeypatch.setattr("streamer.daemon.symptoms._DROPS", 100)  # or it would be the problem that shows
    monkeypatch.setattr("streamer.daemon.link._LAST_RETRY", 0.25)
    monkeypatch.setattr(outbox, "RETRY_EVERY", 1)
    mosquitto.restart("max_packet_size 250")
    peer = connect_peer(mosquitto, "streamer/#")
    with DaemonThread(tmp_path / "state", mosquitto.url) as daemon:
        daemon.unhealthy(f"streamer/alerts/wide ({cause})")
        daemon.daemon._link.publish(Outgoing("streamer/alerts/other", b'{"seq": 1}'))
        peer.expect("streamer/alerts/other", seq=1)
        mosquitto.restart()
        eventually(lambda: "streamer_outbox_events 0.0" in daemon.get("/metrics")[1])


def test_a_state_is_shortened_too_and_keeps_its_alerts():
    state = msgspec.json.encode({"asset": "wide", "reason": "x" * 100_000, "note": None, "alerts": [HUGE] * 2})
    for announced in (1000, 5000, 1 << 28):
        payload = SizeLimit().fitted(Outgoing("streamer/state/wide", state, retain=True), announced)
        assert len(payload) < min(announced, LARGEST)
        assert [alert["id"] for alert in msgspec.json.decode(payload)["alerts"]] == [HUGE.id] * 2


def test_one_lost_connection_at_a_time_shortens_nothing():
    limit, message = SizeLimit(), Outgoing("alerts", msgspec.json.encode({"message": "x" * 5000}))
    for _ in range(3):
        assert limit.hung_up(message, len(message.payload))
        assert limit.fitted(message, 1 << 28) is message.payload
        limit.accepted(message)


def test_erased_topics_are_not_kept_for_ever(monkeypatch):
    monkeypatch.setattr(outbox, "MOST_ERASED", 2)
    box = Outbox()
    for topic, payload in (("a", b""), ("a", b"back"), ("b", b""), ("c", b""), ("d", b"")):
        box.put(Outgoing(topic, payload, retain=True))
        box.accepted(box.take())
    box.rewind()
    assert [message.topic for message in iter(box.take, None)] == ["a", "c", "d"]
