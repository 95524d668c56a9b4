"""A simulated filler that makes several products, from its messages to its alerts."""

import msgspec
import numpy as np
import pytest

from streamer.config import Asset, Config
from streamer.feeds.router import Router
from streamer.feeds.tables import history
from streamer.monitor import Monitor
from streamer.records import Alert
from tests.support.payloads import dumps

MS = 1_767_225_600_000
FLOWS = {"OFF": 5, "Blue": 40, "Red": 55, "Green": 70}


def rows(products, start=0):
    noise = np.random.default_rng(start).normal(size=(len(products), 3))
    for n, (product, (a, b, c)) in enumerate(zip(products, noise.tolist(), strict=True)):
        flow = FLOWS[product]
        readings = {"flow": flow + 0.3 * a, "head": flow / 10 + 0.03 * b, "power": flow / 4 + 0.1 * c}
        yield {"timestamp": MS + 10_000 * (start + n), "product": product, **readings}


def without_text(rows):
    return [{tag: value for tag, value in row.items() if tag != "product"} for row in rows]


def watched(tmp_path, past, live):
    path = tmp_path / "filler.csv"
    path.write_text("\n".join(",".join(map(str, cells)) for cells in [past[0], *(row.values() for row in past)]))
    config = Config(assets=(Asset(name="filler", topic="t", train=path),))
    router, monitor, settings = Router(config), Monitor(), config.settings_for("filler")
    results = monitor.add("filler", settings, history(config.assets[0], settings, "filler"))
    for block in router.route(("t", dumps(row), row["timestamp"] * 10**6 + 5, False) for row in live).inputs:
        results += monitor.feed(block)
    results += monitor.finish()
    alerts, status = [each for each in results if isinstance(each, Alert)], monitor.status("filler")
    assert not any(mark in msgspec.json.encode([alerts, status]) for mark in (b"777000", b"e+15", b"e15"))
    assert status.state == "scoring"
    return [alert for alert in alerts if alert.event == "raised"]


PAST = list(rows((["Blue"] * 200 + ["Red"] * 200 + ["OFF"] * 100) * 4))
USUAL = list(rows(["OFF"] * 100 + ["Blue"] * 200 + ["Red"] * 200 + ["OFF"] * 100, 2000))


@pytest.mark.parametrize(
    ("past", "live"),
    [(PAST, USUAL), (without_text(PAST), USUAL)],
    ids=["in both", "new since the history"],
)
def test_a_text_tag_raises_nothing_on_a_healthy_machine(tmp_path, past, live):
    assert [alert.message for alert in watched(tmp_path, past, live)] == []


def test_a_text_tag_that_is_never_sent_is_no_faulty_sensor(tmp_path):
    assert "sensor" not in [alert.kind for alert in watched(tmp_path, PAST, without_text(USUAL))]


def test_a_new_product_is_a_novelty_that_names_it(tmp_path):
    (alert,) = watched(tmp_path, PAST, rows(["Blue"] * 100 + ["Green"] * 300, 2000))
    assert alert.kind == "novelty" and "Green" in alert.message


def test_the_readings_of_one_product_are_a_fault_in_another(tmp_path):
    live = [row | {"product": "Blue"} for row in rows(["Blue"] * 100 + ["Red"] * 100, 2000)]
    assert [alert.kind for alert in watched(tmp_path, PAST, live)] == ["anomaly"]
