"""What is saved of an aligner. Times are nanoseconds, and a sensor is its index in `sensors`.

These are a file format. Never rename or remove a field, and give a new one a default.
"""

from typing import Literal

from msgspec import Struct


class _Record(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class ArrivalsRecord(_Record, frozen=True, kw_only=True):
    heard: int
    counted_from: int
    longest: float
    resting: bool
    skew: int
    anchor: tuple[int, int]


class OutOfOrderRecord(_Record, frozen=True, kw_only=True):
    readings: list[tuple[int, int, float, int]]  # sensor, time, value, arrival
    ahead: bool
    stamps: int
    stride: int
    gaps: list[tuple[int, int]]
    reported: int | None
    backfill_since: tuple[int, int]


class AlignerRecord(_Record, frozen=True, kw_only=True):
    version: Literal[1]
    sensors: tuple[str, ...]
    # The layout, and its inference.
    period: int
    phase: int
    leader: int | None
    survey: list[tuple[int, int, float, int]] | None  # the readings that wait for a layout; None once it is known
    stopped: bool
    whole: int
    regular: list[int]
    split: bool
    # The timeline. -2**63 means never.
    last: list[int]
    newest: int
    before: int
    wait: float
    # Rows in the making, and the times of the last few made.
    held: list[float]
    open: dict[int, dict[int, float]]
    closed: int
    follows: bool
    sparse: bool
    recent: list[int]
    arrivals: ArrivalsRecord
    out_of_order: OutOfOrderRecord
