"""Turns one asset's readings into rows, by their own times."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import compress, groupby, repeat

import numpy as np
from msgspec import structs
from scipy.linalg.blas import dasum

from streamer.align.arrivals import ArrivalStats
from streamer.align.grid import Grid
from streamer.align.layout import FEWEST, Layout, Reading, Survey
from streamer.align.record import AlignerRecord, ArrivalsRecord, OutOfOrderRecord
from streamer.align.rows import FAR, IDLE, LEAP, Pace, Rows
from streamer.align.slots import NEVER, Slots
from streamer.align.strays import OutOfOrderBuffer
from streamer.records import DAY, SECOND, Drop, Floats, Input, Ints, Readings, Samples
from streamer.settings import Settings

_WHOLE = 32  # lines with every sensor, after which the feed is taken to send whole rows
_MOST_HELD = 3600  # slots
_MOST_REPEATS = 24  # of the last row, which is enough for an alarm to end
_LARGEST = 1e100  # no sensor reads more, and sums of squares would overflow
_YEAR = 365 * DAY


@dataclass
class Aligner:
    settings: Settings
    sensors: tuple[str, ...] = ()
    grid: Grid = field(default_factory=Grid)
    survey: Survey | None = None  # until the layout is known
    stopped: bool = False  # a stopped machine does not show how fast its tags come
    whole: int = 0  # lines that had every sensor so far, as long as all have
    regular: list[int] = field(default_factory=list)  # sensors that are missing, not unchanged, if a line lacks them
    split: bool = False  # whether one timestamp's readings can come in several lines
    pace: Pace = field(default_factory=Pace)

    def __post_init__(self) -> None:
        if self.grid.last or self.survey:
            return
        sensors, self.sensors = self.sensors, ()
        self._columns(list(sensors))
        if self.settings.period:
            self._adopt(Layout(int(self.settings.period.total_seconds() * SECOND)))
        else:
            self.survey = Survey()

    @property
    def period(self) -> int:
        """Of the grid that the rows lie on, or 0."""
        return self.grid.slots.layout.period

    @property
    def interval(self) -> int:
        """The usual time between the newest rows, or 0."""
        return self.pace.usual

    @property
    def recent(self) -> Sequence[int]:
        """The times of the last few rows."""
        return self.pace.times

    @property
    def surveying(self) -> bool:
        """Whether readings wait for the layout to be inferred."""
        return bool(self.survey and self.survey.readings)

    @property
    def heard(self) -> int:
        """When the newest reading arrived; 0 before the first, and in a file."""
        return self.grid.slots.pulse.heard

    @property
    def longest_gap(self) -> float:
        """Between messages, lately."""
        return self.grid.slots.pulse.longest

    @property
    def lag(self) -> int:
        """How far the rows' clock is behind ours."""
        return self.heard - self.grid.newest if self.grid.newest != NEVER else 0

    def quiet(self, now: int) -> int:
        """How long no new reading has come, less any time that was excused."""
        since = self.grid.slots.pulse.counted_from
        return now - since if 0 < since <= now else 0

    def idle(self, now: int) -> bool:
        """Whether the feed has paused for so long that no row should wait for it."""
        quiet, stale_after = self.quiet(now), self.settings.stale_after
        return quiet > self._patience or bool(stale_after and quiet > stale_after.total_seconds() * SECOND)

    @property
    def _patience(self) -> int:
        return max(IDLE, int(3 * self.longest_gap))

    def advance(self, now: int) -> Iterator[Rows]:
        """Our clock has come so far. Gives the rows that wait, if the feed is idle."""
        pulse, strays = self.grid.slots.pulse, self.grid.strays
        if not 0 < pulse.counted_from <= now:
            pulse.counted_from = now
        if not self.idle(now):
            return iter(())
        if strays.running_on:
            due = strays.readings[-1][3] < now - self._patience
        else:
            due = bool(self.grid.slots.open or (self.survey and self.survey.most >= FEWEST))
        return self.flush() if due else iter(())

    def repeat(self, now: int) -> Iterator[Rows]:
        """One more row of unchanged values, if the feed reports on change and its clock has come so far."""
        slots, step, until = self.grid.slots, self.period or self.pace.usual, now - self._patience - self.lag
        if (
            slots.sparse
            and slots.follows
            and not (self.regular or slots.open)
            and 0 < step <= min(until, self.grid.newest + _MOST_REPEATS * step) - slots.closed
        ):
            slots.emit(slots.closed + step, {})
        return self._take()

    def excuse(self, now: int) -> None:
        """The quiet until now is no silence, and says nothing about the feed."""
        self.grid.slots.pulse.excuse(now)

    def interrupt(self) -> None:
        """The feed is known to be down, so no value is held across the gap."""
        self.grid.slots.follows = False

    def take_dropped(self) -> tuple[dict[Drop, int], list[str]]:
        """The readings that made no row since the last call, by reason, and what the user should be told."""
        strays = self.grid.strays
        taken, strays.dropped, strays.notices = (strays.dropped, strays.notices), {}, []
        return taken

    def save(self) -> AlignerRecord:
        grid, slots, strays = self.grid, self.grid.slots, asdict(self.grid.strays)
        del strays["dropped"], strays["notices"]
        return AlignerRecord(
            version=1,
            sensors=self.sensors,
            period=slots.layout.period,
            phase=slots.layout.phase,
            leader=slots.layout.leader,
            survey=list(self.survey.readings) if self.survey else None,
            stopped=self.stopped,
            whole=self.whole,
            regular=list(self.regular),
            split=self.split,
            last=list(grid.last),
            newest=grid.newest,
            before=grid.before,
            wait=grid.wait,
            held=list(slots.held),
            open={time: dict(slot) for time, slot in slots.open.items()},
            closed=slots.closed,
            follows=slots.follows,
            sparse=slots.sparse,
            recent=list(self.pace.times),
            arrivals=ArrivalsRecord(**asdict(slots.pulse)),
            out_of_order=OutOfOrderRecord(**strays),
        )

    @classmethod
    def restore(cls, record: AlignerRecord, settings: Settings) -> "Aligner":
        """`settings` are those that it was saved under. It takes the record's lists over."""
        aligner = cls(settings, record.sensors)
        slots = Slots(
            ArrivalStats(**structs.asdict(record.arrivals)),
            held=record.held,
            open=record.open,
            closed=record.closed,
            follows=record.follows,
            sparse=record.sparse,
        )
        strays = OutOfOrderBuffer(**structs.asdict(record.out_of_order))
        seen = sum(time != NEVER for time in record.last)
        aligner.grid = Grid(slots, strays, record.last, seen, record.newest, record.before, record.wait)
        aligner._adopt(Layout(record.period, record.phase, record.leader))
        aligner.survey = None
        if record.survey is not None:
            aligner.survey = Survey()
            for reading in record.survey:
                aligner.survey.add(reading)
        aligner.stopped, aligner.whole, aligner.split = record.stopped, record.whole, record.split
        aligner.regular, aligner.pace = record.regular, Pace(record.recent)
        return aligner

    def push(self, block: Input) -> Iterator[Rows]:
        if isinstance(block, Samples):
            columns = self._columns(block.sensors)
            self._put(zip(columns, block.times, block.values, block.arrivals or repeat(0), strict=False))
        elif block.arrivals is None and block.present is None and not (self.period and block.timed):
            self._pass(self._columns(block.sensors), block.times, block.values, late=False)
        else:
            self._lines(block)
        return self._take()

    def flush(self, *, final: bool = False) -> Iterator[Rows]:
        """Nothing more is coming for now, or ever: make rows of what there is."""
        grid = self.grid
        if self.survey and self.survey.readings and (final or self.survey.most >= FEWEST):
            self._decide()
        strays = grid.strays.readings
        if grid.strays.running_on or (final and strays and 0 < strays[0][1] - grid.newest < _YEAR):
            grid.follow_strays()
        if final:
            grid.strays.drop()
        grid.slots.close()
        return self._take()

    def reconfigure(self, settings: Settings) -> None:
        """Take settings with the same period. Nothing waits for a sensor that is no longer read, or holds its value."""
        self.settings = settings
        self._adopt(self.grid.slots.layout)
        columns = [column for column, name in enumerate(self.sensors) if not settings.reads(name)]
        grid = self.grid
        for column in columns:
            grid.seen -= grid.last[column] != NEVER
            grid.last[column], grid.slots.held[column] = NEVER, math.nan
            for slot in grid.slots.open.values():
                slot.pop(column, None)
        self.regular = [column for column in self.regular if column not in columns]

    def _take(self) -> Iterator[Rows]:
        runs = []
        for rows in self.grid.slots.take():
            if not dasum(rows.values.ravel()) < _LARGEST:
                rows = replace(rows, values=np.where(np.abs(rows.values) > _LARGEST, np.nan, rows.values))
            if gaps := self.pace.gaps(rows.times):
                runs += [rows[: gaps[0]]] if gaps[0] else []
                runs += [replace(rows[a:b], after_gap=True) for a, b in zip(gaps, [*gaps[1:], None], strict=True)]
            else:
                runs.append(rows)
        return iter(runs)

    def _columns(self, names: list[str] | tuple[str, ...]) -> Sequence[int]:
        if names == self.sensors:
            return range(len(names))
        index = {name: column for column, name in enumerate(self.sensors)}
        try:
            return [index[name] for name in names]
        except KeyError:
            self.sensors = tuple(dict.fromkeys((*self.sensors, *names)))
            for _ in range(len(self.sensors) - len(index)):
                self.grid.slots.widen()
                self.grid.last.append(NEVER)
            return self._columns(names)

    def _lines(self, block: Readings) -> None:
        """Whole rows in good order pass as arrays. Any other line is taken apart."""
        grid, pulse, slots = self.grid, self.grid.slots.pulse, self.grid.slots
        columns = self._columns(block.sensors)
        times = block.times.tolist()
        arrivals = [0] * len(times) if block.arrivals is None else block.arrivals.tolist()
        start = 0
        while start < len(times):
            lateness = []
            if block.present is None and self._takes_whole(columns):
                newest = grid.newest
                for index in range(start, len(times)):
                    if not newest < times[index] <= newest + LEAP:
                        break
                    newest = times[index]
                    pulse.hear(arrivals[index], newest)
                    lateness.append(newest < pulse.late_before())
            for late, run in groupby(lateness):
                end = start + len(list(run))
                self._pass(columns, block.times[start:end], block.values[start:end], late=late)
                start = end
            if lateness:
                grid.before = times[start - 2] if len(lateness) > 1 else grid.newest
                slots.closed = grid.newest = times[start - 1]
                slots.sparse = False
                slots.held = slots.runs[-1].values[-1].tolist()
                if grid.seen == len(grid.last):
                    grid.last = [grid.newest] * grid.seen
                else:
                    grid.last = [time if time == NEVER else grid.newest for time in grid.last]
            if start < len(times):
                line = zip(columns, block.values[start].tolist(), strict=True)
                present = repeat(True) if block.present is None else block.present[start].tolist()
                self._line(dict(compress(line, present)), times[start], arrivals[start])
                start += 1

    def _takes_whole(self, columns: Sequence[int]) -> bool:
        grid = self.grid
        if self.survey or not grid.slots.layout.by_stamp or grid.slots.open or grid.strays.readings:
            return False
        return len(columns) == grid.seen and (
            grid.seen == len(grid.last) or NEVER not in map(grid.last.__getitem__, columns)
        )

    def _pass(self, columns: Sequence[int], times: Ints, values: Floats, *, late: bool) -> None:
        if not isinstance(columns, range):
            table = np.full((len(times), len(self.sensors)), np.nan)
            table[:, columns] = values
            values = table
        self.grid.slots.end_run()
        self.grid.slots.runs.append(Rows(times, values, late=late))

    def _line(self, line: dict[int, float], time: int, arrival: int) -> None:
        grid, slots = self.grid, self.grid.slots
        if self.survey and not self.survey.readings and self.whole >= 0:
            whole = sum(grid.last[column] != NEVER for column in line) == grid.seen
            self.whole = self.whole + 1 if whole else -1
            if self.whole == _WHOLE:
                running = self.settings.running and self.settings.running.sensor
                self.survey, self.regular = None, [column for column in line if self.sensors[column] != running]
        if self.survey and (self.survey.readings or self.whole < 0):
            self.split |= any(time in times for column, times in self.survey.times.items() if column not in line)
            self._put((column, time, value, arrival) for column, value in line.items())
            return
        by_stamp = slots.layout.by_stamp
        if by_stamp and time == slots.closed == grid.newest:
            if any(grid.last[column] < time for column in line):
                self.split = True
            elif not np.array_equal(list(line.values()), [slots.held[column] for column in line], equal_nan=True):
                slots.pulse.hear(arrival, time)
                slots.emit(time, line)  # the stamps are coarser than the rows
                return
        self._place((column, time, value, arrival) for column, value in line.items())
        if by_stamp and not self.split:
            if (slot := slots.open.get(time)) and not line.keys().isdisjoint(self.regular):
                slot.update({column: math.nan for column in self.regular if column not in slot})
            slots.close()

    def _put(self, readings: Iterable[Reading]) -> None:
        readings = iter(readings)
        rule = self.settings.running
        while self.survey and (reading := next(readings, None)):
            if rule and self.sensors[reading[0]] == rule.sensor and not math.isnan(reading[2]):
                self.stopped = reading[2] <= rule.above
            if self.stopped:
                self._place([*self.survey.readings, reading])
                self.survey = Survey()
                continue
            if reading[1] not in self.survey.times.get(reading[0], ()):
                self.grid.slots.pulse.hear(reading[3], reading[1])
            if self.survey.add(reading):
                self._decide()
        self._place(readings)

    def _place(self, readings: Iterable[Reading]) -> None:
        (self.grid.put if self.grid.slots.layout.leader is None else self.grid.put_in_rounds)(readings)

    def _decide(self) -> None:
        assert self.survey is not None
        survey, self.survey, grid = self.survey, None, self.grid
        grid.slots.close()
        self._adopt(survey.layout())
        if grid.newest == NEVER:
            grid.start(*survey.start())
        if self.period:
            grid.slots.follows = False
        self._place(survey.readings)

    def _adopt(self, layout: Layout) -> None:
        slots, stale_after = self.grid.slots, self.settings.stale_after
        hold = int(stale_after.total_seconds() * SECOND) if stale_after else max(LEAP, FAR * layout.period)
        slots.layout, slots.hold = layout, min(hold, _MOST_HELD * layout.period)
        self.grid.strays.stride = max(self.grid.strays.stride, layout.period)
