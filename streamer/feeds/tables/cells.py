"""Rows of text as columns."""

import csv
import io
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from streamer.errors import UserError
from streamer.feeds.vocabulary import PADDING

_COMMENT = "# "  # with the space, since a spreadsheet writes #N/A


@dataclass(frozen=True, slots=True)
class CellSplitter:
    """How lines divide into cells. Columns go by position, since polars reads some names as patterns."""

    separator: str
    width: int

    def split(self, text: str, numeric: Collection[int] = (), decimal: str = ".") -> pl.DataFrame:
        """The rows that are not blank. `numeric` columns are parsed at once if all their cells allow, else are text."""
        frame = None
        text = text.rstrip("\x00\x1a")  # how some loggers pad or end a file
        # With decimal commas, polars would still take the point in 1.234 for a decimal one.
        if numeric and (decimal == "." or not pl.Series([text]).str.contains(r"[^\d.:]\d{1,3}\.\d{3}\D")[0]):
            with suppress(pl.exceptions.PolarsError):
                frame = self._read(text, numeric, decimal)
        if frame is None:
            try:
                frame = self._read(text, (), ".")
            except pl.exceptions.PolarsError:
                raise UserError(self._fault(text)) from None
        cell = pl.col(pl.String).str.strip_chars(PADDING + '"')
        frame = frame.with_columns(pl.when(cell != "").then(cell))
        if frame[:, -1].count():
            raise UserError(self._fault(text))
        frame = frame.drop(str(self.width))
        return frame.filter(pl.any_horizontal(pl.all().is_not_null())) if frame[:, 0].has_nulls() else frame

    def _read(self, text: str, numeric: Collection[int], decimal: str) -> pl.DataFrame:
        # One spare column takes the empty cell after a trailing separator.
        schema = {str(index): pl.Float64 if index in numeric else pl.String for index in range(self.width + 1)}
        return pl.read_csv(
            f"{self.separator.join(schema)}\n{text}".encode(),
            separator=self.separator,
            schema=schema,
            decimal_comma=decimal == ",",
            comment_prefix=_COMMENT if _COMMENT[0] in text else None,
        )

    def _fault(self, text: str) -> str:
        with suppress(csv.Error):
            for row in csv.reader(io.StringIO(text), delimiter=self.separator):
                if len(row) > self.width + 1 or "".join(row[self.width :]).strip():
                    return (
                        f"the row that starts {self.separator.join(row)[:50]!r} has {len(row)} cells, but the header "
                        f"has {self.width}. Name every column, and quote a cell that holds the separator."
                    )
        return 'a cell has an unmatched quote ("). Remove it, or export the file again.'
