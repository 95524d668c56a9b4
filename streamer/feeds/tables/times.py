"""Which columns hold the time, and how to read them."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

import polars as pl

from streamer.errors import UserError
from streamer.feeds.tables.dates import TIME_OF_DAY, find_order, holds_dates, offset_of, read_dates

_TIME_NAME = re.compile(
    r"[#;@_ ]*(|t|ts|time|date|date.{0,3}time|(\w*[ _])?time.?stamp|t_stamp|epoch|unix.?time|time.?string"
    r"|zeit(stempel)?|datum(.{1,3}(uhr)?zeit)?|uhrzeit|fecha|hora|horodatage)"
    r"([ _(\[,]+([mnuµ]?s|local|epoch|unix|(utc|gmt)([-+][\d:]+)?)[)\]]?){0,2}\W*",
    re.I,
)
_MILLISECONDS_NAME = re.compile(r"millitm|ms|msec|millis(econds?)?", re.I)
_EPOCH_SECONDS = (1e8, 9e9)  # 1973 to 2255, so that no value fits two units
_EXCEL_DAYS = (29221, 73051)  # 1980 to 2100
_EXCEL_EPOCH = 25569
_COMPACT_DATE = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)$"


@dataclass(frozen=True, slots=True)
class TimeColumns:
    columns: tuple[int, ...]  # the date, then perhaps the time of day, then perhaps its milliseconds
    spelling: str | int  # the order of a date's parts, "excel", or the nanoseconds in an epoch's unit
    offset: int | None = None  # microseconds ahead of UTC, where the column's name says so

    def text(self, frame: pl.DataFrame) -> pl.Series:
        cells = frame.to_series(self.columns[0])
        if len(self.columns) > 1:
            date = cells.str.replace(r"[ T]0?0:00(:00)?$", "").str.replace(_COMPACT_DATE, "$1-$2-$3")
            cells = date + " " + frame.to_series(self.columns[1])
        return cells

    def read(self, frame: pl.DataFrame) -> pl.DataFrame:
        """`time` in nanoseconds, null where a row has none, and `local`, true where its zone is still unknown."""
        cells = self.text(frame)
        if isinstance(self.spelling, int):
            return pl.DataFrame({"time": _epochs(self.spelling, cells)}).with_columns(local=False)
        times = _excel_days(cells) if self.spelling == "excel" else read_dates(cells, self.spelling)
        if self.offset is not None:
            times = times.select(pl.col("time") - pl.col("local") * self.offset, local=False)
        if len(self.columns) > 2:
            milliseconds = frame.to_series(self.columns[2]).cast(pl.Int64, strict=False).fill_null(0)
            times = times.with_columns(pl.col("time") + milliseconds * 1000)
        return times.with_columns(pl.col("time") * 1000)


def names_time(name: str) -> bool:
    return _TIME_NAME.fullmatch(name) is not None


def holds_compact_dates(name: str, cells: pl.Series) -> bool:
    return bool(re.search("date|datum", name, re.I) and cells.count() and cells.str.contains(_COMPACT_DATE).all())


def find_clock(
    names: Mapping[int, str], sample: pl.DataFrame, order: str | None, frames: Callable[[], Iterable[pl.DataFrame]]
) -> TimeColumns | None:
    """Among the named columns. `frames` gives the whole file, for dates that the sample leaves in doubt."""
    dated = [index for index in names if holds_dates(sample[:, index])]
    dated = dated or [index for index in names if holds_compact_dates(names[index], sample[:, index])]
    if clocks := [_with_time_of_day(index, names, sample) for index in dated]:
        # A column such as the start of the query holds dates too, but hardly changes.
        variety = [clock.text(sample.head(5000)).unique().str.contains(r"\d[-/.: ]").sum() for clock in clocks]
        clock = next((each for each, count in zip(clocks, variety, strict=True) if count * 2 > max(variety)), clocks[0])
        name = names[clock.columns[0]]
        if holds_dates(clock.text(sample)):
            if order is None or clock.text(sample).head(100).str.contains(r"^\d{4}").any():
                order = find_order(name, map(clock.text, frames()))
            return replace(clock, spelling=order, offset=_offset_in(" ".join(names[i] for i in clock.columns)))
    for index, name in names.items():
        if names_time(name) and (spelling := _numeric_spelling(name, sample[:, index].drop_nulls())):
            return TimeColumns((index,), spelling, _offset_in(name))
    return None


def _with_time_of_day(date: int, names: Mapping[int, str], sample: pl.DataFrame) -> TimeColumns:
    columns = [date]
    if not sample[:, date].str.contains(r"[1-9]\d?:\d|:0?[1-9]").any():
        times = [
            index
            for index in names
            if sample[:, index].head(100).str.contains(TIME_OF_DAY).sum() * 2 > min(sample.height, 100)
        ]
        if times:
            columns.append(min(times, key=lambda index: abs(index - date - 0.1)))
            columns += [
                index for index in names if index == columns[1] + 1 and _MILLISECONDS_NAME.fullmatch(names[index])
            ]
    return TimeColumns(tuple(columns), "ymd")


def _offset_in(name: str) -> int | None:
    found = re.search(r"(?<![a-z])(?:utc|gmt)(?![a-z]) ?([-+]\d\d?(:?\d\d)?)?", name, re.I)
    return pl.select(offset_of(pl.lit(found[1] or "+0"))).item() if found else None


def _numeric_spelling(name: str, cells: pl.Series) -> str | int | None:
    for unit in (10**9, 10**6, 10**3, 1):
        if _epochs(unit, cells).count() * 2 > len(cells):
            if cells.str.contains(r"^\d[.,]\d{1,5}E\+\d+$").all() and cells.n_unique() * 2 < len(cells):
                raise UserError(f"a spreadsheet has rounded the times in {name!r} to {cells[0]!r}. Export them again.")
            return unit
    days = _excel_days(cells)["time"]
    # Seconds since a start would count up by whole numbers.
    if days.count() * 2 > len(cells) and (
        re.search("date|datum", name, re.I) or cells.str.contains(r"[.,]\d{4}").any()
    ):
        return "excel"
    return None


def _epochs(unit: int, cells: pl.Series) -> pl.Series:
    # Decimal, since a float would round off the last digits.
    cells = cells.str.replace(",", ".", literal=True)
    exact = cells.cast(pl.Decimal(38, 9), strict=False)
    plausible = (cells.cast(pl.Float64, strict=False) * (unit / 1e9)).is_between(*_EPOCH_SECONDS)
    return (exact.set(~plausible.fill_null(False), None) * unit).cast(pl.Int64)


def _excel_days(cells: pl.Series) -> pl.DataFrame:
    """To the millisecond, or to the second where the decimals given could be a rounded whole second."""
    text = pl.first().str.replace(",", ".", literal=True)
    days = text.cast(pl.Float64, strict=False)
    seconds = (days - _EXCEL_EPOCH) * 86400
    error = 86400 * 0.1 ** text.str.extract(r"\.(\d+)").str.len_chars().max().fill_null(0)
    rounded = pl.when((seconds - seconds.round()).abs() <= error).then(seconds.round()).otherwise(seconds)
    time = (pl.when(days.is_between(*_EXCEL_DAYS)).then(rounded) * 1000).round().cast(pl.Int64) * 1000
    return cells.to_frame().select(time=time, local=True)
