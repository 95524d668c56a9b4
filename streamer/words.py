"""Figures and names as messages give them."""

from collections.abc import Sequence

_UNITS = (("d", 86_400 * 10**9), ("h", 3600 * 10**9), ("min", 60 * 10**9), ("s", 10**9), ("ms", 10**6))
_ROUNDS_TO_ONE = 0.9995


def duration(nanoseconds: float) -> str:
    """To three significant digits."""
    unit, size = next((each for each in _UNITS if nanoseconds >= _ROUNDS_TO_ONE * each[1]), _UNITS[-1])
    return f"{float(f'{nanoseconds / size:.3g}'):,g} {unit}"


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


def listed(names: Sequence[str], most: int = 12) -> str:
    separator = "; " if any("," in name for name in names[:most]) else ", "
    return separator.join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def shortened(text: str, most: int = 3000) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."
