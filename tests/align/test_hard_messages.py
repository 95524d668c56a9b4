"""Messages that once ended the daemon, through a real broker. The readings are simulated."""

import re
import sys
import time
from pathlib import Path

import msgspec
import numpy as np
import pytest

from tests.support import eventually
from tests.support.daemon import DaemonProcess


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc")
def test_a_large_backfill_on_a_fine_grid_is_scored_in_bounded_memory(tmp_path, broker, connect_peer):
    peer = connect_peer(broker, "streamer/alerts/#")
    random, changes = np.random.default_rng(0), 19_000
    start = int(time.time() - 50 * changes - 100) * 1000

    def message(readings):
        values = [{"id": f"t{tag}", "v": round(random.normal(), 2), "q": True, "t": at} for tag, at in readings]
        return msgspec.json.encode({"values": values})

    live = [message((tag, start + 100 * scan + tag) for tag in range(50)) for scan in range(300)]
    backfill = message((n % 50, start + 50_000 * (n + 1)) for n in range(changes))
    with DaemonProcess(tmp_path, broker.url, extra='format = "kepware"') as daemon:
        daemon.subscribed()
        peer.publish("plant/unit", *live, backfill)
        last = (start + 50_000 * (changes - 2)) / 1000
        eventually(lambda: (daemon.metric("streamer_last_row_timestamp_seconds", asset="unit") or 0) >= last)
        assert not re.search(r"^streamer_dropped_total.* [1-9]", daemon.get("/metrics")[1], re.MULTILINE)
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{daemon.process.pid}/status").read_text())[1])
    assert peak < 600_000


def test_timestamps_at_the_end_of_time_are_counted_and_scoring_goes_on(tmp_path, broker, connect_peer):
    peer = connect_peer(broker, "streamer/alerts/#")
    random, start = np.random.default_rng(0), int(time.time()) - 400

    def rows(seconds, shift):
        return [msgspec.json.encode({"ts": start + second, "flow": random.normal() + shift}) for second in seconds]

    with DaemonProcess(tmp_path, broker.url, extra='period = "1s"') as daemon:
        daemon.subscribed()
        peer.publish("plant/unit", *rows(range(280), 0), *rows(range(280, 300), 50))
        raised = peer.expect("streamer/alerts/unit", event="raised")
        peer.publish("plant/unit", *(b'{"ts": %d, "flow": 50}' % (2**63 - n * 10**9) for n in (3, 2, 1)))
        daemon.reaches("streamer_dropped_total", 3, asset="unit", reason="timestamp")
        peer.publish("plant/unit", *rows(range(300, 400), 0))
        assert peer.expect("streamer/alerts/unit", event="cleared")["id"] == raised["id"]
