"""Cells as numbers."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from streamer.errors import UserError
from streamer.feeds.tables.header import Header
from streamer.records import SWITCHES

_SWITCHES = {word: str(value) for word, value in SWITCHES.items()}
_OTHER = {".": ",", ",": "."}
_UNIT = r"^[-+\u2212]?[\d.,]*\d(\s?[%°]\S*|\s[^\d\s]\S{0,5})$"


@dataclass(frozen=True, slots=True)
class Spelling:
    """How one column writes its numbers."""

    decimal: str = "."  # matters only in a number such as 1,234, since all others show their mark
    unit: str = ""

    def read(self, cells: pl.Series) -> pl.Series:
        """Null where a cell holds no number."""
        if cells.dtype != pl.String:
            return cells
        if self.decimal == ".":
            plain = cells.cast(pl.Float64, strict=False)
        else:
            plain = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
            plain = plain.set(cells.str.contains(".", literal=True).fill_null(False), None)
        if plain.null_count() == cells.null_count():
            return plain
        odd = (plain.is_null() & cells.is_not_null()).arg_true()
        return plain.scatter(odd, self._tidied(cells.gather(odd)).cast(pl.Float64, strict=False))

    def _tidied(self, cells: pl.Series) -> pl.Series:
        if self.unit and (units := _units(cells) - {self.unit}):
            raise UserError(
                f"a column mixes the units {self.unit.strip()!r} and {min(units).strip()!r}. Export raw values."
            )
        cell = pl.first()
        bare = (
            cell.str.strip_suffix(self.unit)
            .str.normalize("NFKC")
            .str.replace("\u2212", "-")
            .str.replace(r"^\((.*)\)$", "-$1")
        )
        text = cells.to_frame().select(bare.str.strip_chars("'=\"").str.to_lowercase().replace(_SWITCHES))
        tidied = pl.when(cell.str.contains(_either(self.decimal))).then(cell)
        for mark in (r"[\s'\u2019]", ",", r"\."):
            grouped = cell.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+([.,]\d+)?$")
            tidied = tidied.when(grouped).then(cell.str.replace_all(mark, ""))  # type: ignore[assignment]
        return text.select(tidied.otherwise(cell).str.replace(",", ".", literal=True)).to_series()


def find_spellings(columns: Mapping[int, pl.Series], header: Header, decimal: str | None) -> dict[int, Spelling]:
    """A column that does not show its decimal mark takes that of the others."""
    shown: dict[int, str] = {}
    units, doubtful = {}, {}
    for index, column in columns.items():
        cells = column.drop_nulls()
        if "." in shown.values() and header.separator == "," and not cells.cast(pl.Float64, strict=False).has_nulls():
            units[index], shown[index] = "", "."  # the usual file, which needs no more study
            continue
        with_unit = cells.filter(cells.str.contains(_UNIT))
        units[index] = min(_units(with_unit.head(1))) if len(with_unit) * 2 > cells.str.contains(r"\d").sum() else ""
        cells = cells.str.strip_suffix(units[index])
        if mark := next((mark for mark in ",." if _shows(cells, mark)), None):
            shown[index] = mark
        else:
            doubtful[header.names[index]] = cells
    usual = decimal or (max(".,", key=list(shown.values()).count) if shown else _unshown(doubtful, header.separator))
    return {index: Spelling(shown.get(index, usual), units[index]) for index in columns}


def _either(mark: str) -> str:
    """A number in which the mark could part thousands or decimals."""
    return rf"^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$"


def _shows(cells: pl.Series, mark: str) -> bool:
    fraction = cells.str.contains(rf"^[-+]?(\d*|\d{{1,3}}([{_OTHER[mark]}\s']\d{{3}})+)[{mark}]\d+([eE][-+]?\d+)?$")
    return bool((fraction & ~cells.str.contains(_either(mark))).any())


def _unshown(columns: Mapping[str, pl.Series], separator: str) -> str:
    """A mark that every number of a column has is decimal, as in 1,250. Beside 999 it could part thousands."""
    for name, cells in columns.items():
        for mark in ",.":
            marked = cells.filter(cells.str.contains(_either(mark)))
            mixed = separator != "," and cells.str.contains(r"^[-+]?\d{3}$").any()
            if len(marked) and (mark == separator or mixed):
                raise UserError(
                    f"in column {name!r}, {marked[0]!r} could have a decimal mark or a thousands separator. "
                    "Say which mark is decimal with --decimal point or --decimal comma."
                )
            if len(marked):
                return mark
    return "."


def _units(cells: pl.Series) -> set[str]:
    return set(cells.str.extract(_UNIT).drop_nulls().unique())
