"""A file as named columns of text."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

import polars as pl

from streamer.errors import UserError
from streamer.feeds.tables.cells import CellSplitter
from streamer.feeds.tables.dates import holds_dates
from streamer.feeds.tables.header import find_header
from streamer.feeds.tables.text import chunks


class Table:
    """Where each sensor has a time column of its own, the pairs are stacked into time, tag and value."""

    def __init__(self, path: Path) -> None:
        self._path = path
        head, _ = next(chunks(path), ("", 1.0))
        self.header = find_header(head)
        self.names = self.header.names
        self._grid = CellSplitter(self.header.separator, len(self.names))
        self.sample = self._grid.split(head[self.header.length :])  # the first chunk
        if self.sample.is_empty():
            raise UserError("it has no rows below its header.")
        self._pairs = self._find_pairs()
        if self._pairs:
            self.names, self.sample = ("time", "tag", "value"), self._stacked(self.sample)

    def frames(self, numeric: Collection[int] = (), decimal: str = ".") -> Iterator[tuple[pl.DataFrame, float]]:
        """Each chunk's rows, with the share of the file that has been read."""
        skip = self.header.length
        for text, progress in chunks(self._path):
            if self._pairs:
                yield self._stacked(self._grid.split(text[skip:])), progress
            else:
                yield self._grid.split(text[skip:], numeric, decimal), progress
            skip = 0

    def _find_pairs(self) -> dict[int, str]:
        """The sensor that follows each time column."""
        used = [index for index, name in enumerate(self.names) if name or self.sample[:, index].count()]
        times, values = used[::2], used[1::2]
        if len(times) < 2 or len(times) != len(values):
            return {}
        filled = [index for index in times if self.sample[:, index].count() or self.sample[:, index + 1].count()]
        if not all(holds_dates(self.sample[:, index]) for index in filled):
            return {}
        if any(
            value != time + 1 or holds_dates(self.sample[:, value]) for time, value in zip(times, values, strict=True)
        ):
            return {}
        if all(self.sample[:, index].equals(self.sample[:, times[0]]) for index in times):
            return {}
        if sum(self.sample[:, index].n_unique() * 2 > self.sample[:, index].count() for index in times) < 2:
            return {}
        return {index: re.sub(r" ValueY$", "", self.names[index + 1] or self.names[index]) for index in times}

    def _stacked(self, frame: pl.DataFrame) -> pl.DataFrame:
        pairs = (
            frame.select(pl.nth(index).alias("0"), pl.lit(name).alias("1"), pl.nth(index + 1).alias("2"))
            for index, name in self._pairs.items()
        )
        return pl.concat(pairs).drop_nulls("0")
