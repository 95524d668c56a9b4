"""A simulated centrifugal pump on a variable-speed drive, lifting water through a valve. One row a second."""

import math
import random
from typing import Literal, NamedTuple, TypeAlias

SimulatedFault: TypeAlias = Literal["blocked_valve", "bearing_wear", "stuck_sensor"]

WARMUP_ROWS = 600  # two rounds of every load


class Instrument(NamedTuple):
    unit: str
    noise: float  # standard deviation
    decimals: int


INSTRUMENTS = {
    "speed": Instrument("rpm", 3.0, 0),
    "flow": Instrument("m3/h", 0.3, 2),
    "suction_pressure": Instrument("bar", 0.01, 3),
    "discharge_pressure": Instrument("bar", 0.025, 3),
    "motor_current": Instrument("A", 0.12, 2),
    "vibration": Instrument("mm/s", 0.06, 2),
    "bearing_temperature": Instrument("degC", 0.15, 2),
}

_LOADS = (0.75, 0.8, 0.85, 0.9, 0.95, 1.0)  # shares of rated speed
_LOAD_SECONDS = 50
_RATED_RPM = 2950
_SHUTOFF_HEAD = 62.0  # m, at rated speed
_STATIC_HEAD = 15.0  # m
_PUMP_DROOP = 0.004  # m per (m3/h)²
_PIPE_FRICTION = 0.011  # m per (m3/h)²
_METRES_PER_BAR = 10.2


class PumpSkid:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self._setpoints: list[float] = []
        self._speed = 0.85
        self._demand = 0.0  # other users of the line, as a share of its resistance
        self._blockage = 0.0
        self._wear = 0.0
        self._temperature = 51.0
        self._row: dict[str, float] = {}

    def step(self, fault: SimulatedFault | None = None) -> dict[str, float]:
        """The next second's readings. A fault grows while it is given, and is repaired as soon as it is not."""
        self._speed += (self._setpoint() - self._speed) / 8
        self._demand += -self._demand / 20 + self._random.gauss(0, 0.003)
        self._blockage = min(self._blockage + 0.1, 0.5) if fault == "blocked_valve" else 0.0
        self._wear = min(self._wear + 1 / 120, 1.0) if fault == "bearing_wear" else 0.0
        speed = self._speed

        # The pump runs where its curve, scaled by the affinity laws, meets the system's.
        resistance = _PIPE_FRICTION * (1 + self._demand + self._blockage)
        flow = math.sqrt((_SHUTOFF_HEAD * speed**2 - _STATIC_HEAD) / (_PUMP_DROOP + resistance))
        suction = 1.2 - 0.00012 * flow**2
        kilowatts = 4.6 * speed**3 + 0.11 * flow * speed**2 + 0.1 * self._wear
        self._temperature += (44 + 8 * speed + 5 * self._wear - self._temperature) / 25
        actual = {
            "speed": _RATED_RPM * speed,
            "flow": flow,
            "suction_pressure": suction,
            "discharge_pressure": suction + (_STATIC_HEAD + resistance * flow**2) / _METRES_PER_BAR,
            "motor_current": math.hypot(7.0, 1.7 * kilowatts / speed),  # magnetising and torque currents
            "vibration": (0.7 + 1.5 * speed**2) * (1 + 1.2 * self._wear),
            "bearing_temperature": self._temperature,
        }
        row = {
            name: round(self._random.gauss(actual[name], instrument.noise), instrument.decimals)
            for name, instrument in INSTRUMENTS.items()
        }
        if fault == "stuck_sensor" and self._row:
            row["discharge_pressure"] = self._row["discharge_pressure"]
        self._row = row
        return row

    def _setpoint(self) -> float:
        if not self._setpoints:
            loads = self._random.sample(_LOADS, len(_LOADS))
            self._setpoints = [load for load in loads for _ in range(_LOAD_SECONDS)]
        return self._setpoints.pop()
