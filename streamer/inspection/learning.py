"""What the detector itself makes of a recording."""

from dataclasses import dataclass, replace

from streamer.errors import UserError
from streamer.inspection.gathering import Gathered
from streamer.monitor import Monitor


@dataclass(frozen=True)
class Learned:
    smallest_shifts: dict[str, float]
    set_aside: str | None


def learn(asset: Gathered, ignore: tuple[str, ...]) -> Learned | str:
    """As `train` would from the healthy rows, with `ignore` added to the settings; or else why it cannot."""
    monitor = Monitor()
    try:
        monitor.add(
            asset.name, replace(asset.settings, ignore=asset.settings.ignore + ignore, like=None), asset.history()
        )
    except UserError as error:
        return str(error)
    status = monitor.status(asset.name)
    return Learned(status.smallest_shifts, status.set_aside)
