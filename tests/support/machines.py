"""Simulated machines that stop, cycle and change load, and a way to watch them with no configuration.

Each gives a row a minute from midnight, as a dict of columns. The first week is meant as the history. An argument that
describes a fault is a number, or an array with one for each row.
"""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from streamer.monitor import Monitor
from streamer.records import SECOND, Readings, text_code
from streamer.settings import Settings
from tests.support.streams import START, Watch, smooth

HOUR, DAY, WEEK = 60, 1440, 10_080  # rows
PUMP_NOISE = {
    "speed": 2.0,
    "flow": 0.4,
    "suction": 0.01,
    "discharge": 0.012,
    "power": 0.06,
    "winding": 0.15,
    "bearing": 0.15,
    "vibration": 0.05,
    "ambient": 0.1,
}
PRODUCTS = {  # line speed, die pressure, melt temperature
    "pipe": (12, 180, 205),
    "sheet": (12, 205, 205),  # only the pressure tells it from pipe
    "film": (20, 140, 228),
    "rod": (7, 260, 188),
}


def during(rows, start, end=None):
    """1 from `start` until `end`, and otherwise 0."""
    return ((np.arange(rows) >= start) & (np.arange(rows) < (end or rows))).astype(float)


def growing(rows, start, end):
    """Rises from 0 at `start` to 1 at `end`, where it is repaired."""
    return during(rows, start, end) * (np.arange(rows) - start) / (end - start)


def pump(seed, rows, *, speed=None, head_loss=0.0, fouling=0.0, season=0.0):
    """A variable-speed pump that stands from 01:00 to 04:00. `speed` is a row from, a row to, and the rpm, repeated."""
    random, minute = np.random.default_rng([seed, 0]), np.arange(rows)
    rpm = random.uniform(950, 1400, rows // 75 + 1)[minute // 75] * ~_between(minute, 1, 4)
    for start, end, asked in speed or ():
        rpm[start:end] = asked
    share, runs, ambient = rpm / 1450, rpm > 0, _weather(seed, rows) + season
    shut_off = 52 * share**2 * (1 - head_loss)
    flow = np.sqrt(np.maximum(shut_off - 11, 0) / 0.004)
    suction = 1.1 + 0.03 * smooth(np.random.default_rng([seed, 1]), rows, 0.995) - 1.5e-5 * flow**2
    power = 9 * share**3 + 0.08 * flow * share**2
    true = {
        "speed": rpm,
        "flow": flow,
        "suction": suction,
        "discharge": suction + (shut_off - 0.001 * flow**2) / 10.2,
        "power": power,
        "winding": _lag(ambient + runs * (10 + 2.3 * power + fouling), 30),
        "bearing": _lag(ambient + 22 * share, 18),
        "vibration": runs * (0.8 + 1.5 * share**2),
        "ambient": ambient,
    }
    tags = _measured(seed, true, PUMP_NOISE)
    return tags | {name: tags[name] * runs for name in ("speed", "flow", "power")}


def compressor(seed, rows, *, leak=0.0):
    """It loads at 6.5 bar and unloads at 7.5, from 06:00 to 22:00. Without a leak it is loaded half of that time."""
    runs, ambient = _between(np.arange(rows), 6, 22), _weather(seed, rows)
    demand = 0.5 + 0.04 * smooth(np.random.default_rng([seed, 0]), rows, 0.9) + leak
    loaded, line, on, bar = np.zeros(rows), np.zeros(rows), False, 7.0
    for row in range(rows):
        on = runs[row] and (bar < 6.5 or (on and bar < 7.5))
        bar += 0.25 * (on - demand[row]) if runs[row] else -0.001
        loaded[row], line[row] = on, bar
    true = {
        "line": line,
        "current": runs * (24 + loaded * (15 + 4 * line)),
        "oil": _lag(np.where(runs, 55 + 0.4 * ambient + 12 * loaded, ambient), 6),
        "ambient": ambient,
    }
    return {"loaded": loaded} | _measured(seed, true, {"line": 0.01, "current": 0.4, "oil": 0.2, "ambient": 0.1})


def vessel(seed, rows, *, heat_up=44.0):
    """Batches of about four hours: wait, fill, heat to 80 degrees in `heat_up` minutes, hold, cool and drain."""
    random, minutes = np.random.default_rng([seed, 0]), np.broadcast_to(heat_up, rows)
    step, age, wait, level, inside, jacket, lines = 0, 0, 20, 0.0, 25.0, 25.0, []
    for row in range(rows):
        age += 1
        if (age > wait, level >= 90, inside >= 80, age > 70, inside <= 35, level <= 0)[step]:
            step, age, wait = (step + 1) % 6, 0, random.uniform(15, 45)
        level += {1: 5, 5: -6}.get(step, 0)
        jacket += 0.5 * ({2: 105, 3: 80, 4: 12}.get(step, 25) - jacket)
        inside += (1.15 / minutes[row] if step == 2 else 0.03) * (jacket - inside)
        lines.append((step, level, inside, jacket, (step in (2, 3, 4)) * (14 - 0.04 * inside)))
    steps, *columns = np.array(lines).T
    noise = {"level": 0.2, "contents": 0.1, "jacket": 0.2, "stirrer": 0.1}
    return {"step": steps} | _measured(seed, dict(zip(noise, columns, strict=True)), noise)


def extruder(seed, rows, *, runs=()):
    """It makes pipe, sheet and film in turn. `runs` is a row from, a row to, and the product, repeated."""
    random = np.random.default_rng([seed, 0])
    made = np.array(["pipe", "sheet", "film"])[np.arange(rows) // (8 * HOUR) % 3]
    for start, end, product in runs:
        made[start:end] = product
    line, die, melt = np.array([PRODUCTS[product] for product in made], dtype=float).T
    stiffness = 1 + 0.01 * smooth(random, rows, 0.99)
    true = {
        "line": line,
        "die": die * stiffness,
        "torque": (30 + 2 * line) * stiffness,
        "melt": _lag(melt, 8),
        "water": np.full(rows, 16.0),  # the cooling bath, which is the same for every product
    }
    noise = {"line": 0.05, "die": 0.8, "torque": 0.2, "melt": 0.3, "water": 0.1}
    return {"product": np.array([text_code(product) for product in made])} | _measured(seed, true, noise)


def in_words(tags):
    """An extruder's tags as a file holds them."""
    words = {text_code(product): product for product in PRODUCTS}
    return tags | {"product": [words[code] for code in tags["product"]]}


def turbine(seed, rows, *, veer=0.0):
    """A wind turbine that follows a wind from about 320 degrees, plus `veer`."""
    random = np.random.default_rng([seed, 0])
    wind, direction = 8 + smooth(random, rows, 0.98), 320 + 25 * smooth(random, rows, 0.99) + veer
    true = {"wind": wind, "power": 1.5 * wind**3, "vane": direction, "nacelle": direction}
    tags = _measured(seed, true, {"wind": 0.1, "power": 15, "vane": 2, "nacelle": 1})
    return tags | {name: tags[name] % 360 for name in ("vane", "nacelle")}


@dataclass
class MachineWatch(Watch):
    """`rows` is the next row of the machine to be fed."""

    tags: dict | None = None
    asset: str = "unit"

    def until(self, end=None):
        block = _readings(self.asset, self.tags, self.rows, end)
        self.results += self.monitor.feed(block)
        self.rows += len(block.times)
        return self

    @property
    def status(self):
        return self.monitor.status(self.asset)

    @property
    def warnings(self):
        """The alerts that were raised above `info`."""
        return [alert for alert in self.alerts if alert.event == "raised" and alert.severity != "info"]

    @property
    def said(self):
        return [f"row {row_at(alert)} {alert.kind} {alert.event}: {alert.message}" for alert in self.alerts]

    def life(self, alert):
        return [each for each in self.alerts if each.id == alert.id]

    def sister(self, tags, first):
        self.monitor.add("sister", Settings(like=self.asset))
        return MachineWatch(self.monitor, [], first, tags, "sister")


def watch_machine(tags, history=WEEK, **settings):
    """Learns from the first `history` rows. `until` feeds the rest."""
    monitor = Monitor()
    results = monitor.add("unit", Settings(**settings), [_readings("unit", tags, 0, history)] if history else None)
    return MachineWatch(monitor, results, history, tags)


def row_at(alert):
    return int(np.datetime64(alert.time[:-1], "ns").astype(np.int64) - START) // (60 * SECOND)


def _readings(asset, tags, start, end):
    values = np.column_stack(list(tags.values()))[start:end]
    return Readings(asset, tuple(tags), START + (start + np.arange(len(values))) * 60 * SECOND, values)


def _between(minute, first_hour, last_hour):
    return (minute % DAY >= first_hour * HOUR) & (minute % DAY < last_hour * HOUR)


def _weather(seed, rows):
    days = np.arange(rows) / DAY
    fronts = np.random.default_rng([seed, 2]).uniform(-1.5, 1.5, rows // DAY + 2)
    return 18 + 4 * np.sin(2 * np.pi * (days - 0.35)) + np.interp(days, np.arange(len(fronts)), fronts)


def _lag(target, minutes):
    kept = np.exp(-1 / minutes)
    return target[0] + lfilter([1 - kept], [1, -kept], target - target[0])


def _measured(seed, true, noise):
    errors = np.random.default_rng([seed, 3]).normal(size=(len(next(iter(true.values()))), len(true)))
    return {name: values + noise[name] * error for (name, values), error in zip(true.items(), errors.T, strict=True)}
