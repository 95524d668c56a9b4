"""What a recording's columns are, judged from its first chunk."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from streamer.errors import UserError
from streamer.feeds.tables.dates import holds_dates
from streamer.feeds.tables.numbers import Spelling, find_spellings
from streamer.feeds.tables.options import Options
from streamer.feeds.tables.roles import QualityColumn, Roles, find_quality, find_roles, is_quality_of, names_quality
from streamer.feeds.tables.table import Table
from streamer.feeds.tables.times import TimeColumns, find_clock, holds_compact_dates, names_time
from streamer.feeds.tables.words import different, may_be_text, worth_surveying

_ROW_NAME = re.compile(r"#|(row|record|rec|line|sample|seq)?[ _]?(no|nr|number|id|index)?\.?|idx|unnamed: 0", re.I)
_TIME_PART = re.compile(r"year|month|day|hour|minute|second|millitm|ms|msec|milliseconds?", re.I)
_NO_READING = r"(?i)^(bad( input)?|null|#?n/a|no data|unavailable|comm fail|.* timeout)$"  # the sensor may yet start
_TEXT_VALUE = re.compile(r"(str(ing)?|text)[ _]?val(ue)?|value[ _]?(str(ing)?|text)", re.I)
_TOTAL = r"(?i)^((grand |sub)?totals?|sum|summe|average|avg|mean|min(imum)?|max(imum)?|count):?$"


@dataclass(frozen=True, slots=True)
class TableLayout:
    names: tuple[str, ...]
    clock: TimeColumns | None
    roles: Roles
    values: tuple[int, ...]  # the sensors, or in long form the columns that hold the value
    label: int | None
    spellings: dict[int, Spelling]
    qualities: dict[int, QualityColumn]  # by value column
    left_out: dict[str, str]  # each unused column, with the reason
    textual: tuple[int, ...]  # the columns that may hold text tags
    numberless: frozenset[int]  # the value columns that are text tags or nothing
    conditions: frozenset[str]  # text under these names is read, whatever the name suggests

    @property
    def long(self) -> bool:
        return self.roles.tag is not None


def find_layout(table: Table, label: str | None, ignore: Collection[str], options: Options) -> TableLayout:
    sample = without_notes(table.sample, table.names)
    left_out = {name: "ignored" for name in table.names if name in ignore and name != label}
    names = {
        index: name
        for index, name in enumerate(table.names)
        if name != label and name not in ignore and (name or sample[:, index].count())
    }
    clock = find_clock(names, sample, options.date_order, lambda: (frame for frame, _ in table.frames()))
    if clock:
        times = clock.read(sample)["time"]
        if times.count():
            sample, times = sample.filter(times.is_not_null()), times.drop_nulls()
        names = {index: name for index, name in names.items() if index not in clock.columns}
    labelled = table.names.index(label) if label in table.names else None
    cells = {i: sample[:, i] for i in (*names, labelled) if i is not None}
    spellings = find_spellings(cells, table.header, options.decimal)
    numbers = {index: spellings[index].read(sample[:, index]) for index in names}

    asset = None
    if options.asset_column is not None:
        require(table.names, [options.asset_column])
        asset = table.names.index(options.asset_column)
    reasons = {index: _why_no_sensor(name, sample[:, index], numbers[index]) for index, name in names.items()}
    candidates = {index: name for index, name in names.items() if reasons[index] in (None, "text")}
    roles = find_roles(candidates, sample, numbers, times, asset) if clock else Roles(asset)
    values = roles.values or tuple(index for index in names if not reasons[index] and index != roles.asset)
    flags = {index: name for index, name in candidates.items() if names_quality(name)}
    qualities = {
        index: quality
        for index in values
        if index not in flags and (quality := find_quality(flags, sample, None if roles.values else names[index]))
    }
    for quality in qualities.values():
        reasons[quality.column] = "quality flags"
    if roles.asset is not None and not roles.values:
        assets = sample[:, roles.asset]
        for index in values:
            if assets.n_unique() > 1 and _numbers_assets(numbers[index], assets):
                reasons[index] = "numbers the assets"
    values = roles.values or tuple(index for index in values if not reasons[index])
    if not values:
        raise UserError("it has no column of numbers. Separate cells with commas, semicolons, tabs or bars.")
    conditions = frozenset(options.conditions).union(*(entry.conditions for entry in options.config.assets))
    if roles.values:
        textual, numberless = (*values, *(i for i in names if _TEXT_VALUE.fullmatch(names[i]))), frozenset[int]()
    else:
        textual = tuple(
            index
            for index, name in names.items()
            if name and index != roles.asset and reasons[index] in (None, "text") and may_be_text(name, conditions)
            if name in conditions or index in values or not any(is_quality_of(names[i], name) for i in values)
            if worth_surveying(different(sample[:, index]))
        )
        numberless = frozenset(textual) - set(values)
        values = tuple(sorted({*values, *textual}))
    for index, name in names.items():
        if index not in (*values, roles.asset, roles.tag):
            left_out[name or f"column {index + 1}"] = reasons[index] or "not the value column"
    return TableLayout(
        table.names, clock, roles, values, labelled, spellings, qualities, left_out, textual, numberless, conditions
    )


def without_notes(frame: pl.DataFrame, names: tuple[str, ...]) -> pl.DataFrame:
    """Without totals, comments and repeats of the header. Such rows leave a column of numbers as text."""
    if frame.dtypes[0] != pl.String or frame.is_empty():
        return frame
    first = frame.to_series(0)
    named = [index for index, name in enumerate(names) if name and frame.dtypes[index] == pl.String][:2]
    note = pl.all_horizontal(pl.nth(index).eq_missing(names[index]) for index in named) if named else pl.lit(False)
    if first.head(100).cast(pl.Float64, strict=False).count() * 2 > min(len(first), 100):
        note |= pl.first().str.contains(_TOTAL).fill_null(False)
        if frame.width > 2:
            alone = pl.all_horizontal(pl.nth(range(1, frame.width)).is_null())
            note |= alone & pl.first().cast(pl.Float64, strict=False).is_null()
    return frame.filter(~note)


def require(available: Collection[str], wanted: Collection[str]) -> None:
    for name in wanted:
        if name not in available:
            raise UserError(f"it has no column {name!r}. It has: {', '.join(available)}.")


def _why_no_sensor(name: str, cells: pl.Series, numbers: pl.Series) -> str | None:
    if (cells.count() and not numbers.count() and holds_dates(cells)) or holds_compact_dates(name, cells):
        return "a time, not a sensor"
    if cells.count() and not numbers.count() and not cells.str.contains(_NO_READING).all():
        return "text"
    if len(numbers) > 1 and numbers.count() == len(numbers) and numbers[0] % 1 == 0:
        steps = numbers.diff()
        counts = (numbers[0] in (0, 1) and (steps == 1).all()) or (numbers[-1] in (0, 1) and (steps == -1).all())
        named = _ROW_NAME.fullmatch(name) and (numbers % 1 == 0).all() and ((steps > 0).all() or (steps < 0).all())
        if named or (counts and len(numbers) > 2):
            return "row numbers"
    if not name:
        return "no name"
    if (names_time(name) and len(name) > 1) or _TIME_PART.fullmatch(name):
        return "a time, not a sensor"
    if name.lower() == "label":
        return "labels"
    return None


def _numbers_assets(numbers: pl.Series, assets: pl.Series) -> bool:
    pairs = pl.DataFrame({"number": numbers, "asset": assets}).unique()
    whole = (numbers % 1 == 0).sum() == len(numbers)
    return whole and pairs.height == assets.n_unique() == numbers.n_unique() and len(numbers) > 2 * pairs.height
