"""Text tags, from each format's payloads to rows."""

import random

import msgspec
import numpy as np
import pytest

from streamer.align import Aligner, AlignerRecord
from streamer.config import Asset, Config
from streamer.feeds.router import Router
from streamer.feeds.tables import Options, Recording, history, text
from streamer.records import SECOND, is_text, text_code
from streamer.settings import Settings
from tests.support import sparkplug as wire
from tests.support.payloads import GATEWAYS, dumps, gateway, on_change
from tests.support.routing import readings_of

MS = 1_767_225_600_000
ROWS = Asset(name="p", topic="t")
SCALARS = Asset(name="{asset}", topic="plant/{asset}/{sensor}", format="scalar")


def product(n):
    return ("Blue", "Grün 2", "X-7")[n // 40 % 3]


def scans(count=130):
    return [(MS + 1000 * n, {"product": product(n), "flow": n + 0.5, "head": n + 0.25}) for n in range(count)]


def messages_of(kind, sent):
    """Where a simulated gateway cannot write text, this does."""
    if kind == "influx":
        sent = [(ms, {tag: f'"{v}"' if isinstance(v, str) else v for tag, v in row.items()}) for ms, row in sent]
    entry, messages = gateway(kind, "p", sent) if kind != "sparkplug" else gateway(kind, "p", [(MS, {})])
    if kind == "influx":
        messages = [(topic, payload.replace(b"n\\ 2", b"n 2")) for topic, payload in messages]
    if kind == "sparkplug":
        node = wire.EdgeNode("Plant", "edge-p")
        messages = [node.birth(MS)]
        for ms, row in sent:
            metrics = [wire.metric(t, v, wire.STRING if isinstance(v, str) else wire.DOUBLE) for t, v in row.items()]
            messages.append(node.message("DBIRTH" if ms == MS else "DDATA", metrics, ms, "p"))
    return entry, messages


def routed(entry, messages, router=None):
    stamped = [(topic, payload, (MS + 7 + 300 * n) * 10**6, False) for n, (topic, payload) in enumerate(messages)]
    return (router or Router(Config(assets=(entry,)))).route(stamped)


def shown(blocks):
    """Each sensor's values, with words for codes."""
    found = {}
    for block in blocks:
        for readings in readings_of([block]).values():
            for _, sensor, value in readings:
                found.setdefault(sensor, []).append(block.words[value] if value and is_text(value) else value)
    return found


def rows_of(blocks, restarts=False):
    aligner, rows = Aligner(Settings()), []

    def take(runs):
        for run in runs:
            assert not run.absent
            for time, values in zip(run.times.tolist(), run.values.tolist(), strict=True):
                rows.append((time, {name: v for name, v in zip(aligner.sensors, values, strict=False) if v == v}))

    for block in blocks:
        take(aligner.push(block))
        if restarts:
            record = msgspec.msgpack.decode(msgspec.msgpack.encode(aligner.save()), type=AlignerRecord)
            aligner = Aligner.restore(record, Settings())
    take(aligner.flush(final=True))
    return rows


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("kind", GATEWAYS)
def test_every_gateway_puts_the_word_in_its_rows(kind, sparse):
    found = routed(*messages_of(kind, on_change(scans()) if sparse else scans()))
    assert set(shown(found.inputs)["product"]) == {"Blue", "Grün 2", "X-7"}
    rows = rows_of(found.inputs)
    assert len(rows) == 130
    assert [row["product"] for _, row in rows] == [text_code(product(n)) for n in range(130)]


@pytest.mark.parametrize("kind", ["json", "umh", "kepware", "opcua", "sparkplug"])
@pytest.mark.parametrize("seed", range(4))
def test_words_change_no_row_however_they_come_and_go(kind, seed):
    chance, plain, mixed = random.Random(seed), [], []
    for n in range(400):
        for offset, row in ((0, {"flow": n + 0.5}), (300 * (seed % 2), {"head": n + 0.25})):
            if offset or "flow" in row:
                plain.append((MS + 1000 * n + offset, {}))
                mixed.append((MS + 1000 * n + offset, {}))
            plain[-1][1].update(row)
            mixed[-1][1].update(row)
        if n < 150 and (seed > 1 or chance.random() < 0.1):  # regular or rare, and then never again
            mixed.append((MS + 1000 * n + 600, {"state": chance.choice(["idle", "busy", "Bad"])}))
    entry, messages = messages_of(kind, mixed)
    rows = rows_of(routed(entry, messages).inputs)
    numbers = [(time, {name: value for name, value in row.items() if name != "state"}) for time, row in rows]
    assert numbers == rows_of(routed(*messages_of(kind, plain)).inputs)
    assert rows[-1][1]["state"] in (text_code("idle"), text_code("busy"))

    router, blocks = Router(Config(assets=(entry,))), []
    for n, (topic, payload) in enumerate(messages):
        blocks += router.route([(topic, payload, (MS + 7 + 300 * n) * 10**6, False)]).inputs
    assert rows_of(blocks, restarts=True) == rows, "neither the cut into blocks nor a restart matters"


@pytest.mark.parametrize(
    ("sent", "read"),
    [
        (["Bad", 41.5, "Scan Timeout", "Whatever", "42"], [41.5, None, None, 42]),
        (["I/O Timeout", "Calc Failed", "41", "Shutdown", "42"], [41, None, 42]),
        (["41", "42", "Odd", "43"], [41, 42, None, 43]),
        (["Warming", 41.5, "Warming", 42], ["Warming", 41.5, None, 42]),
        (["ON", "off", True, "Fault", "yes"], [1, 0, 1, None, 1]),
        (["OFF", "HEAT", "OFF", "Bad", None, "Fault", "COOL"], [0, "HEAT", "OFF", "Fault", "COOL"]),
        (["A", "7", 7, "B"], ["A", "7", "7", "B"]),
        (["7", "A", "7"], [7, "A", "7"]),
        ([None, "A"], [None, "A"]),
        ([" A ", "a", "A\0\0"], ["A", "a", "A"]),
        (["2026-01-01T00:00:00Z", "12:30", "31.12.2026", "Good", "°C", "bar", "12.5 bar", "41,2", "", "[1]"], []),
        (["The seal was changed on the early shift", "x" * 41, "\x1b[2J", "online"], []),
    ],
)
def test_what_a_tag_holds_is_told_from_its_values_across_restarts(sent, read):
    router, blocks = Router(Config(assets=(ROWS,))), []
    for value in sent:
        blocks += routed(ROWS, [("t", dumps({"flow": 1.5, "x": value}))], router).inputs
        router = Router(Config(assets=(ROWS,)), msgspec.json.decode(msgspec.json.encode(router.state)))
    assert shown(blocks).get("x", []) == read
    together = routed(ROWS, [("t", dumps({"flow": 1.5, "x": value})) for value in sent])
    assert shown(together.inputs).get("x", []) == read


def test_text_about_the_message_is_no_tag_unless_it_is_named_as_a_condition():
    row = {"flow": 1.5, "unit": "K", "flow_quality": "Suspect", "deviceId": "x1", "machine": "P", "error": "no PLC"}
    assert set(shown(routed(ROWS, [("t", dumps(row))]).inputs)) == {"flow"}
    entry = msgspec.structs.replace(ROWS, conditions=("unit",), sensors=("flow",))
    assert shown(routed(entry, [("t", dumps(row))]).inputs) == {"flow": [1.5], "unit": ["K"]}


def test_words_alone_make_no_asset_and_say_so_but_wait_for_its_numbers():
    router = Router(Config(assets=(SCALARS,)))
    first = routed(SCALARS, [("plant/p/product", b"Blue")], router)
    assert (first.inputs, [each.reason for each in first.rejections], router.entries) == ([], ["no_readings"], {})
    assert shown(routed(SCALARS, [("plant/p/flow", b"1.5")], router).inputs) == {"product": ["Blue"], "flow": [1.5]}


def test_a_list_of_tags_in_the_wrong_format_still_says_so():
    found = routed(ROWS, [("t", dumps({"line": "north", "values": [{"id": "flow", "v": 1.5}]}))] * 3)
    assert not found.inputs
    assert ["needs another format" in each.detail for each in found.rejections] == [True] * 3


def test_ever_new_words_grow_nothing():
    router = Router(Config(assets=(ROWS,)))
    found = routed(ROWS, [("t", dumps({"flow": 1.5, "batch": f"B{n}"})) for n in range(2000)], router)
    assert 12 < len(shown(found.inputs)["batch"]) < 40
    assert len(shown(found.inputs)["flow"]) == 2000
    assert len(msgspec.json.encode(router.state)) < 600


def test_a_sparkplug_string_is_never_a_number_and_makes_no_asset():
    entry, node = Asset(name="{asset}", topic="spBv1.0/Plant/+/e/{asset}", format="sparkplug"), wire.EdgeNode(node="e")
    batch, model = wire.metric("batch", "20260104", wire.STRING), wire.metric("model", "S7", wire.STRING)
    births = [node.birth(MS), node.message("DBIRTH", [wire.metric("flow", 1.5), batch], MS, "p")]
    router = Router(Config(assets=(entry,)))
    found = routed(entry, [*births, node.message("DBIRTH", [model], MS, "rack"), node.death()], router)
    assert (shown(found.inputs), found.rejections, list(router.entries)) == ({"flow": [1.5]}, [], ["p"])


def test_a_word_by_another_clock_holds_from_the_next_row():
    sent = [{"timestamp": MS - 10**9 + 1000 * n, "flow": n + 0.5, "head": 1.5} for n in range(60)]
    sent.insert(50, {"product": "Blue"})
    rows = rows_of(routed(ROWS, [("t", dumps(row)) for row in sent]).inputs)
    assert ["product" in row for _, row in rows] == [False] * 50 + [True] * 10


def test_a_tag_that_turns_out_to_be_text_is_never_missed():
    modes = dict.fromkeys(range(200), "OFF") | {200: "HEAT"}
    sent = [
        {"timestamp": MS + 1000 * n, "flow": n + 0.5} | ({"mode": modes[n]} if n in modes else {}) for n in range(900)
    ]
    rows = rows_of(routed(ROWS, [("t", dumps(row)) for row in sent]).inputs)
    assert [row["mode"] for _, row in rows] == [0] * 200 + [text_code("HEAT")] * 700


def recorded(tmp_path, content, **options):
    (tmp_path / "p.csv").write_text(content, encoding="utf-8")
    return Recording(tmp_path / "p.csv", options=Options(**options))


@pytest.mark.parametrize("shape", ["wide", "long", "changes", "split values"])
def test_a_history_gives_the_rows_of_the_live_feed(tmp_path, shape):
    sent = scans() if shape == "wide" else on_change(scans())
    if shape == "long":
        lines = ["time,tag,value", *(f"{ms},{tag},{value}" for ms, row in sent for tag, value in row.items())]
    elif shape == "split values":
        cells = [(ms, tag, f",{v}" if tag == "product" else f"{v},") for ms, row in sent for tag, v in row.items()]
        lines = ["time,tag,floatvalue,stringvalue", *(",".join(map(str, line)) for line in cells)]
    else:
        lines = ["time,product,flow,head", *(f"{ms},{r.get('product', '')},{r['flow']},{r['head']}" for ms, r in sent)]
    entry = msgspec.structs.replace(ROWS, train=recorded(tmp_path, "\n".join(lines)).path)
    blocks = list(history(entry, Settings(), "p"))
    assert rows_of(blocks) == rows_of(routed(*messages_of("json", sent)).inputs)
    assert set(shown(blocks)["product"]) - {None} == {"Blue", "Grün 2", "X-7"}


def test_only_a_files_text_tags_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "CHUNK", 2000)
    columns = {
        "flow": lambda n: "Scan Timeout" if n < 3 else "Odd" if n == 9 else n + 0.5,
        "flow_status": lambda n: ("OK", "Suspect")[n % 2],
        "pump": lambda n: ("ON", "OFF")[n % 2],
        "mode": lambda n: "OFF" if n < 150 else "Bad" if n == 170 else "HEAT",
        "grade": lambda n: ("A", "7")[n % 2],
        "batch": lambda n: f"B{n // 12}",
        "log": lambda n: "The seal was changed on the early shift",
        "unit": lambda n: "K",
        "line": lambda n: "P",
        "label": lambda n: "normal",
    }
    lines = [",".join(map(str, [MS + 1000 * n, *(cell(n) for cell in columns.values())])) for n in range(200)]
    recording = recorded(tmp_path, "\n".join(["time," + ",".join(columns), *lines]))
    found = shown(block.readings for block in recording)
    assert set(recording.left_out) == {"flow_status", "batch", "log", "unit", "line", "label"}
    assert recording.text_tags == {"mode", "grade"}
    assert (found["flow"][:4], found["flow"][9], found["pump"][:2]) == ([None, None, None, 3.5], None, [1, 0])
    assert (found["mode"][0], found["mode"][169:171], found["grade"][:2]) == ("OFF", ["HEAT", None], ["A", "7"])
    assert dict(recording.remarks.unreadable) == {"flow": 4, "mode": 1}
    assert not recording.remarks.empty


def test_a_column_that_names_the_asset_is_no_tag(tmp_path):
    lines = [f"{MS + 1000 * n},{name},{n}.5,{n}.25,{product(n)}" for n in range(100) for name in ("north", "south")]
    recording = recorded(tmp_path, "\n".join(["time,where,flow,head,product", *lines]))
    assert recording.assets == dict.fromkeys(["north", "south"], ("flow", "head", "product"))
    assert np.diff(next(iter(recording)).readings.times).max() == SECOND
