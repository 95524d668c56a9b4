import socket
import time

import pytest
from click.testing import CliRunner

from streamer.cli import main
from streamer.demo import sender
from tests.support import eventually

START = 1_767_225_600


@pytest.fixture
def publish(tmp_path):
    def run(content, *arguments):
        path = tmp_path / "pump.csv"
        path.write_text(content)
        return CliRunner().invoke(main, ["publish", str(path), *map(str, arguments)], catch_exceptions=False)

    return run


def received(peer, topic, count):
    eventually(lambda: len(peer.payloads(topic)) >= count, f"{count} rows")
    return peer.objects(topic)


def test_rows_arrive_with_their_own_times(publish, broker, connect_peer):
    peer = connect_peer(broker, "streamer/replay/#")
    content = "time;flow;spare\n2026-01-01 00:00:00;41.2;5\n2026-01-01 00:00:00.000250;;6\n"
    result = publish(content, "--url", broker.url, "--ignore", "spare")
    assert "Published 2 rows" in result.stdout
    assert received(peer, "streamer/replay/pump", 2) == [
        {"timestamp": START * 1000, "flow": 41.2},
        {"timestamp": START * 10**6 + 250, "flow": None},
    ]
    assert {message.qos for message in peer.messages} == {1}


def test_a_text_tag_is_sent_as_its_words(publish, broker, connect_peer):
    peer = connect_peer(broker, "streamer/replay/#")
    publish(f"time,flow,mode\n{START},1.5,HEAT\n{START + 1},2.5,OFF\n", "--url", broker.url, "--speed", 0)
    assert [row["mode"] for row in received(peer, "streamer/replay/pump", 2)] == ["HEAT", "OFF"]


def test_each_asset_of_a_long_file_has_its_own_topic(publish, broker, connect_peer):
    peer = connect_peer(broker, "streamer/replay/#")
    content = f"time,asset,tag,value\n{START},a,flow,1.5\n{START},b,flow,2.5\n{START},a,head,3.5\n"
    assert "Put {asset} in --topic" in publish(content, "--url", broker.url, "--topic", "one").stderr
    publish(content, "--url", broker.url)
    assert received(peer, "streamer/replay/a", 1) == [{"timestamp": START * 1000, "flow": 1.5, "head": 3.5}]
    assert received(peer, "streamer/replay/b", 1) == [{"timestamp": START * 1000, "flow": 2.5}]


def test_every_row_arrives_in_order_and_the_configuration_names_the_broker(publish, broker, connect_peer, tmp_path):
    peer = connect_peer(broker, "site/#")
    (tmp_path / "plant.toml").write_text(f'[mqtt]\nurl = "{broker.url}"\nprefix = "site"\n')
    content = "flow\n" + "".join(f"{row}.5\n" for row in range(600))
    assert publish(content, "--config", tmp_path / "plant.toml", "--speed", 0).exit_code == 0
    rows = received(peer, "site/replay/pump", 600)
    assert [row["flow"] for row in rows] == [row + 0.5 for row in range(600)]
    assert rows[-1]["timestamp"] - rows[0]["timestamp"] == 599_000


def test_speed_paces_the_rows(publish, broker):
    began = time.monotonic()
    assert publish(f"time,flow\n{START},1.5\n{START + 50},2.5\n", "--url", broker.url, "--speed", 100).exit_code == 0
    assert time.monotonic() - began >= 0.5


def test_a_refused_row_is_a_failure(publish, mosquitto, tmp_path):
    (tmp_path / "acl").write_text("topic read #\n")
    mosquitto.restart(f"acl_file {tmp_path / 'acl'}")
    result = publish("flow\n1.5\n", "--url", mosquitto.url)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "refused a row" in result.stderr


def test_unacknowledged_rows_are_a_failure(publish, mosquitto, monkeypatch):
    monkeypatch.setattr(sender, "PATIENCE", 0.2)
    connect = sender.connect
    monkeypatch.setattr(sender, "connect", lambda mqtt: (connect(mqtt), mosquitto.stop())[0])
    result = publish("flow\n1.5\n", "--url", mosquitto.url)
    assert result.exit_code == 1
    assert "stopped answering after 0 rows" in result.stderr


def test_an_absent_broker_and_a_wildcard_topic_get_messages(publish):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"mqtt://127.0.0.1:{closed.getsockname()[1]}"
        absent = publish("flow\n1.5\n", "--url", url)
        wildcard = publish("flow\n1.5\n", "--url", url, "--topic", "plant/#")
    assert (absent.exit_code, wildcard.exit_code) == (1, 2)
    assert "cannot reach" in absent.stderr
    assert "--topic" in wildcard.stderr


def test_a_login_meant_for_tls_is_not_sent_to_a_plain_url(publish, broker, tmp_path):
    (tmp_path / "ca.pem").touch()
    (tmp_path / "config.toml").write_text('[mqtt]\nurl = "mqtts://localhost"\nusername = "me"\nca_file = "ca.pem"\n')
    result = publish("flow\n1.5\n", "--config", tmp_path / "config.toml", "--url", broker.url)
    assert result.exit_code == 2
    assert "not encrypted" in result.stderr
