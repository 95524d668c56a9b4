import numpy as np
import pytest
from msgspec.structs import asdict

from streamer.records import SECOND, Readings
from streamer.settings import Running
from tests.support.gateway import Gateway
from tests.support.streams import START, machine

ROUNDED = dict.fromkeys(("score", "explained", "distance"))


def eventful_run(seed, restarts):
    """Unsynchronised tags, a history of another period, a wrong clock, an outage, a new tag, a fault and commands."""
    values = machine(seed, 1500, sensors=5)
    values[900:1200, 2] += 6
    names = tuple(f"s{index}" for index in range(4))
    history = [Readings("unit", names, START + np.arange(-400, 0) * SECOND * (1 + seed % 2 * 9), values[:400, :4])]
    gateway = Gateway(history=history if seed < 2 else None, running=Running("s0", -9))
    for second, row in enumerate(values):
        time = second + 500 * (second > 600)
        stamp = time - 4000 * (second > 750)
        gateway.tags(time + 1, [(f"s{i}", stamp + i / 50, value) for i, value in enumerate(row[: 4 + (second > 500)])])
        if action := {1000: "relearn", 1050: "undo", 1100: "ack"}.get(second) if seed != 1 else None:
            gateway.command(action)
        if second in restarts:
            gateway.restart(warmup=300, running=Running("s0", -9))
    return gateway


@pytest.mark.parametrize("seed", range(3))
def test_saving_and_loading_at_any_point_changes_nothing(seed):
    whole, restarted = eventful_run(seed, ()), eventful_run(seed, {*range(30), 752, *range(seed, 1500, 13)})
    assert restarted.alerts == whole.alerts and len(whole.alerts) >= 4
    assert restarted.score == pytest.approx(whole.score, nan_ok=True)
    assert asdict(restarted.status) | ROUNDED == asdict(whole.status) | ROUNDED
