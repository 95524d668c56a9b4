"""Logins, certificates, permissions and names, each against a Mosquitto of the test's own."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from streamer.config import Mqtt, Secret, load
from streamer.daemon import outbox, symptoms
from streamer.daemon.broker import BrokerError, connect
from streamer.errors import UserError
from tests.support import eventually
from tests.support.brokers import MOSQUITTO, Mosquitto, free_port
from tests.support.plant import pump_rows
from tests.support.threaded import DaemonThread

PASSWORD = "s3cret-wörd"
FAULTY = pump_rows(300, fault=range(260, 300))
GUIDE = (Path(__file__).parents[2] / "docs" / "security.md").read_text(encoding="utf-8")
ACL = re.search(r"```\n(user streamer\n.*?)```", GUIDE, re.DOTALL)[1]
ANONYMOUS = "topic readwrite #\n"  # the test's own client


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """Two authorities, certificates from each, and a password file."""
    if not (MOSQUITTO and shutil.which("openssl") and shutil.which("mosquitto_passwd")):
        pytest.skip("needs Mosquitto and openssl")
    folder = tmp_path_factory.mktemp("keys")
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    new += " -keyout {0}.key -out {0}.pem -subj /CN={0}"
    leaf = " -CA {1}.pem -CAkey {1}.key -addext basicConstraints=CA:FALSE -addext subjectAltName={2}"
    signed = [
        ("broker", "ca", "IP:127.0.0.1"),
        ("elsewhere", "ca", "DNS:elsewhere.invalid"),
        ("streamer", "ca", "DNS:streamer.invalid"),
        ("stranger", "other", "DNS:streamer.invalid"),
    ]
    for command in (
        *(new.format(name) + " -addext keyUsage=keyCertSign" for name in ("ca", "other")),
        *((new + leaf).format(*each) for each in signed),
        f"mosquitto_passwd -c -b users streamer {PASSWORD}",
    ):
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def secured(keys):
    """One broker under the guide's ACL, with the URL of each kind of listener in `urls`."""

    def tls(name):
        return [f"cafile {keys}/ca.pem", f"certfile {keys}/{name}.pem", f"keyfile {keys}/{name}.key"]

    websockets = ["protocol websockets", "socket_domain ipv4"]
    listeners = {
        "mqtts": tls("broker"),
        "ws": websockets,
        "wss": [*tls("broker"), *websockets],
        "mqtts certificate": [*tls("broker"), "require_certificate true", "use_identity_as_username true"],
        "mqtts elsewhere": tls("elsewhere"),
        "wss elsewhere": [*tls("elsewhere"), *websockets],
    }
    (keys / "acl").write_text(ANONYMOUS + ACL)
    server, lines = Mosquitto(keys), [f"password_file {keys}/users", f"acl_file {keys}/acl"]
    server.urls = {"mqtt": server.url}
    for name, settings in listeners.items():
        port = free_port()
        server.urls[name] = f"{name.split()[0]}://127.0.0.1:{port}"
        lines += [f"listener {port} 127.0.0.1", *settings]
    server.start(*lines)
    yield server
    server.stop()


def certificate(keys, name):
    return {"cert_file": keys / f"{name}.pem", "key_file": keys / f"{name}.key"}


@pytest.mark.parametrize("listener", ["mqtt", "mqtts", "ws", "wss", "mqtts certificate"])
def test_alerts_flow_with_least_privilege(listener, secured, keys, connect_peer, tmp_path):
    login = {"username": "streamer", "password": Secret(PASSWORD)}
    login = certificate(keys, "streamer") if "certificate" in listener else login
    peer = connect_peer(secured, "streamer/alerts/#")
    options = {"topics": ["plant/{asset}/telemetry"], "ca_file": keys / "ca.pem", **login}
    with DaemonThread(tmp_path, secured.urls[listener], **options) as daemon:
        daemon.healthy()
        peer.publish("plant/pump7/telemetry", *FAULTY)
        peer.expect("streamer/alerts/pump7", event="raised")
        daemon.has_rows("pump7", 300)
        assert daemon.get("/healthz")[0] == 200


@pytest.mark.parametrize(
    ("listener", "authority", "client", "cause"),
    [
        ("mqtts", None, None, "cannot trust.*ca_file"),
        ("mqtts", "other", None, "cannot trust.*ca_file"),
        ("wss", "other", None, "cannot trust.*ca_file"),
        ("mqtts elsewhere", "ca", None, "cannot trust.*mismatch"),
        ("wss elsewhere", "ca", None, "cannot trust.*mismatch"),
        ("mqtts certificate", "ca", None, "cert_file"),
        ("mqtts certificate", "ca", "stranger", "cert_file"),
    ],
)
def test_a_bad_certificate_on_either_side_is_refused(listener, authority, client, cause, secured, keys):
    files = certificate(keys, client) if client else {}
    with pytest.raises(BrokerError, match=cause):
        connect(Mqtt(secured.urls[listener], ca_file=authority and keys / f"{authority}.pem", **files))


def test_the_wrong_scheme_names_tls(secured):
    for url in (secured.urls["mqtts"].replace("mqtts", "mqtt"), secured.url.replace("mqtt", "mqtts")):
        with pytest.raises(BrokerError, match="TLS"):
            connect(Mqtt(url))


def test_a_refused_login_gives_its_cause_and_not_the_password(secured, tmp_path, caplog):
    with DaemonThread(tmp_path, secured.url, username="streamer", password=Secret("s3cret-typo")) as daemon:
        daemon.unhealthy("Not authorized. Check [mqtt] username and password_file")
        assert "s3cret" not in daemon.get("/healthz")[1]
    assert "Not authorized" in caplog.text
    assert "s3cret" not in caplog.text


@pytest.mark.parametrize(
    "line",
    [
        'url = "mqtt://me:s3cret@host"',
        'url = "wss://host/mqtt?token=s3cret"',
        'password = "s3cret"',
        "password = s3cret",
    ],
)
def test_a_misplaced_secret_is_refused_and_not_repeated(line, tmp_path):
    (path := tmp_path / "config.toml").write_text(f"[mqtt]\n{line}\n")
    with pytest.raises(UserError) as refusal:
        load(path)
    assert "s3cret" not in str(refusal.value)


def test_a_subscription_that_gives_nothing_is_reported(secured, connect_peer, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(symptoms, "EXPECTED_WITHIN", 0.3)
    topics, peer = ["barred/{asset}", "plant/{asset}/telemetry"], connect_peer(secured)
    with DaemonThread(tmp_path, secured.url, topics=topics, username="streamer", password=Secret(PASSWORD)) as daemon:
        daemon.healthy()
        peer.publish("barred/pump8", FAULTY[0])
        daemon.unhealthy("nothing has come on barred/+")
        assert "may grant a forbidden subscription" in caplog.text
        peer.publish("plant/pump7/telemetry", FAULTY[0])
        daemon.healthy()


def test_a_refused_subscription_is_reported(mosquitto, tmp_path, caplog):
    plugins = [
        found
        for root in ("/usr/lib", "/opt/homebrew/lib")
        for depth in ("", "*/")
        for found in Path(root).glob(f"{depth}mosquitto_dynamic_security.so")
    ]
    if not plugins:
        pytest.skip("needs Mosquitto's dynamic security plugin")
    access = {"publishClientSend": True, "publishClientReceive": True, "subscribe": False, "unsubscribe": True}
    (rules := tmp_path / "rules.json").write_text(json.dumps({"defaultACLAccess": access}))
    mosquitto.restart(f"plugin {plugins[0]}", f"plugin_opt_config_file {rules}")
    with DaemonThread(tmp_path / "state", mosquitto.url) as daemon:
        daemon.unhealthy("refused the subscription to plant/+ (Not authorized)")
    assert "refused the subscription to plant/+ (Not authorized)" in caplog.text


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_a_refused_event_is_kept_until_it_is_allowed(mosquitto, keys, connect_peer, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(outbox, "RETRY_EVERY", 0.2)
    (acl := tmp_path / "acl").write_text(ANONYMOUS + ACL.replace("alerts/+", "alerts/pump8"))
    mosquitto.restart(f"password_file {keys}/users", f"acl_file {acl}")
    peer = connect_peer(mosquitto, "streamer/alerts/#")
    options = {"topics": ["plant/{asset}/telemetry"], "username": "streamer", "password": Secret(PASSWORD)}
    refusal = "refuses messages on streamer/alerts/pump7 (Not authorized)"
    with DaemonThread(tmp_path / "state", mosquitto.url, **options) as daemon:
        daemon.healthy()
        for asset in ("pump7", "pump8"):
            peer.publish(f"plant/{asset}/telemetry", *pump_rows(400, fault=range(260, 300)))
        peer.expect("streamer/alerts/pump8", event="cleared")
        daemon.unhealthy(refusal)
    assert "refused a message on streamer/alerts/pump7: Not authorized" in caplog.text
    with DaemonThread(tmp_path / "state", mosquitto.url, **options) as daemon:
        daemon.unhealthy(refusal)
        acl.write_text(ANONYMOUS + ACL)
        mosquitto.reload()
        peer.expect("streamer/alerts/pump7", event="cleared")
        daemon.healthy()
    sevens, eights = (
        [(each["seq"], each["event"]) for each in peer.objects(f"streamer/alerts/pump{n}")] for n in (7, 8)
    )
    assert sevens == list(dict.fromkeys(eights))


def test_names_stay_text_secrets_stay_in_and_nothing_leaves_the_prefix(
    mosquitto, keys, start_daemon, connect_peer, tmp_path
):
    mosquitto.restart(f"password_file {keys}/users")
    (tmp_path / "password").write_bytes(f"{PASSWORD}\r\n".encode())
    (tmp_path / "history").mkdir()
    peer = connect_peer(mosquitto, "#")
    mqtt = 'username = "streamer"\npassword_file = "password"\nprefix = "site/watch"'
    entry = 'format = "kepware"\ntags = "{asset}|{sensor}"\ntrain = "history/{asset}"'
    sparkplug = '\n[[assets]]\nname = "{asset}"\ntopic = "spBv1.0/g/+/+/{asset}"\nformat = "sparkplug"'
    daemon = start_daemon(mosquitto.url, topic="in/+", mqtt=mqtt, extra=entry + sparkplug).subscribed()
    kept = ["..", "..\\password", 'a"} 1', "%s%n", "=1*1", "$SYS"]
    refused = ["../../cmd", "a/b", "#", "a+", "a\nERROR forged", "\x1b[2J", "a\u202eb", "\0", "x" * 201]
    for name in (*refused, *kept):
        peer.publish(
            "in/a\u202eb", {"values": [{"id": f"{name}|flow", "v": 1, "q": True, "t": FAULTY[0]["timestamp"]}]}
        )
    peer.publish("spBv1.0/g/DDATA/node/pump", b"\x12\x04\x10\x01\x50\x07\x18\x05")  # by alias, with no birth
    daemon.reaches("streamer_messages_total", len(kept) + len(refused) + 1)
    for name in kept:
        assert daemon.metric("streamer_rows_total", asset=name) is not None
        peer.expect(f"site/watch/state/{name}", asset=name)
    assert daemon.metric("streamer_rejected_total", reason="name") == len(refused)
    daemon.logged("cannot be part of a file name")
    pages = daemon.get("/metrics")[1] + daemon.get("/healthz")[1]
    daemon.process.terminate()
    eventually(lambda: any(message.payload == b"offline" for message in peer.messages), "the last word")
    daemon.process.wait()

    ours = {message.topic for message in peer.messages} - {"in/a\u202eb", "spBv1.0/g/DDATA/node/pump"}
    assert all(re.fullmatch("site/watch/(alerts|state|status)/[^/]+", topic) for topic in ours), ours
    assert all(line.isprintable() and re.match(r"\d{4}-", line) for line in daemon.log.rstrip("\n").split("\n"))
    files = [path.read_bytes() for path in (tmp_path / "state").rglob("*") if path.is_file()]
    for text in (daemon.log.encode(), pages.encode(), *files, *(message.payload for message in peer.messages)):
        assert b"s3cret" not in text
