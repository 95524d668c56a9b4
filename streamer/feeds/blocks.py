"""Gathers the readings of many messages into a few blocks for each asset."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from operator import itemgetter

import numpy as np

from streamer.records import Input, Outage, Readings, Samples, is_text

# Plain tuples, because there are so many.
Line = tuple[int, tuple[str, ...], bytes, int]  # time, sensors, their values packed as native doubles, arrival
TagReading = tuple[int, str, float]  # time, sensor, value

by_time = itemgetter(0)
_MOST_EMPTY = 1 << 14  # cells of a block, beyond a few for each reading


class Blocks:
    """Each asset's readings and outages stay in the order that they were added."""

    def __init__(self) -> None:
        self._closed: list[Input | Outage] = []
        self._open: dict[str, list[Line] | Samples] = {}

    def add_line(self, asset: str, line: Line) -> None:
        block = self._open.get(asset)
        if isinstance(block, list):
            block.append(line)
        else:
            self._close(asset)
            self._open[asset] = [line]

    def add_samples(self, asset: str, samples: list[TagReading], arrival: int) -> None:
        block = self._open.get(asset)
        if not isinstance(block, Samples):
            self._close(asset)
            block = self._open[asset] = Samples(asset, [], [], [], [])
        assert block.arrivals is not None
        times, sensors, values = block.times, block.sensors, block.values
        for time, sensor, value in samples:
            times.append(time)
            sensors.append(sensor)
            values.append(value)
        block.arrivals.extend([arrival] * len(samples))

    def add_outage(self, outage: Outage) -> None:
        for asset in outage.assets:
            self._close(asset)
        self._closed.append(outage)

    def take(self, words: Mapping[float, str]) -> list[Input | Outage]:
        for asset in list(self._open):
            self._close(asset)
        taken, self._closed = self._closed, []
        return [block if isinstance(block, Outage) else _worded(block, words) for block in taken] if words else taken

    def _close(self, asset: str) -> None:
        if isinstance(block := self._open.pop(asset, None), list):
            self._closed += [_readings(asset, lines) for lines in (_pieces(block) if len(block) > 1 else [block])]
        elif block is not None:
            self._closed.append(block)


def _worded(block: Input, words: Mapping[float, str]) -> Input:
    values = np.asarray(block.values)
    own = {code: words[code] for code in values[is_text(values)].tolist() if code in words}
    return replace(block, words=own) if own else block


def _pieces(lines: list[Line]) -> Iterator[list[Line]]:
    """A block has a cell for every sensor in every line, so lines that each name a few of many are kept apart."""
    start = readings = 0
    sensors: set[str] = set()
    last: tuple[str, ...] = ()
    for number, (_, layout, _, _) in enumerate(lines):
        if layout is not last:
            sensors.update(last := layout)
        readings += len(layout)
        if (number + 1 - start) * len(sensors) > _MOST_EMPTY + 8 * readings:
            yield lines[start:number]
            start, readings, sensors = number, len(layout), set(layout)
    yield lines[start:]


def _readings(asset: str, lines: list[Line]) -> Readings:
    stamps, layouts, packed, arrived = zip(*lines, strict=True)
    times, arrivals = np.array(stamps, dtype=np.int64), np.array(arrived, dtype=np.int64)
    numbers = np.frombuffer(bytearray().join(packed))
    if layouts.count(layouts[0]) == len(lines):
        return Readings(asset, layouts[0], times, numbers.reshape(len(lines), -1), arrivals=arrivals)

    columns: dict[str, int] = {}
    places = {layout: [columns.setdefault(name, len(columns)) for name in layout] for layout in dict.fromkeys(layouts)}
    cells = (
        np.repeat(np.arange(len(lines)), [len(layout) for layout in layouts]),
        np.array([column for layout in layouts for column in places[layout]]),
    )
    values = np.full((len(lines), len(columns)), np.nan)
    present = np.zeros(values.shape, dtype=np.bool_)
    values[cells], present[cells] = numbers, True
    return Readings(asset, tuple(columns), times, values, present, arrivals=arrivals)
