"""Finds assets that have gone quiet. Those that did so together share one alert, as they share a gateway."""

from collections.abc import Collection, Sequence

from streamer.align import FAR, IDLE, LEAP
from streamer.monitor.asset import Asset, Silence
from streamer.records import SECOND, Alert
from streamer.words import duration, listed

_ARMED = 10  # rows, before which nothing is known of a feed's gaps


def overdue(asset: Asset, now: int) -> bool:
    quiet, stale_after = asset.aligner.quiet(now), asset.settings.stale_after
    if asset.silence or asset.shelved or (asset.withdrawn and asset.detector is None):
        return False
    if stale_after:
        return quiet > stale_after.total_seconds() * SECOND
    return quiet > LEAP and asset.rows >= _ARMED and quiet > FAR * _usual_gap(asset)


def fall_silent(due: Sequence[Asset], assets: Collection[Asset], now: int) -> list[Alert]:
    leads = [asset for asset in assets if _leads(asset)]
    events = []
    for asset in due:
        if lead := next((lead for lead in leads if _together(asset, lead)), None):
            assert lead.silence is not None
            asset.silence = Silence(lead.name, lead.silence.message, asset.lag)
            continue
        message = f"no new readings for {duration(asset.aligner.quiet(now))}"
        quiet = (o for o in assets if o.aligner.quiet(now) > 3 * _usual_gap(o) and not o.paused)
        if also := [o.name for o in quiet if o is not asset and not o.silence and _together(asset, o)]:
            message += f", nor from {listed(also)}; check their gateway"
        events += announce([asset], message, now)
        leads.append(asset)
    return events


def announce(assets: Sequence[Asset], message: str, now: int) -> list[Alert]:
    """One alert, on the first of the assets unless one has an alert already."""
    lead = next(filter(_leads, assets), assets[0])
    known = _leads(lead) and lead.silence is not None and lead.silence.message == message
    for asset in assets:
        asset.silence = Silence(asset.name if _leads(asset) else lead.name, message, asset.lag)
        asset.aligner.interrupt()
    since = (lead.aligner.heard or now) - lead.lag
    return [] if known else [lead.reporter.alerts.stand("silence", now - lead.lag, message, since=since)]


def revive(asset: Asset, assets: Collection[Asset], now: int, message: str = "readings have resumed") -> list[Alert]:
    """The asset has been heard. Any that shared its alert and stay quiet will raise their own."""
    assert asset.silence is not None
    silence, asset.silence = asset.silence, None
    for other in assets if _leads(asset) else ():
        if other.silence and other.silence.lead == asset.name:
            other.silence = None
            other.aligner.excuse(now)
    return asset.reporter.alerts.clear("silence", now - silence.lag, message)


def _leads(asset: Asset) -> bool:
    return "silence" in asset.reporter.alerts.standing


def _usual_gap(asset: Asset) -> float:
    return max(asset.aligner.longest_gap, asset.aligner.interval)


def _together(one: Asset, other: Asset) -> bool:
    a, b = one.aligner, other.aligner
    return abs(a.heard - b.heard) <= max(IDLE, 2 * a.longest_gap, 2 * b.longest_gap)
