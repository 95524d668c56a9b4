"""Whatever comes on the wire, all that the router keeps and gives can be encoded."""

import json
import random

import msgspec
import pytest

from streamer.config import Asset, Config
from streamer.feeds.router import Router
from streamer.feeds.values import parse_json
from tests.support.payloads import GATEWAYS, gateway
from tests.support.plant import START
from tests.support.routing import readings_of
from tests.support.soak_malformed import spoil
from tests.support.sparkplug import EdgeNode

SCANS = [(START + 1000 * number, {"flow": 1.5 + number, "head": 3.0}) for number in range(3)]
NOW = START * 10**6


def restarted(config, router):
    saved = msgspec.msgpack.encode(router.state)
    again = Router(config, msgspec.msgpack.decode(saved))
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(again.state)) == msgspec.msgpack.decode(saved)
    return again


@pytest.mark.parametrize("kind", GATEWAYS)
def test_whatever_was_routed_the_state_encodes_and_decodes(kind):
    entry, messages = gateway(kind, "pump7", SCANS)
    config, chance = Config(assets=(entry,)), random.Random(kind)
    for _ in range(500):
        router = Router(config)  # since only a name's first scope is kept
        for topic, payload in messages[:3]:
            payload = spoil(payload, chance) if chance.random() < 0.7 else payload
            inputs, rejections, _ = router.route([(topic, payload, NOW, False)])
            msgspec.msgpack.encode([readings_of(inputs), rejections])
            assert "internal" not in [each.reason for each in rejections], (payload, rejections)
            router = restarted(config, router)


@pytest.mark.parametrize(
    ("kind", "payload"),
    [
        ("neuron", b'{"node":"plc%s","group":"g","values":{"flow":1.5}}'),
        ("opcua", b'{"PublisherId":"plc%s","Messages":[{"Payload":{"flow":1.5}}]}'),
        ("opcua", b'{"NodeId":"plc%s","DisplayName":"flow","Value":1.5}'),
        ("influx", b'{"name":"pump","tags":{"unit":"plc%s"},"fields":{"flow":1.5}}'),
    ],
)
@pytest.mark.parametrize("odd", [rb"\ud83d", b"\xed\xa0\xbd", b"x" * 100_000], ids=["escaped", "raw", "long"])
def test_an_odd_scope_costs_no_reading_and_little_state(kind, payload, odd):
    config = Config(assets=(Asset(name="pump7", topic="in", format=kind),))
    router = Router(config)
    for _ in range(2):
        assert readings_of(router.route([("in", payload % odd, NOW, False)]).inputs) == {"pump7": [(NOW, "flow", 1.5)]}
        router = restarted(config, router)
    assert len(msgspec.msgpack.encode(router.state)) < 1000


def test_a_sparkplug_birth_with_an_absurd_time_can_be_saved():
    config = Config(assets=(Asset(name="pump7", topic="spBv1.0/#", format="sparkplug"),))
    router = Router(config)
    router.route([(*EdgeNode().birth(2**64 - 1, {"flow": 1.5}), NOW, False)])
    assert restarted(config, router).state


def test_only_half_characters_are_replaced():
    chance = random.Random(0)
    for _ in range(2000):
        text = "".join(chance.choices(["\\", "u", "d83d", "\ud83d", "\ude00", "\U0001f600", "é", '"'], k=6))
        whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\ufffd", "\x1a")
        assert parse_json(b"[NaN,%s]" % json.dumps(text).encode())[1] == whole
