"""A table's rows as times and numbers, in the file's own order."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from streamer.errors import UserError
from streamer.feeds.tables.layout import TableLayout, without_notes
from streamer.feeds.tables.table import Table
from streamer.feeds.tables.words import ENOUGH, coded, codes_for, different, may_be_text, may_hold_words
from streamer.feeds.tables.zones import Zone, fold_message, folds
from streamer.records import SECOND, Flags, Floats, Ints

_NONE = np.iinfo(np.int64).min


@dataclass(frozen=True, slots=True)
class Lines:
    times: Ints
    series: Ints  # which asset, and in long form which tag, as a place in `Parser.series`
    values: Floats  # lines by value columns; in long form there is one
    words: Flags | None  # true where a cell held a status word or had bad quality
    labels: Floats | None
    progress: float


@dataclass
class Remarks:
    """What one pass through a file has met so far."""

    unreadable: Counter[str] = field(default_factory=Counter)  # by sensor: words, codes and bad quality
    empty: set[str] = field(default_factory=set)  # columns without a single reading
    skipped: int = 0  # lines with no reading, such as titles and totals
    outside: int = 0  # rows beyond the chosen times
    steps_back: int = 0
    fold: str | None = None


class Parser:
    """Iterate for the lines. It surveys the whole file first where a column names assets or tags."""

    def __init__(self, table: Table, layout: TableLayout) -> None:
        self._table, self._layout = table, layout
        self._keys = [index for index in (layout.roles.asset, layout.roles.tag) if index is not None]
        self.series: list[tuple[str, ...]] = [()]
        # Both are by tag, which is a series in long form and otherwise a place among the value columns.
        self.wordy: set[int] = set()  # text that is of no use
        self.codes: dict[int, dict[str, float]] = {}  # of each text tag's words
        self._index = pl.DataFrame()
        if self._keys:
            self._survey()
        if not layout.long:
            self._survey_columns()
        frame, times, _ = self._timed(table.sample, 0, Remarks())
        series = self._series(frame)
        self.sample = Lines(times, series, *self._tag_values(frame, series), None, 0)
        order = np.argsort(series, kind="stable")
        steps = np.diff(times[order])[np.diff(series[order]) == 0]
        back, forward = (steps < 0).sum(), (steps > 0).sum()
        self.newest_first = bool(back > forward)
        self.shuffled = bool(min(back, forward) > 1 + 0.02 * len(steps))
        self._hourly = bool(len(steps) and np.median(abs(steps)) >= 3600 * SECOND)
        # Where tags take turns in time order, any of them shows the clocks going back for all.
        overall = np.diff(times) * (-1 if self.newest_first else 1)
        turns = (np.diff(self.sample.series) != 0).sum() > 2 * len(self.series)
        self._one_order = bool(turns and (overall < 0).sum() <= 1 and not self._hourly)

    def lines(self, timezone: str | None, remarks: Remarks) -> Iterator[Lines]:
        layout = self._layout
        marks = {layout.spellings[index].decimal for index in layout.values if index not in layout.numberless}
        text = (layout.values if layout.long else [layout.values[tag] for tag in self.codes]) if self.codes else ()
        numeric = frozenset(layout.values).difference(text, layout.numberless) if len(marks) == 1 else ()
        zone = Zone(timezone, self.newest_first, self._hourly) if timezone else None
        last = np.full(len(self.series), _NONE)
        row = 0
        for chunk, progress in self._table.frames(numeric, min(marks)):
            frame, times, local = self._timed(chunk, row, remarks)
            if frame.height:
                series = self._series(frame)
                if zone and local.any():
                    times = times.copy()
                    times[local] = zone.utc(times[local], series[local] * (not self._one_order))
                if layout.clock and not self.shuffled:
                    self._watch_order(times, series, last, remarks, zoneless=zone is None and bool(local.any()))
                yield Lines(times, series, *self._tag_values(frame, series), self._labels(frame, row), progress)
            row += frame.height

    def moment(self, bound: datetime, timezone: str | None) -> int:
        """A time without a zone is read as the file's own are."""
        clock = self._layout.clock
        if clock is None:
            raise UserError("it has no times, so --from and --to cannot apply.")
        if bound.tzinfo is None and clock.offset is not None:
            bound = bound.replace(tzinfo=UTC) - timedelta(microseconds=clock.offset)
        return (
            round(bound.replace(tzinfo=bound.tzinfo or (ZoneInfo(timezone) if timezone else UTC)).timestamp() * 1e6)
            * 1000
        )

    def _survey(self) -> None:
        found = None
        for chunk, _ in self._table.frames():
            frame = self._timed(chunk, 0, Remarks())[0]
            numeric = self._numeric(frame) if self._layout.long else True
            cells = self._cells(frame) if self._layout.long else pl.lit(None, pl.String)
            keys = self._key_columns(frame)
            rows = keys.with_columns(numeric=numeric, cells=cells)
            rows = rows if found is None else pl.concat([found.explode("cells", empty_as_null=True), rows])
            found = rows.group_by(keys.columns, maintain_order=True).agg(
                pl.col("numeric").any(), pl.col("cells").drop_nulls().unique(maintain_order=True).head(ENOUGH)
            )
        assert found is not None
        self._index = found.drop("numeric", "cells").with_row_index("series")
        self.series = found.drop("numeric", "cells").rows()
        for series, values in enumerate(found["cells"].to_list()):
            if (codes := codes_for(values)) and may_be_text(self.series[series][-1], self._layout.conditions):
                self.codes[series] = codes
        self.wordy = set((~found["numeric"]).arg_true()) - self.codes.keys()

    def _survey_columns(self) -> None:
        """Reads on only while some column could still be a text tag."""
        layout = self._layout
        found: dict[int, set[str]] = {index: set() for index in layout.textual}
        for chunk, _ in self._table.frames() if found else ():
            frame = self._timed(chunk, 0, Remarks())[0]
            found = {index: values.union(different(frame[:, index])) for index, values in found.items()}
            if not (found := {index: values for index, values in found.items() if may_hold_words(values)}):
                break
        for place, index in enumerate(layout.values):
            if codes := codes_for(found.get(index, ())):
                self.codes[place] = codes
            elif index in layout.numberless:
                self.wordy.add(place)

    def _cells(self, frame: pl.DataFrame) -> pl.Series:
        """Each line's value as text, in long form."""
        return frame.select(pl.coalesce(pl.nth(self._layout.textual))).to_series()

    def _tag_values(self, frame: pl.DataFrame, series: Ints) -> tuple[Floats, Flags | None]:
        """With each text tag's words as their codes."""
        layout, (values, unread) = self._layout, self._values(frame)
        cells = self._cells(frame) if layout.long and self.codes else None
        for tag, codes in self.codes.items():
            place, lines = (0, np.flatnonzero(series == tag)) if layout.long else (tag, np.arange(frame.height))
            own = coded(frame[:, layout.values[tag]] if cells is None else cells.gather(lines), codes)
            if quality := layout.qualities.get(layout.values[place]):
                own = np.where(quality.bad(frame).to_numpy()[lines], np.nan, own)
            values[lines, place] = own
            if unread is not None:
                unread[lines, place] &= np.isnan(own)
        return values, unread

    def _key_columns(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.select(pl.nth(self._keys).fill_null(""))

    def _series(self, frame: pl.DataFrame) -> Ints:
        if not self._keys:
            return np.zeros(frame.height, dtype=np.int64)
        keys = self._key_columns(frame)
        series = keys.join(self._index, on=keys.columns, how="left", maintain_order="left")["series"]
        if series.has_nulls():
            raise UserError("it changed while it was being read. Replay a copy.")
        return series.cast(pl.Int64).to_numpy()

    def _timed(self, chunk: pl.DataFrame, row: int, remarks: Remarks) -> tuple[pl.DataFrame, Ints, Flags]:
        """The rows that hold readings, their times, and which of those are local."""
        clock = self._layout.clock
        if clock is None:
            frame = without_notes(chunk, self._layout.names)
            remarks.skipped += chunk.height - frame.height
            return frame, np.arange(row, row + frame.height, dtype=np.int64), np.zeros(frame.height, dtype=bool)
        times = clock.read(chunk)
        if (timeless := times["time"].is_null()).any():
            # A total has no time at all. One that starts like a time, beside readings, is a damaged row.
            damaged = timeless & clock.text(chunk).str.contains(r"^\d").fill_null(False)
            damaged &= self._numeric(chunk)
            self._refuse(
                damaged,
                clock.text(chunk),
                clock.columns[0],
                row,
                "Give it a time like the other rows', or remove the row.",
            )
            remarks.skipped += int(timeless.sum())
            chunk, times = chunk.filter(~timeless), times.filter(~timeless)
        return chunk, times["time"].to_numpy(), times["local"].to_numpy()

    def _numeric(self, frame: pl.DataFrame) -> pl.Series:
        return pl.Series(np.isfinite(self._values(frame)[0]).sum(axis=1) > 0)

    def _values(self, frame: pl.DataFrame) -> tuple[Floats, Flags | None]:
        layout = self._layout
        columns, words = [], None
        for place, index in enumerate(layout.values):
            cells = frame.to_series(index)
            if index in layout.numberless:
                cells = cells.clear(frame.height).cast(pl.Float64)
            numbers = layout.spellings[index].read(cells)
            if quality := layout.qualities.get(index):
                numbers = numbers.set(quality.bad(frame), None)
            if numbers.null_count() > cells.null_count():
                words = np.zeros((frame.height, len(layout.values)), dtype=bool) if words is None else words
                words[:, place] = (numbers.is_null() & cells.is_not_null()).to_numpy()
            columns.append(numbers)
        values = pl.DataFrame(columns)
        if layout.long:
            values = values.select(pl.coalesce(pl.all()))
            words = None if words is None else words.sum(axis=1, keepdims=True) > 0
        return values.to_numpy(order="c", writable=True), words

    def _labels(self, frame: pl.DataFrame, row: int) -> Floats | None:
        if (index := self._layout.label) is None:
            return None
        cells = frame[:, index]
        labels = self._layout.spellings[index].read(cells)
        wrong = labels.is_null() & cells.is_not_null()
        self._refuse(wrong, cells, index, row, "A label is 0 for healthy, another number for a fault, or empty.")
        return labels.to_numpy()

    def _watch_order(self, times: Ints, series: Ints, last: Ints, remarks: Remarks, *, zoneless: bool) -> None:
        order = np.argsort(series, kind="stable")
        times, series = times[order], series[order]
        starts = np.diff(series, prepend=-1) != 0
        before = np.where(starts, last[series], np.roll(times, 1))
        last[series[np.roll(starts, -1)]] = times[np.roll(starts, -1)]
        earlier, later = (times, before) if self.newest_first else (before, times)
        back = (before != _NONE) & (later < earlier)
        repeated = later[back][folds(earlier[back], later[back])] if zoneless else later[:0]
        if len(repeated):
            remarks.fold = fold_message(repeated.min())
            if self._layout.long:  # sorting would shuffle the two hours together
                raise UserError(remarks.fold)
        remarks.steps_back += int(back.sum()) - len(repeated)

    def _refuse(self, wrong: pl.Series, cells: pl.Series, index: int, row: int, fix: str) -> None:
        if wrong.any():
            first = wrong.arg_true()[0]
            name = self._layout.names[index]
            raise UserError(f"line {row + first + 1} of the data has {cells[first][:50]!r} in {name!r}. {fix}")
