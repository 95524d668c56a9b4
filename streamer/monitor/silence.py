"""Assets that went quiet together share one alert, as they share a gateway. The one that carries it is their lead."""

from collections.abc import Collection, Sequence

from streamer.align import IDLE
from streamer.monitor.asset import WatchedAsset
from streamer.records import Alert
from streamer.words import duration, listed


def fall_silent(
    asset: WatchedAsset, leads: list[WatchedAsset], assets: Collection[WatchedAsset], now: int
) -> list[Alert]:
    """An overdue asset joins one of the leads, or becomes one."""
    for lead in leads:
        if lead.silence and _together(asset, lead):
            return asset.fall_silent(lead.name, lead.silence.message, now)
    message = f"no new readings for {duration(asset.aligner.quiet(now))}"
    if also := [o.name for o in assets if o is not asset and o.faltering(now) and _together(asset, o)]:
        message += f", nor from {listed(also)}; check their gateway"
    leads.append(asset)
    return asset.fall_silent(asset.name, message, now)


def lead_of(assets: Sequence[WatchedAsset]) -> WatchedAsset:
    """For assets that are said to be down together: the first, unless one has an alert already."""
    return next((asset for asset in assets if asset.leads), assets[0])


def _together(one: WatchedAsset, other: WatchedAsset) -> bool:
    a, b = one.aligner, other.aligner
    return abs(a.heard - b.heard) <= max(IDLE, 2 * a.longest_gap, 2 * b.longest_gap)
