"""What is amiss with each sensor, and whether to ignore it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from streamer.detect.scaling import Scaling
from streamer.inspection.gathering import Gathered
from streamer.records import Floats, is_text
from streamer.words import listed

_SURE_COUNT = 300  # steps one way. Fewer may be a temperature that only rose
_LARGEST_COUNT = 60  # a step, as of seconds logged each minute
_GLITCHES = 0.005  # of a counter's steps, which may go back
_FEW_VALUES = 10
_FROZEN = 60  # rows
_IN_STEP = 1e-6  # of the variance, left by a straight line through another sensor

MEANINGS = {
    "empty": "No readings, so there is nothing to watch.",
    "patchy": "Missing in over half the rows, so not watched.",
    "missing": "The gaps are filled from the other sensors.",
    "constant": "Any move will raise an alert. If one may change in normal use, ignore it or list it in conditions.",
    "counter": "Rises in small whole steps. If it counts something, it says nothing of health, so ignore it.",
    "one way": "Only rose or only fell here, so not watched until it turns. Ignore it if it is a counter.",
    "text": "Words that say what the machine is asked to do. If it only marks faults, ignore it.",
    "duplicate": "The same readings twice, which would count double. Ignored below.",
    "in step": "An exact straight line of another sensor. Ignore it if it is only calculated from that one.",
    "two-state": "Two values, such as on and off. If it only marks faults, give it to --label or --ignore.",
    "coarse": "Few distinct values, so small faults cannot show. Log more decimals, or narrow the deadband.",
    "frozen": "Usually lively, but stood still for a stretch. Check the transmitter or the historian.",
}
IGNORED = ("duplicate",)


@dataclass(frozen=True, slots=True)
class Oddity:
    sensor: str
    kind: str  # a key of MEANINGS
    detail: str = ""


def examine(asset: Gathered, rows: Floats) -> list[Oddity]:
    """`rows` are the sampled rows in which the machine ran."""
    coded, rows = rows, np.where(asset.text, np.nan, rows)
    scaling = Scaling.fit(rows)
    findings = []
    for column, name in enumerate(asset.sensors):
        missing = asset.missing[column] / asset.count
        values = rows[np.isfinite(rows[:, column]), column]
        if asset.text[column]:
            codes = np.unique(coded[is_text(coded[:, column]), column]).tolist()
            findings.append(Oddity(name, "text", listed(sorted(asset.words[c] for c in codes if c in asset.words))))
        elif missing == 1:
            findings.append(Oddity(name, "empty"))
        elif np.isnan(scaling.centre[column]) and not scaling.counter[column]:
            findings.append(Oddity(name, "patchy", f"{len(values):,} of {len(rows):,} rows"))
        else:
            if missing:
                findings.append(Oddity(name, "missing", f"{missing:.1%}" if missing >= 0.001 else "under 0.1%"))
            if kind := _kind(asset, scaling, column, values):
                findings.append(Oddity(name, *kind))
    findings += _copies(asset.sensors, scaling, rows)
    ignored = {each.sensor: each for each in reversed(findings) if each.kind in IGNORED}
    return [each for each in findings if ignored.get(each.sensor, each) is each]


def _kind(asset: Gathered, scaling: Scaling, column: int, values: Floats) -> tuple[str, str] | None:
    changes, levels = np.diff(values), np.unique(values)
    moves = np.flatnonzero(changes)
    # A historian's interpolation makes a pressure go one way too, but not in small whole steps.
    if len(moves) >= _SURE_COUNT and not (values % 1).any():
        rises = np.quantile(changes[moves], [_GLITCHES, 0.1])
        if rises[0] > 0 and rises[1] <= _LARGEST_COUNT:
            return "counter", ""
    if scaling.counter[column]:
        return "one way", ""
    if not scaling.spread[column]:
        low, high = asset.low[column] + 0.0, asset.high[column] + 0.0  # no -0
        return "constant", f"{low:g}" if f"{low:g}" == f"{high:g}" else f"{levels[0]:g}, in the rows studied"
    if len(levels) == 2:
        return "two-state", f"{levels[0]:g} or {levels[1]:g}"
    step = np.diff(levels).min()
    if len(levels) < min(_FEW_VALUES, len(values) / 3) or (len(values) > 30 and step > scaling.spread[column]):
        return "coarse", f"{len(levels)} values"
    rests = np.diff(moves, prepend=-1, append=len(changes))
    stood = values[rests[: rests.argmax() + 1].sum() - 1]
    low, high = np.quantile(values, [0.05, 0.95])  # a rest at either end of the range is a stop, or saturation
    if rests.max() >= _FROZEN and np.quantile(rests, 0.9) == 1 and stood and low < stood < high:
        return "frozen", f"at {stood:g}"
    return None


def _copies(sensors: tuple[str, ...], scaling: Scaling, rows: Floats) -> Iterator[Oddity]:
    # Signals that seldom move agree by chance.
    columns = [column for column in scaling.columns if scaling.analogue[column]]
    if len(columns) < 2:
        return
    values = rows[:, columns]
    related = np.corrcoef(np.where(np.isnan(values), np.nanmean(values, axis=0), values).T) ** 2
    for later in range(1, len(columns)):
        for earlier in np.flatnonzero(related[later, :later] > 1 - _IN_STEP)[:1]:
            same = np.array_equal(values[:, later], values[:, earlier], equal_nan=True)
            kind, word = ("duplicate", "of") if same else ("in step", "with")
            yield Oddity(sensors[columns[later]], kind, f"{word} {sensors[columns[earlier]]}")
