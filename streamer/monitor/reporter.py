"""Puts what was found about an asset into events that an engineer can read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from streamer.detect.detector import Finding
from streamer.detect.drift import Drift
from streamer.detect.explain import Blame
from streamer.monitor.alerts import Alerts, rounded
from streamer.records import Alert, Floats, Severity, Suspect

_DRIFT_FADES = 0.85  # at each measurement, so that one quiet batch does not clear the alert


@dataclass
class Reporter:
    alerts: Alerts
    faulty: list[int] = field(default_factory=list)  # the sensors in the sensor alert, as `fault_changes` gives them
    distance: float = 0.0  # from the baseline

    def anomaly(
        self, finding: Finding, names: Sequence[str], *, score: float, time: int, since: int, severity: Severity
    ) -> list[Alert]:
        if finding.event == "cleared":
            rest = ", apart from the faulty sensors" if self.faulty else ""
            learned = ", or taken as normal by the provisional model" if severity == "info" else ""
            return self.alerts.clear("anomaly", time, f"back to normal{rest}{learned}", score=score)
        sensors = _suspects(finding.blames, names)
        message = "; ".join("{} is {}, expected {}".format(sensor.name, *_contrast(sensor)) for sensor in sensors)
        return [self.alerts.stand("anomaly", time, message, sensors, score=score, severity=severity, since=since)]

    def sensors(
        self,
        faulty: list[int],
        values: Floats,
        names: Sequence[str],
        absent: Mapping[int, str],
        *,
        time: int,
        severity: Severity,
    ) -> list[Alert]:
        if faulty == self.faulty:
            return []
        self.faulty = faulty
        if not faulty:
            return self.alerts.clear("sensor", time, "every sensor is reporting again")
        found = sorted((names[max(i, ~i)], None if i < 0 else float(values[i])) for i in faulty)
        why = {names[column]: reason for column, reason in absent.items()}
        words = (
            f"{name} {why.get(name, 'has no good readings')}" if at is None else f"{name} is stuck at {at:g}"
            for name, at in found
        )
        sensors = [Suspect(name, value, None, None) for name, value in found]
        return [self.alerts.stand("sensor", time, "; ".join(words), sensors, severity=severity)]

    def drift(self, drift: Drift, names: Sequence[str], *, time: int) -> list[Alert]:
        self.distance = max(drift.distance, min(self.distance, 1) * _DRIFT_FADES)
        if self.distance < drift.near:
            return self.alerts.clear("drift", time, "back near its baseline", score=drift.distance)
        if not drift.blames or "drift" in self.alerts.standing:
            return []
        sensors = _suspects(drift.blames[:3], names)
        moves = ("{} is now {}, where the baseline expects {}".format(s.name, *_contrast(s)) for s in sensors)
        return [
            self.alerts.stand("drift", time, f"normal has drifted: {'; '.join(moves)}", sensors, score=drift.distance)
        ]


def _suspects(blames: list[Blame], names: Sequence[str]) -> list[Suspect]:
    return [Suspect(names[b.sensor], b.value, rounded(b.expected), round(float(b.share), 3)) for b in blames]


def _contrast(sensor: Suspect) -> tuple[str, str]:
    """A sensor's value and expected value, with enough digits to tell them apart."""
    value, expected = sensor.value or 0.0, sensor.expected or 0.0
    size, gap = max(abs(value), abs(expected)), abs(value - expected)
    digits = next((digits for digits in range(3, 7) if size < 10**digits and gap >= 10 * size / 10**digits), 7)
    return f"{value:.{digits}g}", f"{expected:.{digits}g}"
