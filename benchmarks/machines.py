"""Five simulated machines that the detector was not developed on, as a folder for `detection.py --plant`.

They are only worth running while nothing is tuned to them. Day 0 is a Monday. The label of a fault that grows starts
when it starts to grow, from zero.
"""

import csv
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import polars as pl
from numpy.random import Generator

_DAY_0, _DAY, _HOUR = 1_777_852_800, 86_400, 3600  # 4 May 2026, in seconds
_FIRST, _LAST = -14, 28  # days; those before 0 are the history


class Event(NamedTuple):
    machine: str
    label: int  # 0 for a healthy change
    from_day: float
    to_day: float
    what: str


EVENTS = (
    Event("fan", 1, 4.3, 9.5, "the belt slips more and more: shaft speed -4%"),
    Event("fan", 0, 12.3, 12.7, "healthy: a purge at full speed, with the damper wide open"),
    Event("fan", 2, 16.4, 17.6, "the damper's linkage slips at once: 15% less open than it reports"),
    Event("fan", 3, 22.0, 25.5, "dust unbalances the rotor: vibration +1.8 mm/s at full speed"),
    Event("chiller", 1, 3.0, 11.5, "the condenser fouls: approach +4 K"),
    Event("chiller", 0, 14.0, 18.0, "healthy: a heat wave of +6 K"),
    Event("chiller", 2, 21.4, 23.4, "the return temperature reads 1.2 K high at once"),
    Event("press", 1, 7.3, 10.6, "a seal leaks more and more: pressure sags while held, and the pump works harder"),
    Event("press", 2, 15.5, 17.5, "the oil cooler's fan fails at once: oil +9 K"),
    Event("press", 3, 22.4, 24.6, "the accumulator loses its charge at once: closing takes 60% longer"),
    Event("oven", 1, 2.4, 3.7, "a burner in zone 2 weakens at once: a fifth more valve for the same heat"),
    Event("oven", 0, 9.25, 11.0, "healthy: crackers are baked for the first time"),
    Event("oven", 2, 15.0, 22.5, "the belt's chain stiffens: drive current +18%"),
    Event("spindle", 1, 7.0, 11.7, "the front bearing wears: vibration +1.2 mm/s, bearing +7 K"),
    Event("spindle", 0, 14.25, 16.0, "healthy: a new program, with a tool not used before"),
    Event("spindle", 2, 22.4, 23.6, "the coolant filter clogs at once: flow -20%, pressure +0.6 bar"),
)


class Moment(NamedTuple):
    day: float
    hour: float
    weekday: int
    fault: int  # its label, or 0
    grown: float  # from 0 to 1 over the fault
    changed: bool  # whether a healthy change is under way
    outside: float  # degrees
    noise: list[float]  # standard normal

    def growth(self, fault: int) -> float:
        return self.grown * (self.fault == fault)


Moments = Iterator[Moment]
Rows = Iterator[dict[str, float | str]]


def fan(moments: Moments, step: int, random: Generator) -> Rows:
    """An extraction fan with three speeds and a damper. It stands at night."""
    damper, wanted, shaft, bearing = 60.0, 60.0, 0.0, 20.0
    for m in moments:
        e, hertz = m.noise, (0 if not 5 <= m.hour < 23 else 30 if m.weekday > 4 else 45 if 8 <= m.hour < 17 else 38)
        if random.random() < step / 2400:
            wanted = random.uniform(35, 85)
        hertz, aim = (50, 100) if m.changed else (hertz, wanted)
        damper = _lag(damper, aim, step, 40)
        shaft = _lag(shaft, hertz * 24 * (1 - 0.04 * m.growth(1)), step, 15)
        speed, density = shaft / 1200, 293 / (273 + m.outside)
        resistance = 0.5 + 0.35 / ((damper - 15 * (m.fault == 2)) / 100) ** 2
        flow = speed * math.sqrt(1.3 / (0.4 + resistance))
        bearing = _lag(bearing, m.outside + 26 * speed, step, 1400)
        yield {
            "drive_hz": hertz,
            "damper_pct": round(damper + 0.2 * e[0], 1),
            "shaft_rpm": round(shaft * (1 + 0.002 * e[1])),
            "flow_m3h": round(24_000 * flow * (1 + 0.015 * e[2]), -1),
            "rise_pa": round(1900 * density * resistance * flow**2 + 8 * e[3]),
            "motor_kw": round(density * (9 * speed**3 + 12 * flow * speed**2) * (1 + 0.01 * e[4]), 2),
            "bearing_c": round(bearing + 0.2 * e[5], 1),
            "vibration": round((0.05 + (2 + 1.8 * m.growth(3)) * speed**2) * (1 + 0.06 * e[6]), 2),
            "inlet_c": round(m.outside + 0.15 * e[7], 1),
        }


def chiller(moments: Moments, step: int, random: Generator) -> Rows:
    """An air-cooled chiller whose load follows the weather and the working day. It stages two compressors."""
    stages, extra, condensing = 1, 0.0, 30.0
    for m in moments:
        e, outside = m.noise, m.outside + 6 * m.changed * min(m.day - 14, 18 - m.day, 1)
        extra = 0.97 * extra + 4 * e[0]
        load = max(60 + 6 * (outside - 10) + 110 * (m.weekday < 5 and 7 <= m.hour < 19) + extra, 30)
        stages = 2 if load > 190 or (stages == 2 and load > 160) else 1
        supply = 6.5 + 0.002 * load / stages
        evaporating = supply - 1.5 - 0.012 * load
        condensing = _lag(condensing, outside + 7 + 0.06 * load / stages**0.5 + 4 * m.growth(1), step, 240)
        yield {
            "stages": stages,
            "supply_c": round(supply + 0.05 * e[1], 2),
            "return_c": round(supply + load / 58 + 1.2 * (m.fault == 2) + 0.05 * e[2], 2),
            "water_ls": round(13.9 + 0.1 * e[3], 1),
            "suction_bar": round(2.93 * math.exp(0.035 * evaporating) + 0.012 * e[4], 2),
            "head_bar": round(3.3 * math.exp(0.028 * condensing) + 0.04 * e[5], 2),
            "power_kw": round((6 * stages + load * (condensing - evaporating) / 150) * (1 + 0.012 * e[6]), 1),
            "outside_c": round(outside + 0.2 * e[7], 1),
        }


def press(moments: Moments, step: int, random: Generator) -> Rows:
    """A hydraulic curing press on two shifts: load, close, hold and open. No tag gives its state."""
    phase, left, length, oil = 0, 60.0, 60.0, 20.0
    for m in moments:
        e, on = m.noise, m.weekday < 5 and 6 <= m.hour < 22
        left -= step
        if left <= 0:
            phase = (phase + 1) % 4 if on or phase else 0
            length = (random.uniform(60, 150), 60 * (1.6 if m.fault == 3 else 1), 300, 45)[phase]
            left += length
        done, leak, pumping = 1 - left / length, m.growth(1), on or phase > 0
        bar = (4 * pumping, 35 + 25 * done, 210 - (2 + 14 * leak) * done, 28)[phase]
        amps = pumping * (11, 27 + 9 * done, 16 + 3 * leak, 22)[phase]
        oil = _lag(oil, m.outside + 4 + pumping * (8 + amps + 9 * (m.fault == 2)), step, 1800)
        yield {
            "ram_mm": round(400 * (0, done, 1, 1 - done)[phase] + 0.3 * e[0], 1),
            "cylinder_bar": round(bar + 0.6 * e[1], 1),
            "pump_a": round(amps * (1 + 0.012 * e[2]), 1),
            "filter_bar": round(amps / 30 * math.exp((45 - oil) / 35) + 0.015 * e[3], 2),
            "oil_c": round(oil + 0.15 * e[4], 1),
            "hall_c": round(m.outside + 4 + 0.15 * e[5], 1),
        }


def oven(moments: Moments, step: int, random: Generator) -> Rows:
    """A tunnel oven with two zones and a conveyor, and no ambient sensor. It is cold on Sundays."""
    recipes = {"bread": (230, 205, 1.1, 900), "rolls": (215, 220, 1.9, 620), "crackers": (265, 180, 3.0, 400)}
    zones, exhaust, feed = [20.0, 20.0], 20.0, 0.0
    for m in moments:
        e, lit = m.noise, m.weekday < 6 and m.hour >= 3
        recipe = "crackers" if m.changed else "bread" if m.hour < 13 else "rolls"
        *aims, belt, dough = recipes[recipe]
        feed = 0.95 * feed + 0.012 * e[0]
        dough *= (1 + feed) * (lit and m.hour >= 4.5 and not 13 <= m.hour < 13.5)
        valves = [
            lit * min(max(0.14 * (aim - m.outside) + 0.025 * dough + 0.8 * (aim - zone), 0), 80)
            for aim, zone in zip(aims, zones, strict=True)
        ]
        zones = [
            _lag(zone, aim if lit else m.outside, step, 900 if lit else 9000)
            for aim, zone in zip(aims, zones, strict=True)
        ]
        exhaust = _lag(exhaust, 0.3 * m.outside + 0.35 * sum(zones) - 0.02 * dough, step, 400)
        yield {
            "recipe": recipe,
            "belt_mmin": round(lit * (belt + 0.008 * e[1]), 2),
            "drive_a": round(lit * (3 + 0.5 * belt + 0.002 * dough) * (1 + 0.18 * m.growth(2) + 0.015 * e[2]), 2),
            "dough_kgh": round(dough * (1 + 0.01 * e[3])),
            "zone1_c": round(zones[0] + 0.6 * e[4], 1),
            "zone2_c": round(zones[1] + 0.6 * e[5], 1),
            "valve1_pct": round(valves[0] * (1 + 0.015 * e[6]), 1),
            "valve2_pct": round(valves[1] * (1 + 0.2 * (m.fault == 1) + 0.015 * e[7]), 1),
            "exhaust_c": round(exhaust + 0.5 * e[8], 1),
        }


def spindle(moments: Moments, step: int, random: Generator) -> Rows:
    """A machining centre that runs a program of several tools, and waits between parts."""
    tools = {0: (0, 0, 0), 3: (4200, 62, 420), 7: (9000, 35, 600), 12: (1800, 48, 180), 21: (11_000, 22, 360)}
    place, tool, left, hardness, front, winding = 0, 0, 0.0, 1.0, 20.0, 20.0
    for m in moments:
        e, on = m.noise, m.weekday < 5 and 6 <= m.hour < 22
        left -= step
        if left <= 0:
            place = (place + 1) % 4 if on or place else 0
            tool = (0, 3, 21 if m.changed else 7, 12)[place]
            left = tools[tool][2] or random.uniform(60, 400)
            hardness = hardness if tool else random.normal(1, 0.04)
        rpm, cut, _ = tools[tool]
        load, wear, clogged, hall = cut * hardness, m.growth(1) ** 2, m.fault == 2, 21 + 0.25 * (m.outside - 15)
        front = _lag(front, hall + rpm / 400 + 7 * wear * on, step, 900)
        winding = _lag(winding, hall + 0.5 * load + rpm / 900, step, 600)
        yield {
            "tool": tool,
            "rpm": round(rpm * (1 + 0.0008 * e[0])),
            "load_pct": round(load * (1 + 0.04 * e[1]), 1),
            "vibration": round(0.04 + bool(rpm) * (rpm / 8000 + load / 70 + 1.2 * wear) * (1 + 0.07 * e[2]), 2),
            "bearing_c": round(front + 0.15 * e[3], 1),
            "winding_c": round(winding + 0.3 * e[4], 1),
            "coolant_lmin": round(bool(rpm) * (32 * (1 - 0.2 * clogged) + 0.5 * e[5]), 1),
            "coolant_bar": round(bool(rpm) * (5.5 + 0.6 * clogged + 0.06 * e[6]), 2),
            "hall_c": round(hall + 0.1 * e[7], 1),
        }


_STEPS: dict[Callable[[Moments, int, Generator], Rows], int] = {
    fan: 45,
    chiller: 300,
    press: 15,
    oven: 120,
    spindle: 30,
}


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--seed", default=0, type=click.IntRange(min=0), show_default=True)
def main(folder: Path, seed: int) -> None:
    """Write FOLDER/history/MACHINE.csv, FOLDER/live/MACHINE.csv with labels, and FOLDER/events.csv."""
    for part in ("history", "live"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for number, (machine, step) in enumerate(_STEPS.items()):
        name, random = machine.__name__, np.random.default_rng([seed, number])
        seconds = np.arange(_FIRST * _DAY, _LAST * _DAY, step)
        moments = list(_moments(name, seconds.tolist(), random))
        rows = pl.from_dicts(list(machine(iter(moments), step, random)), infer_schema_length=None).select(
            pl.Series("timestamp", (_DAY_0 + seconds) * 1000), pl.all(), pl.Series("label", [m.fault for m in moments])
        )
        rows.filter(seconds < 0).drop("label").write_csv(folder / "history" / f"{name}.csv")
        rows.filter(seconds >= 0).write_csv(folder / "live" / f"{name}.csv")
    with (folder / "events.csv").open("w", newline="") as file:
        csv.writer(file).writerows((Event._fields, *EVENTS))


def _moments(machine: str, seconds: list[int], random: Generator) -> Moments:
    days, fronts = np.array(seconds) / _DAY, np.arange(_FIRST, _LAST + 2, 2)
    weather = np.interp(days, fronts, random.normal(0, 1.8, len(fronts)))
    outside = 15 + 0.1 * days + 5 * np.sin(2 * np.pi * (days - 0.38)) + weather
    events = [event for event in EVENTS if event.machine == machine]
    for second, day, degrees in zip(seconds, days.tolist(), outside.tolist(), strict=True):
        now = next((event for event in events if event.from_day <= day < event.to_day), None)
        yield Moment(
            day,
            second % _DAY / _HOUR,
            second // _DAY % 7,
            now.label if now else 0,
            (day - now.from_day) / (now.to_day - now.from_day) if now else 0,
            bool(now and not now.label),
            degrees,
            random.normal(size=9).tolist(),
        )


def _lag(value: float, target: float, step: float, time_constant: float) -> float:
    return target + (value - target) * math.exp(-step / time_constant)


if __name__ == "__main__":
    main()
