"""Which columns name the tag and the asset, and which hold the value and its quality."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import polars as pl

from streamer.errors import UserError

Names: TypeAlias = Mapping[int, str]

_TAG = (
    r"tag(name|path|id|index)?|(sensor|var|variable|signal|point|item|metric|parameter|channel|node)(name|id)?"
    r"|entityid|field|measurement|name|series|key|path|attribute|datapoint|topic"
)
_VALUE = r"(v|var|tag|float|int|double|num|numeric|real|bool)?(value|val)|v|reading|(mess)?wert|valor|valeur"
_ASSET = r"(asset|machine|device|equipment|turbine|inverter)(name|id|no|number)?|(pump|unit|station)(name|id|no|number)"
_QUALITY = r"(opc|data)?quality(code)?|status(code|flags)?|validity|dataintegrity|q"
_BAD_WORDS = r"(?i)bad|uncertain|error|fail|stale|invalid|questionable|doubt|^(false|[eud])$"
_OPC_GOOD = (192, 255)


@dataclass(frozen=True, slots=True)
class QualityColumn:
    column: int
    good: float  # sources disagree on it, so the commonest code stands for good unless OPC's 192 is seen

    def bad(self, frame: pl.DataFrame) -> pl.Series:
        cells = frame.to_series(self.column)
        codes = cells.cast(pl.Float64, strict=False)
        wrong = (codes != self.good) & ~codes.is_between(*_OPC_GOOD)
        return wrong.fill_null(cells.str.contains(_BAD_WORDS)).fill_null(False)


@dataclass(frozen=True, slots=True)
class Roles:
    asset: int | None = None
    tag: int | None = None  # only in long form
    values: tuple[int, ...] = ()  # likewise; a row fills one of them


def find_roles(
    names: Names, sample: pl.DataFrame, numbers: Mapping[int, pl.Series], times: pl.Series, asset: int | None
) -> Roles:
    """`numbers` has the columns that hold any. `asset` is the user's choice."""
    names = {index: name for index, name in names.items() if index != asset}
    numeric = [index for index in names if index in numbers and numbers[index].count() * 2 > sample[:, index].count()]
    words = [index for index in names if index not in numeric and sample[:, index].count() * 2 > sample.height]
    whole = [index for index in numeric if (numbers[index] % 1 == 0).sum() == sample.height]
    keys = [index for index in words + whole if not _is(_QUALITY, names[index]) and not _is(_VALUE, names[index])]

    tags = [i for i in keys if _is(_TAG, names[i]) and (i in words or _is(r"tag|.*(id|index)|channel", names[i]))]
    values = [i for i in names if _is(_VALUE, names[i])] or [i for i in names if _is("state", names[i])]
    measured = [index for index in numeric if index not in whole and numbers[index].n_unique() > 1]
    tag = None
    if tags and values and not set(measured) - set(values) - {i for i in names if "time" in names[i].lower()}:
        tag = max(tags, key=lambda index: (sample[:, index].n_unique(), _is("tag.*|field", names[index])))
    if asset is None:
        asset = next(
            (index for index in keys if _is(_ASSET, names[index]) and not _is_state(sample[:, index], times)), None
        )
    if asset is None and tag is not None:  # InfluxDB puts a series' own tags last
        asset = next((index for index in words if names.get(index - 1) == "_measurement" and index != tag), None)

    known = [times.alias("time"), *(sample[:, index] for index in (asset, tag) if index is not None)]
    if asset is None or tag is None:
        key = _telling_apart(pl.DataFrame(known), sample, names, [i for i in keys if i not in (asset, tag)], words)
        others = [index for index in numeric if index not in (key, asset) and not _is(_QUALITY, names[index])]
        if key is not None and tag is None and len(others) == 1 and (asset is not None or key in words):
            tag, values = key, others
        elif asset is None:
            asset = key
    return Roles(asset, tag, tuple(values) if tag is not None else ())


def find_quality(names: Names, sample: pl.DataFrame, sensor: str | None) -> QualityColumn | None:
    """Of one sensor of a wide file, or with None of a long file's values."""
    for index, name in names.items():
        cells = sample[:, index]
        if sensor is None:
            if not _is(_QUALITY, name):
                continue
        elif not _is("quality", name) and not is_quality_of(sensor, name):
            continue
        codes = cells.cast(pl.Float64, strict=False).drop_nulls()
        if (codes == _OPC_GOOD[0]).sum() * (2 if sensor else len(codes) + 1) > len(codes):
            return QualityColumn(index, _OPC_GOOD[0])
        if sensor is None or cells.str.contains("(?i)^good").any():
            return QualityColumn(index, 1 if _is("validity", name) or codes.is_empty() else codes.mode().sort()[0])
    return None


def is_quality_of(sensor: str, name: str) -> bool:
    return name.startswith(sensor) and _is(_QUALITY, name.removeprefix(sensor))


def names_quality(name: str) -> bool:
    return _is(f".*({_QUALITY})", name)


def _is(pattern: str, name: str) -> bool:
    return re.fullmatch(pattern, re.sub(r"[\W_]", "", name.lower())) is not None


def _is_state(cells: pl.Series, times: pl.Series) -> bool:
    """Whether a column named like `machine` is a reading after all, since its values never overlap in time."""
    steps, changes = times.diff(), (cells != cells.shift()).sum()
    one_run = changes > 0 and ((steps > 0).all() or (steps < 0).all())
    return bool(one_run and (changes * 5 < len(cells) or cells.n_unique() * 10 > max(len(cells), 100)))


def _telling_apart(
    known: pl.DataFrame, sample: pl.DataFrame, names: Names, keys: list[int], words: list[int]
) -> int | None:
    """The column that tells apart rows which agree in everything known, if there are many such rows."""
    rows, distinct = known.height, known.n_unique()
    if distinct * 1.5 >= rows:
        return None
    crowd = known.group_by(known.columns).len()["len"].max()
    assert isinstance(crowd, int)
    few = [index for index in keys if sample[:, index].n_unique() <= crowd * (2 if index in words else 1)]
    gains = {index: known.with_columns(sample[:, index]).n_unique() for index in few}
    if telling := [index for index in few if gains[index] >= 0.95 * rows]:
        return telling[0]
    if partly := [index for index in few if index in words and gains[index] > 1.5 * distinct]:
        raise UserError(
            f"its times repeat, and column {names[partly[0]]!r} tells only some of those rows apart. If it names the "
            "asset, give it to --asset-column; if not, to --ignore."
        )
    return None
