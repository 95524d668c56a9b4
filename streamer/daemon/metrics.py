"""The Prometheus metrics, built from the store at scrape time."""

import time
from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import version
from itertools import zip_longest
from platform import python_version
from typing import get_args

from msgspec.structs import replace
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamer.daemon.inbox import Inbox
from streamer.daemon.link import Link
from streamer.daemon.state.folder import Folder
from streamer.daemon.status import StatusStore
from streamer.records import Alert, Drop, Kind, State, Status

_TOP_SENSORS = 5
# Each has no sample for an asset whose value is None.
_ASSET_GAUGES: tuple[tuple[str, str, Callable[[Status], float | None]], ...] = (
    ("score", "The newest row's score; 1 is the limit.", lambda status: status.score),
    (
        "asset_blind",
        "1 while it is not scored, and is not stopped, shelved or warming up.",
        lambda status: status.blind,
    ),
    ("asset_provisional", "1 while its model is provisional.", lambda status: status.provisional),
    ("asset_shelved", "1 while an operator has it shelved.", lambda status: status.shelved_until is not None),
    ("warmup_ratio", "Progress of the warm-up.", lambda status: status.warmup),
    ("last_row_timestamp_seconds", "The newest row's own time.", lambda status: status.last_row),
    ("data_lag_seconds", "How long after its own time the newest row came.", lambda status: status.lag),
    ("model_age_seconds", "Data time since the last fit took effect.", lambda status: status.model_age),
    ("explained_variance_ratio", "Variance in the components up to the elbow.", lambda status: status.explained),
    ("baseline_distance", "How far normal has moved; 1 raises a drift alert.", lambda status: status.distance),
)


class DaemonCollector(Collector):
    def __init__(
        self, store: StatusStore, link: Link, inbox: Inbox, folder: Folder, problem: Callable[[], object]
    ) -> None:
        self._store, self._link, self._inbox, self._folder, self._problem = store, link, inbox, folder, problem
        self._build = [version("streamer-pca"), python_version()]

    def collect(self) -> Iterator[Metric]:
        yield from self._daemon()
        assets = self._store.assets.copy()
        if not self._link.listening:
            assets = {asset: replace(status, score=None) for asset, status in assets.items()}
        for name, text, value_of in _ASSET_GAUGES:
            family = _gauge(name, text, "asset")
            for asset, status in assets.items():
                if (value := value_of(status)) is not None:
                    family.add_metric([asset], value)
            yield family
        yield from self._activity(assets)
        yield from self._alerts(assets)

    def _daemon(self) -> Iterator[Metric]:
        store, link = self._store, self._link
        build = _gauge("build_info", "Always 1; the labels give the versions.", "version", "python")
        build.add_metric(self._build, 1)
        yield build
        for make, name, text, value in (
            (_gauge, "mqtt_connected", "1 while subscribed.", link.subscribed),
            (_gauge, "healthy", "1 while /healthz answers 200.", self._problem() is None),
            (_gauge, "queue_bytes", "Size of the messages that wait to be scored.", self._inbox.size),
            (_gauge, "outbox_events", "Events that wait for the broker.", link.unsent),
            (_counter, "messages", "MQTT messages received.", store.messages),
            (_counter, "events_lost", "Events dropped as too many waited.", store.events_lost),
            (_counter, "overloaded_seconds", "Time spent too busy to read.", link.overloaded_seconds),
            (_counter, "state_written_bytes", "Bytes written to the state folder.", self._folder.written),
        ):
            family = make(name, text)
            family.add_metric([], value)
            yield family
        rejected = _counter("rejected", "Messages that could not be used.", "reason")
        for reason, count in store.rejected.copy().items():
            rejected.add_metric([reason], count)
        yield rejected

    def _activity(self, assets: dict[str, Status]) -> Iterator[Metric]:
        state = _gauge("asset_state", "1 for the state that the asset is in.", "asset", "state")
        peak = _gauge("score_peak", "The highest score of the last one to two minutes.", "asset")
        rows = _counter("rows", "Rows taken, warm-up included.", "asset")
        refits = _counter("refits", "Fits that have taken effect.", "asset")
        dropped = _counter("dropped", "Readings that made no row.", "asset", "reason")
        now = time.monotonic()
        for asset, status in assets.items():
            for each in get_args(State):
                state.add_metric([asset, each], each == status.state)
            # It outlasts the score, since a fault often stops the machine before the next scrape.
            if (highest := self._store.peak(asset, now)) or status.score is not None:
                peak.add_metric([asset], max(highest, status.score or 0))
            rows.add_metric([asset], status.rows)
            refits.add_metric([asset], status.fits)
            for reason in get_args(Drop):  # zeros too, or increase() would miss the first
                dropped.add_metric([asset, reason], self._store.dropped.get((asset, reason), 0))
        yield from (state, peak, rows, refits, dropped)

    def _alerts(self, assets: dict[str, Status]) -> Iterator[Metric]:
        active = _gauge("alert_active", "1 while any alert of the kind stands.", "asset", "kind")
        seen = _gauge("alert_acknowledged", "1 once every standing alert of the kind is seen.", "asset", "kind")
        raised = _counter("alerts", "Alerts raised.", "asset", "kind")
        shares = _gauge("sensor_contribution_ratio", "Share of a standing anomaly's error.", "asset", "sensor")
        for asset, status in assets.items():
            standing = dict.fromkeys(alert.kind for alert in status.alerts)
            for kind in get_args(Kind):
                active.add_metric([asset, kind], kind in standing)
                raised.add_metric([asset, kind], self._store.raised.get((asset, kind), 0))
            for kind in standing:
                seen.add_metric([asset, kind], kind in status.acknowledged)
            for sensor, share in _shares(status.alerts).items() if "anomaly" in standing else ():
                shares.add_metric([asset, sensor], share)
        yield from (active, seen, raised, shares)


def _shares(alerts: Iterable[Alert]) -> dict[str, float]:
    """The anomalies take turns, so that each one's leading sensor is there. A sensor has its largest share."""
    named = [alert.sensors[:_TOP_SENSORS] for alert in alerts if alert.kind == "anomaly"]
    shares: dict[str, float] = {}
    for rank in zip_longest(*named):
        for sensor in filter(None, rank):
            if sensor.name in shares or len(shares) < max(_TOP_SENSORS, len(named)):
                shares[sensor.name] = max(shares.get(sensor.name, 0), sensor.share or 0)
    return shares


def _gauge(name: str, text: str, *labels: str) -> GaugeMetricFamily | CounterMetricFamily:
    return GaugeMetricFamily(f"streamer_{name}", text, labels=labels)


def _counter(name: str, text: str, *labels: str) -> GaugeMetricFamily | CounterMetricFamily:
    return CounterMetricFamily(f"streamer_{name}", text, labels=labels)
