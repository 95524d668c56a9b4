"""The quick forms of the long runs in benchmarks/."""

import sys

import pytest

from tests.support.brokers import MOSQUITTO
from tests.support.payloads import GATEWAYS
from tests.support.soak import findings, unbroken
from tests.support.soak_crashes import crash
from tests.support.soak_endurance import endure
from tests.support.soak_malformed import pester

pytestmark = pytest.mark.skipif(sys.platform != "linux" or not MOSQUITTO, reason="needs Linux and Mosquitto")

ROWS = 3000


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    found = unbroken(tmp_path_factory.mktemp("unbroken"), ROWS)
    assert {event["kind"] for event in found.values()} == {"anomaly", "drift"}
    return found


def test_kills_and_broker_restarts_change_no_row_and_no_event(tmp_path, expected):
    run = crash(tmp_path, ROWS, kills=4, restarts=1, seed=0)
    assert set(run.rows) == {ROWS}
    assert findings(run.events) == expected
    assert not run.reused and not run.troubles


def test_malformed_payloads_leave_a_good_feed_and_the_state_alone(tmp_path, expected):
    run = pester(tmp_path, ROWS, count=2400, seed=0)
    assert not run.troubles and not run.rejected["internal"] and not run.dropped["internal"]
    assert set(run.rows) == {ROWS}
    assert findings(run.events) == expected
    assert run.rejected["malformed"] and all(run.other_rows[kind] for kind in GATEWAYS)
    assert not run.forgotten


def test_memory_stays_flat(tmp_path):
    run = endure(tmp_path, 160_000, "[detector]\nwarmup = 300\n")  # the samples fill during the first fifth
    assert run.rows == 160_000 and run.events
    assert run.spread < 0.05
