"""Nothing looks watched when it is not. Simulated gateways' payloads go through the router and the monitor."""

import os
from dataclasses import dataclass, field

import msgspec
import numpy as np
import pytest

from streamer.config import Asset, Config, DetectorOptions
from streamer.feeds.router import Router
from streamer.monitor import Monitor
from streamer.records import SECOND, Alert
from tests.support.streams import START, machine

SEEDS = range(*map(int, os.environ.get("STREAMER_SEEDS", "0 24").split()))
NAMES = ("overflow", "speed", "s2", "s3", "s4", "s5", "s6", "s7")
GATEWAYS = {"a": range(4), "b": range(4, 8)}
STYLES = ("rows", "tags", "kepware", "batches", "unstamped")
HOUR, FAULT, END = 3600, 950, 1030  # a row may wait a minute for late readings
FOR_EVER = range(400, END)


@dataclass
class Site:
    """One machine, scanned each second by two gateways. Troubles map to the seconds for which they last."""

    style: str
    seed: int = 0
    skew: float = 0  # of both gateways' clocks
    stagger: float = 0  # of gateway b's scans
    period: str | None = None
    jumps: list = field(default_factory=list)  # gateway, seconds, step
    frozen: list = field(default_factory=list)  # gateway, seconds
    delayed: list = field(default_factory=list)  # gateway, and seconds whose messages come at their end
    dead: list = field(default_factory=list)  # sensor, seconds
    bad: list = field(default_factory=list)  # sensor, seconds
    timeless: list = field(default_factory=list)  # gateway, and seconds for which it gives no timestamps
    heartbeats: range = range(0)  # with no timestamp
    faulty: int | None = None

    def messages(self):
        values = machine(self.seed, END) + 10
        if self.faulty is not None:
            values[FAULT:, self.faulty] += 40
        for sensor, seconds in self.bad:
            values[seconds, sensor] = np.nan
        found = [(second + 0.7, "plant/status", self._heartbeat(second)) for second in self.heartbeats]
        for gateway, sensors in GATEWAYS.items():
            size, late = 5 if self.style == "batches" else 1, (gateway == "b") * self.stagger
            for end in range(size, END + 1, size):
                readings = [
                    (NAMES[sensor], self._stamp(gateway, second, late), float(values[second, sensor]))
                    for second in range(end - size, end)
                    for sensor in sensors
                    if not any(sensor == each and second in seconds for each, seconds in self.dead)
                ]
                sent = max([end - 1, *(s.stop for each, s in self.delayed if each == gateway and end - 1 in s)])
                sent += late + 0.1 + 0.05 * (gateway == "b") + (end - 1 - sent) / 10_000
                found += [(sent + n / 1e6, *each) for n, each in enumerate(self._payloads(gateway, readings))]
        for arrival, topic, payload in sorted(found, key=lambda each: each[0]):
            yield topic, msgspec.json.encode(payload), START + round(arrival * 1e6) * 1000 + 1, False

    def _stamp(self, gateway, second, late):
        if self.style == "unstamped" or any(each == gateway and second in s for each, s in self.timeless):
            return None
        step = sum(step for each, seconds, step in self.jumps if each == gateway and second in seconds)
        second = min([second, *(s.start for each, s in self.frozen if each == gateway and second in s)])
        return START // 10**6 + round((second + late + self.skew + step) * 1000)

    def _heartbeat(self, second):
        if self.style in ("kepware", "batches"):
            return {"values": [{"id": "rssi", "v": -60 - second % 3, "q": True}]}
        return {"rssi": -60 - second % 3}

    def _payloads(self, gateway, readings):
        if not readings:
            return []
        if self.style in ("kepware", "batches"):
            records = [{"id": name, "v": v, "q": v == v} | ({"t": t} if t else {}) for name, t, v in readings]
            return [(f"plant/{gateway}", {"values": records})]
        stamp = {"timestamp": readings[0][1]} if readings[0][1] else {}
        if self.style == "rows":
            return [(f"plant/{gateway}", stamp | {name: value for name, _, value in readings})]
        return [(f"plant/{gateway}", stamp | {name: value}) for name, _, value in readings]

    def run(self):
        """The alerts that stand just before the fault, and the events from then on."""
        format_ = "kepware" if self.style in ("kepware", "batches") else "json"
        entry = Asset(name="unit", topic="plant/+", format=format_, period=self.period)
        router, self.monitor = Router(Config(assets=(entry,), detector=DetectorOptions(warmup=300))), Monitor()
        self.monitor.add("unit", router.settings["unit"])
        self.results, standing, mark = [], None, None
        messages = list(self.messages())[::-1]
        for second in range(END + 10):
            now, group = START + (second + 1) * SECOND, []
            if second == FAULT:
                standing, mark = self.monitor.status("unit").alerts, len(self.results)
            while messages and messages[-1][2] < now:
                group.append(messages.pop())
            for block in router.route(group).inputs:
                self.results += self.monitor.feed(block)
            self.results += self.monitor.tick(now)
        return standing, [each for each in self.results[mark:] if isinstance(each, Alert)]

    def accused(self):
        """The sensors that the anomaly which stands at the end has named."""
        ids = {alert.id for alert in self.monitor.status("unit").alerts}
        return names([each for each in self.results if isinstance(each, Alert) and each.id in ids], "anomaly")

    def unusable(self, sensor):
        gateway = "a" if sensor in GATEWAYS["a"] else "b"
        troubles = [s for each, s in self.dead + self.bad if each == sensor]
        troubles += [s for each, s in self.frozen if each == gateway]
        return any(FAULT in seconds for seconds in troubles)


def troubled(seed):
    random = np.random.default_rng(seed)

    def pick(*options):
        return options[random.integers(len(options))]

    def seconds():
        start = int(random.integers(380, 600))
        return range(start, pick(start + 1, start + 3, start + 100, END, END, END))

    site = Site(pick(*STYLES), seed, pick(0, 0, -7 * HOUR, 7 * HOUR, -30), pick(0, 0, 0.4), pick(None, None, "1s"))
    site.faulty = int(random.integers(8))
    for _ in range(random.integers(1, 4)):
        gateway, when = pick(*GATEWAYS), seconds()
        step = pick(HOUR, -HOUR, 90, -90, 1234.5, -86_400, 20, -20, 73 * 365 * 86_400, 7_456_146_000)
        match random.integers(9):
            case 0:
                site.jumps.append((gateway, when, step))
            case 1:
                site.jumps += [(each, when, step) for each in GATEWAYS]
            case 2:
                site.frozen.append((gateway, when))
            case 3:
                site.delayed += [(each, when[:150]) for each in pick([gateway], GATEWAYS)]
            case 4:
                site.dead += [(sensor, when) for sensor in pick(GATEWAYS[gateway], [site.faulty], [3])]
            case 5:
                site.bad.append((pick(site.faulty, 3), when))
            case 6:
                site.timeless.append((gateway, when))
            case 7:
                site.heartbeats = range(pick(0, when.start), when.stop, pick(1, 10, 45))
            case 8:
                site.dead += [(sensor, when) for sensor in range(8)]
                site.heartbeats = range(pick(0, when.start), END, pick(1, 10, 45))
    return site


def names(alerts, kind):
    return {sensor.name for alert in alerts if alert.kind == kind for sensor in alert.sensors}


@pytest.mark.parametrize("seed", [*SEEDS, 328])  # that one has rows in bursts
def test_a_gross_fault_raises_an_alert_or_one_says_that_the_sensor_is_not_watched(seed):
    site = troubled(seed)
    standing, _ = site.run()
    name, silent = NAMES[site.faulty], any(alert.kind == "silence" for alert in standing)
    found = name in site.accused()
    assert found or name in names(standing, "sensor") or silent, site
    # Nor is a sensor given up whose readings could be used.
    out_of_range = any(FAULT in seconds and step > 7e9 for _, seconds, step in site.jumps)
    if not (site.unusable(site.faulty) or out_of_range):
        assert found and not silent, site


@pytest.mark.parametrize("style", ["rows", "batches"])
@pytest.mark.parametrize("heartbeats", [range(1), range(500, 501), range(5, END, 10)])
def test_a_message_with_no_time_does_not_disturb_a_feed_whose_clock_is_off(style, heartbeats):
    site = Site(style, skew=-7 * HOUR, heartbeats=heartbeats, faulty=5)
    standing, later = site.run()
    assert not standing and [(a.kind, a.event, a.sensors[0].name) for a in later[:1]] == [("anomaly", "raised", "s5")]
    assert site.monitor.status("unit").rows >= END - 10


@pytest.mark.parametrize("style", ["rows", "tags", "batches"])
@pytest.mark.parametrize(("gateway", "step"), [("a", HOUR), ("b", HOUR), ("b", -HOUR), ("b", 1234.5)])
def test_a_gateway_whose_clock_jumps_is_still_watched_at_the_true_time(style, gateway, step):
    site = Site(style, jumps=[(gateway, FOR_EVER, step)], faulty=GATEWAYS[gateway][2])
    standing, later = site.run()
    assert not standing and (later[0].sensors[0].name, later[0].since) == (NAMES[site.faulty], "2026-01-01T00:15:50Z")
    assert sum("timestamps are" in getattr(each, "text", "") for each in site.results) == 1


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("sensors", [[6], GATEWAYS["b"], range(8)], ids=["tag", "topic", "all but a heartbeat"])
def test_sensors_that_stop_coming_are_named_until_they_return(style, sensors):
    site = Site(style, dead=[(sensor, range(700, FAULT + 10)) for sensor in sensors], heartbeats=range(3, END, 10))
    (alert,), later = site.run()
    assert (alert.kind, names([alert], "sensor")) == ("sensor", {NAMES[sensor] for sensor in sensors})
    assert "s6 has stopped coming" in alert.message
    assert [a.event for a in later if a.kind == "sensor"][-1] == "cleared"


def test_a_clock_that_steps_back_into_what_looked_like_an_outage_is_followed():
    steps = [(range(520, END), -HOUR), (range(540, 543), 1234.5)]
    site = Site("kepware", jumps=[(gateway, *step) for gateway in GATEWAYS for step in steps], faulty=4)
    standing, _ = site.run()
    assert not standing and "s4" in site.accused()


def test_a_gateway_whose_clock_stands_still_is_named_with_that_cause():
    (alert,), _ = Site("kepware", frozen=[("b", FOR_EVER)]).run()
    assert "s4 is not used, as its timestamp does not advance" in alert.message
