"""What a replay found."""

from collections import Counter
from dataclasses import dataclass, field
from typing import get_args

import numpy as np

from streamer.feeds.tables import Recording
from streamer.records import Alert, Dropped, Notice, Result, Scores, Severity, Status
from streamer.replay.quality import Quality

_MOST_KEPT = 20  # alerts, and as many novelties
_SEVERITIES = get_args(Severity)


@dataclass(slots=True)
class Tally:
    """Of one asset. It keeps counts, so that its size does not grow with the file."""

    rows: int = 0
    scored: int = 0
    in_alarm: int = 0
    span: tuple[int, int] | None = None  # the earliest and the latest row
    scored_from: int | None = None
    alerts: int = 0  # novelties aside, which are no faults
    novelties: int = 0
    raised: dict[str, Alert] = field(default_factory=dict)  # the first few alerts, by id
    cleared: dict[str, Alert] = field(default_factory=dict)  # and their ends
    worst: dict[str, Alert] = field(default_factory=dict)  # and their first events at their highest severity
    dropped: Counter[str] = field(default_factory=Counter)
    notices: list[str] = field(default_factory=list)
    status: Status | None = None  # as the recording ended
    unscored: str | None = None  # why no row was scored

    def count(self, event: Result) -> None:
        if isinstance(event, Alert):
            self._note(event)
        elif isinstance(event, Dropped):
            self.dropped[event.reason] += event.count
        elif isinstance(event, Notice):
            self.notices.append(event.text)
        elif isinstance(event, Scores) and len(event.times):
            scored = event.times[~np.isnan(event.score)]
            ends = (int(event.times.min()), int(event.times.max()), *(self.span or ()))
            self.span = min(ends), max(ends)
            if self.scored_from is None and len(scored):
                self.scored_from = int(scored[0])
            self.rows += len(event.score)
            self.scored += len(scored)
            self.in_alarm += int(event.alarm.sum())

    @property
    def watched(self) -> int:
        """Nanoseconds from the first score to the last row."""
        return 0 if self.span is None or self.scored_from is None else self.span[1] - self.scored_from

    def _note(self, alert: Alert) -> None:
        if alert.event == "raised":
            novelty = alert.kind == "novelty"
            self.novelties += novelty
            self.alerts += not novelty
            if (self.novelties if novelty else self.alerts) <= _MOST_KEPT:
                self.raised[alert.id] = self.worst[alert.id] = alert
        elif alert.id in self.raised:
            if alert.event == "cleared":
                self.cleared[alert.id] = alert
            elif _SEVERITIES.index(alert.severity) > _SEVERITIES.index(self.worst[alert.id].severity):
                self.worst[alert.id] = alert


@dataclass(slots=True)
class Outcome:
    recording: Recording
    assets: dict[str, Tally]
    quality: Quality | None = None  # where the recording has labels

    @property
    def failure(self) -> str | None:
        """Why no row of any asset was scored."""
        if any(tally.scored for tally in self.assets.values()):
            return None
        name, longest = max(self.assets.items(), key=lambda item: item[1].rows)
        return f"{self.recording.path}: {f'asset {name}: ' * (len(self.assets) > 1)}{longest.unscored}"
