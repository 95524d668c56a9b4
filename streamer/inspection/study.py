"""All that is found out about one asset."""

from dataclasses import dataclass, field

import numpy as np

from streamer.align import Motion, Rows
from streamer.inspection.coverage import share_needed
from streamer.inspection.gathering import Gathered
from streamer.inspection.learning import Learned, learn
from streamer.inspection.sensors import IGNORED, Oddity, examine
from streamer.inspection.structure import Structure
from streamer.monitor.running import RunningGate
from streamer.records import Ints
from streamer.settings import MIN_WARMUP_ROWS

_LOADS = 3  # components that stand for the load


@dataclass
class Study:
    asset: Gathered
    places: Ints  # of the rows studied, among all the asset's rows
    times: Ints
    sampled: int  # rows, stopped ones included
    findings: list[Oddity] = field(default_factory=list)
    structure: Structure | None = None
    learned: Learned | None = None
    refusal: str | None = None  # why the detector would not learn from these rows

    @property
    def too_short(self) -> bool:
        return len(self.times) < MIN_WARMUP_ROWS

    @property
    def running_rows(self) -> int:
        """In the whole file."""
        return round(self.asset.count * len(self.times) / max(self.sampled, 1))

    @property
    def interval(self) -> float:
        """Nanoseconds a row, outages aside; 0 without times."""
        steps = np.diff(self.times)[np.diff(self.places) == 1]
        steps = steps[steps >= 0]
        if not (self.asset.timed and steps.any()):
            return 0
        return float(steps[steps <= 10 * np.median(steps[steps > 0])].mean())

    @property
    def share_needed(self) -> float:
        """Of the running rows, to see every load."""
        assert self.structure is not None
        return share_needed(self.structure.scores[self.structure.clean, : min(self.structure.leading, _LOADS)])


def study(asset: Gathered) -> Study:
    places, times, rows = asset.sample()
    found, rule = Study(asset, places, times, len(times)), asset.settings.running
    if rule and len(times):
        runs = list(RunningGate().split(rule, Rows(times, rows), asset.sensors, timed=asset.timed))
        running = np.repeat([run.motion is not Motion.STOPPED for run in runs], [len(run.times) for run in runs])
        found.places, found.times, rows = places[running], times[running], rows[running]
    if found.too_short:
        return found
    found.findings = examine(asset, rows)
    if rule:  # a run flag is bound to be constant here
        flag = rule.sensor, "constant"
        found.findings = [each for each in found.findings if (each.sensor, each.kind) != flag]
    ignored = {each.sensor for each in found.findings if each.kind in IGNORED}
    used = [
        column
        for column, name in enumerate(asset.sensors)
        if name not in ignored and asset.settings.judges(name) and not asset.text[column]
    ]
    names = [asset.sensors[column] for column in used]
    found.structure = Structure.of(names, rows[:, used], asset.settings.recipe.scaling)
    if found.structure:
        learned = learn(asset, tuple(name for name in ignored if not {"*", "?"} & set(name)))
        found.learned, found.refusal = (None, learned) if isinstance(learned, str) else (learned, None)
    if found.learned:  # a state or a phase is meant to have few values
        labels = {tag.sensor for tag in found.learned.conditions if tag.discrete}
        found.findings = [each for each in found.findings if not (each.kind == "coarse" and each.sensor in labels)]
    return found
