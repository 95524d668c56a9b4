"""The faults that stand on an asset: which sensors each holds, and when they are let go.

A sensor that a fault holds predicts no other, so the rest are watched as before and a second fault is seen for itself.
It is let go once it has been calm for long enough, and a fault ends with its last sensor.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from streamer.detect.conditions import Conditions
from streamer.detect.scorer import ScoreResult
from streamer.detect.statistics import STEP
from streamer.detect.tuning import CLEAR_CUT, OFF_DELAY, OFF_LEVEL, SETTLING
from streamer.detect.windows import streaks
from streamer.records import Flags, Floats

MOST_FAULTS = 8
JOINT_OFF_LEVEL = 0.8
_UNREAD = 1 / 8  # of a calm row. By then a sensor that stays missing has an alert of its own
_LONGEST_WAIT, _LONGEST_HORIZON = 512, 2048  # rows


@dataclass
class Member:
    """A sensor that a fault holds."""

    sensor: int
    calm: float = 0.0  # rows in a row
    wrong: float = 0.0  # rows in a row
    last: float = np.inf  # its newest STEP ratio
    clear_cut: bool = False  # it has shown in single rows, so single rows can show its end
    throughout: bool = False  # it has shown in most phases of the machine's cycle, so any can show its end


@dataclass
class Fault:
    key: str
    kind: Literal["anomaly", "drift"]
    since: int  # row
    wait: int = OFF_DELAY  # calm rows that let go of a sensor that is not clear-cut
    at_rest: bool = False  # it showed while the machine was stopped, so a stop can show its end
    members: list[Member] = field(default_factory=list)
    named: list[int] = field(default_factory=list)  # every sensor that it has held
    grown: int = 0  # the row at which the last of those joined
    horizon: int = 0  # rows after that, in which a sensor that departs gradually is part of it
    diffuse: bool = False  # the other sensors still disagree, though no one of them is to blame
    cycle: int | None = None  # or else it holds no sensor, and this one's phases have changed in length


class Hold(NamedTuple):
    """Each is rows by held sensors."""

    calm: Floats
    wrong: Floats
    last: Floats
    clear_cut: Flags
    throughout: Flags
    released: Flags

    @property
    def mending(self) -> Flags:
        """The rows just after a repair, which moves the other sensors too."""
        return np.asarray(((self.calm > 0) & (self.calm <= OFF_DELAY) & self.clear_cut).any(axis=1))


@dataclass
class Faults:
    standing: list[Fault] = field(default_factory=list)

    @property
    def alarm(self) -> bool:
        return any(fault.kind == "anomaly" for fault in self.standing)

    @property
    def diffuse(self) -> bool:
        return any(fault.diffuse for fault in self.standing)

    def suspect(self, width: int) -> Flags:
        suspect = np.zeros(width, dtype=bool)
        for fault in self.standing:
            suspect[[member.sensor for member in fault.members]] = True
        return suspect

    def hold(self, result: ScoreResult, threshold: float, conditions: Conditions) -> Hold | None:
        """How the held sensors fare over these rows, changing nothing."""
        if not (held := [(fault, member) for fault in self.standing for member in fault.members]):
            return None
        faults, members = zip(*held, strict=True)
        sensors, found, strict = [member.sensor for member in members], result.found, min(threshold, 1)
        ratios, single = result.ratios[:, :, sensors], result.single[:, sensors]
        read = ~np.isnan(found.residuals[:, sensors])
        clear_cut = np.logical_or.accumulate(ratios[STEP] > CLEAR_CUT * threshold) | [m.clear_cut for m in members]
        twice = np.minimum(single, np.vstack(([member.last for member in members], single[:-1])))
        wrong = read & ((twice > 0.75 * strict) | (~clear_cut & (ratios.max(axis=0) > OFF_LEVEL * strict)))
        wrong |= (result.joint[:, None] > JOINT_OFF_LEVEL * strict) & [fault.diffuse for fault in faults]
        # A stop is no repair, and nor are rows in which the model is too unsure to see the fault.
        running = (found.course.running[:, None] > SETTLING) & (found.room[:, sensors] < 2)
        telling = (running | [fault.at_rest for fault in faults]) & ~found.novel[:, None]
        calm = streaks(telling * np.where(read, 1, _UNREAD) * ~wrong, wrong, np.array([m.calm for m in members]))
        streak = streaks(wrong, calm > 2, np.array([member.wrong for member in members]))
        throughout = np.logical_or.accumulate(streak >= conditions.phase_round / 2) | [m.throughout for m in members]
        wait = np.where(clear_cut, OFF_DELAY, [fault.wait for fault in faults])
        released = calm >= np.maximum(wait, conditions.phase_round * ~throughout)
        return Hold(calm, streak, single, clear_cut, throughout, released)

    def advance(self, hold: Hold) -> tuple[list[int], list[Fault]]:
        """Go on to its last row. Gives the sensors that are let go, and the faults that end."""
        columns = zip(*(part[-1].tolist() for part in hold), strict=True)
        released, ended = [], []
        for fault in self.standing:
            members, fault.members = fault.members, []
            for member, (calm, wrong, last, clear_cut, throughout, free) in zip(members, columns, strict=False):
                if free:
                    released.append(member.sensor)
                else:
                    fault.members.append(Member(member.sensor, calm, wrong, last, clear_cut, throughout))
            ended += [fault] * (bool(members) and not fault.members)
        self.standing = [fault for fault in self.standing if fault not in ended]
        return released, ended

    def home(self, sensor: int, onset: int, *, abrupt: bool) -> Fault | None:
        """The standing fault that a sensor which began to depart at this row is part of, if any."""
        faults = [fault for fault in self.standing if fault.cycle is None]
        for fault in faults:
            if sensor in fault.named or onset <= fault.grown + SETTLING + (0 if abrupt else fault.horizon):
                return fault
        return faults[-1] if faults and len(self.standing) >= MOST_FAULTS else None


def patience(rise: int, conditions: Conditions) -> tuple[int, int]:
    """A fault's wait and horizon. One that is only just over the limit comes and goes with the load and the phase."""
    wait = np.clip(max(rise // 2, conditions.load_round), OFF_DELAY, _LONGEST_WAIT)
    return int(wait), min(max(3 * rise, 2 * conditions.load_round, 3 * conditions.phase_round), _LONGEST_HORIZON)
