"""The simulated plant in format-1-plant: one asset in each condition that saved state can hold.

The tests go on with the same feed. The folder was made once, by the release that wrote format 1, and never again:

    git worktree add ../format-1 9f0c5e0
    PYTHONPATH=../format-1 python tests/daemon/saved/simulated.py tests/daemon/saved/format-1-plant
"""

import json
import zlib
from functools import cache
from pathlib import Path

import numpy as np

from streamer.config.shape import Asset, Config, RunningWhen
from streamer.daemon.entries import Received, Tick
from tests.support.sparkplug import EdgeNode

START = 1_767_225_600  # seconds
SNAPSHOT, END, REPAIR = 2400, 2420, 2520  # seconds after it. The journal runs from SNAPSHOT to END
SENSORS = ("flow", "pressure", "current", "temperature")
METHODS = ("dynamic", "classic", "kernel", "pcc", "sparse", "forest")
FAULTY = (*METHODS, "acked", "unsent", "moved", "grid", "scanned", "edge")  # flow is low from before SNAPSHOT to REPAIR
BEGINS = {  # and the rest at SNAPSHOT - 320
    "steady": 0,
    "drifted": 0,
    "accepted": 1400,
    "undone": 1400,
    "provisional": 1700,
    "relearned": 2000,
    "silent": 1900,
    "silent2": 1900,
    "fitting": SNAPSHOT - 210,
    "warming": END - 120,
    "trained": END - 25,
    "armed": END,
    "journalled": SNAPSHOT + 5,
}
PAUSES = {"silent": (2200, REPAIR), "silent2": (2200, REPAIR), "asleep": (2390, END), "moved": (SNAPSHOT, END)}
PLAIN = ("steady", "drifted", "accepted", "undone", "accepting", "relearned", "recalibrated", "shelved", "acked")
PLAIN += ("unsent", "moved", "stuck", "missing", "silent", "silent2", "asleep", "fitting", "warming", "journalled")
ROWS = (*PLAIN, *METHODS, "provisional", "trained", "armed", "gated")
ASSETS = (*ROWS, "grid", "scanned", "edge")
CONFIG = Config(
    assets=(
        Asset(name="{asset}", topic="plant/{asset}", warmup=200),
        *(Asset(name=method, topic=f"own/{method}", method=method, warmup=200) for method in METHODS),
        Asset(name="provisional", topic="own/provisional"),
        *(Asset(name=name, topic=f"own/{name}", train=Path("history.csv")) for name in ("trained", "armed")),
        Asset(name="gated", topic="own/gated", warmup=200, running=RunningWhen("current", 2, "5s")),
        Asset(name="grid", topic="tags/grid", format="kepware", period="1s", warmup=200),
        Asset(name="scanned", topic="tags/scanned/{sensor}", format="scalar", warmup=200),
        Asset(name="{asset}", topic="spBv1.0/Plant/+/node/{asset}", format="sparkplug", warmup=200),
    )
)


def nanoseconds(second):
    return (START + second) * 10**9


@cache
def _healthy(asset):
    """Noisy sensors that follow one load, which has a memory."""
    random, load = np.random.default_rng(zlib.crc32(asset.encode())), [0.0]
    for step in random.normal(size=4999):
        load.append(0.8 * load[-1] + 0.6 * step)
    return [40, 3, 12, 60] + np.outer(load, [2, 0.2, 0.8, 1]) + random.normal(size=(5000, 4)) * [0.4, 0.05, 0.2, 0.3]


def readings(asset, second):
    values = dict(zip(SENSORS, _healthy(asset)[second % 5000].round(4).tolist(), strict=True))
    troubled = SNAPSHOT - 90 <= second < REPAIR
    if troubled and asset in FAULTY:
        values["flow"] -= 25
        if asset == "forest":  # which sees little in one sensor
            values = {name: value * 0.2 for name, value in values.items()}
    elif troubled and asset == "stuck":
        values["pressure"] = 3.01
    elif troubled and asset == "missing":
        values["pressure"] = None
    elif asset == "shelved" and second >= SNAPSHOT - 30:
        values["flow"] -= 25
    elif asset in ("accepted", "undone"):
        values["pressure"] += 2 * (second >= 1800 and not 2200 <= second < REPAIR)
    elif asset in ("accepting", "recalibrated"):
        values["pressure"] += 2 * (second >= SNAPSHOT - 60)
    elif asset == "drifted":
        values["temperature"] += 3 * min(max(second - 300, 0) / 1800, 1) * (second < REPAIR + 500)
    elif asset == "gated" and SNAPSHOT - 20 <= second < REPAIR:
        values = dict.fromkeys(values, 0)
    elif asset == "steady":
        values |= {"temperature": round(values["temperature"]), "setpoint": 55.5, "hours": second / 3600}
    return values


class Feed:
    """Log entries, second by second. `changes` adds to an asset's sensors."""

    def __init__(self, first=0):
        self.node, self.changes = EdgeNode(node="node"), {}
        for second in range(SNAPSHOT - 320, first):  # so that its aliases and its count go on
            self._messages("edge", second)

    def entries(self, second, assets=ASSETS):
        sent = [message for asset in assets for message in self._messages(asset, second)]
        arrival = nanoseconds(second) + 10**8
        messages = [(topic, payload, arrival + n * 1000, False) for n, (topic, payload) in enumerate(sent)]
        return [Received(messages, [0] * len(messages)), Tick(arrival + 10**8)]

    def _messages(self, asset, second):
        begins = BEGINS.get(asset, SNAPSHOT - 320)
        if second < begins or second in range(*PAUSES.get(asset, (0,))):
            return []
        values, time = readings(asset, second), (START + second) * 1000
        for sensor, change in self.changes.get(asset, {}).items():
            values[sensor] += change
        if asset == "grid":
            tags = [{"id": name, "v": v, "q": True, "t": time - 70 * n} for n, (name, v) in enumerate(values.items())]
            return [("tags/grid", json.dumps({"timestamp": time, "values": tags}).encode())]
        if asset == "scanned":
            return [(f"tags/scanned/{name}", str(value).encode()) for name, value in values.items()]
        if asset == "edge":
            if second == begins:
                return [self.node.birth(time), self.node.birth(time, values, "edge")]
            return [self.node.data(time, values, "edge")]
        return [(f"{'plant' if asset in PLAIN else 'own'}/{asset}", json.dumps({"timestamp": time, **values}).encode())]


def make(out):
    """Runs on commit 9f0c5e0 only."""
    import contextlib
    import tempfile
    from concurrent.futures import Future

    from streamer.daemon.core import Core
    from streamer.daemon.entries import Ordered, Sent
    from streamer.daemon.state.folder import Folder
    from streamer.daemon.state.saved import Plant
    from streamer.records import Alert, Command

    commands = {
        1850: [("accepted", "accept"), ("undone", "accept")],
        2350: [("relearned", "relearn"), ("recalibrated", "relearn", "pressure")],
        2360: [("shelved", "shelve", None, 600 * 10**9), ("acked", "ack")],
        2380: [("accepting", "accept")],
        2395: [("asleep", "forget")],
        2410: [("dynamic", "ack")],
    }
    second = 0

    def submit(fit):
        future = Future()
        if second != BEGINS["fitting"] + 199:  # that one never ends
            future.set_result(fit())
        return future

    def apply(entry):
        folder.append(entry)
        core.apply(entry)
        return [each for each in core.take_news().results if isinstance(each, Alert) and each.asset != "unsent"]

    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        rows = ([(START + n - 1000) * 1000, *readings("history", n).values()] for n in range(400))
        Path("history.csv").write_text("\n".join(",".join(map(str, row)) for row in [("timestamp", *SENSORS), *rows]))
        folder, core, feed = Folder(out), Core(CONFIG, Plant(), {}, submit), Feed()
        other = Core(Config(assets=CONFIG.assets[:1]), Plant(), {})
        for second in range(END):
            if second == SNAPSHOT:
                folder.save(*core.saved())
            entries = feed.entries(second, [asset for asset in ASSETS if asset != "moved"])
            for asset, action, *more in commands.get(second, ()):
                entries.append(Ordered(Command(asset, action, *more, now=nanoseconds(second + 1))))
            if events := [event for entry in entries for event in apply(entry)]:
                apply(Sent([(event.id, event.seq) for event in events]))
            other.apply(feed.entries(second, ["moved"])[0])
        folder.close()
        elsewhere = Folder(Path("other"))
        elsewhere.save(*other.saved())
        (out / "moved.adopt").write_bytes(Path("other/snapshot").read_bytes())
        (out / "lock").unlink(missing_ok=True)
        for asset in core.monitor.lanes:
            status = core.monitor.status(asset)
            print(asset, status.state, status.rows, status.reason, [alert.id for alert in status.alerts])


if __name__ == "__main__":
    import sys

    make(Path(sys.argv[1]).resolve())
