"""What was found, in words that an engineer can act on."""

from collections.abc import Mapping, Sequence

from streamer.records import Kind, Suspect
from streamer.words import duration


def fault(kind: Kind, sensors: Sequence[Suspect], words: Mapping[str, tuple[str, str]]) -> str:
    """`words` has the value and the expected value of each text tag."""
    pairs = [(each.name, *(words.get(each.name) or _contrast(each))) for each in sensors]
    if kind == "drift":
        return "normal has drifted: " + "; ".join(
            "{} is now {}, where the baseline expects {}".format(*p) for p in pairs
        )
    return "; ".join("{} is {}, expected {}".format(*pair) for pair in pairs)


def cycle(sensor: Suspect, phase: str, *, timed: bool) -> str:
    """The sensor's two figures are seconds or, without times, rows."""
    now, usual = (
        duration(each * 1e9) if timed else f"{each:.3g} rows" for each in (sensor.value or 0, sensor.expected or 0)
    )
    return f"{sensor.name} stays at {phase} for {now} at a time, expected {usual}"


def novelty(conditions: Mapping[str, str], *, stopped: bool) -> str:
    new = " and ".join(f"{name} is {value}" for name, value in conditions.items())
    what = new or ("it has not been stopped for so long before" if stopped else "much of it has moved together")
    return f"in conditions not seen before, which are being learned: {what}"


def _contrast(sensor: Suspect) -> tuple[str, str]:
    """A sensor's value and expected value, with enough digits to tell them apart."""
    value, expected = sensor.value or 0.0, sensor.expected or 0.0
    size, gap = max(abs(value), abs(expected)), abs(value - expected)
    digits = next((digits for digits in range(3, 7) if size < 10**digits and gap >= 10 * size / 10**digits), 7)
    return f"{value:.{digits}g}", f"{expected:.{digits}g}"
