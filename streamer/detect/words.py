"""Text tags, such as a product's name, as the small whole numbers that a model can take."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from streamer.detect.tuning import MOST_LEVELS
from streamer.records import SWITCHES, Floats, is_text


@dataclass
class Words:
    """A tag with too many values to be a state, such as a batch's name, is numeric, and its words are missing."""

    codes: dict[int, list[float]] = field(default_factory=dict)  # by sensor, in the order in which they first came
    numeric: list[int] = field(default_factory=list)

    def spelled(self, rows: Floats, words: Mapping[float, str]) -> Floats:
        """A feed gives OFF or 7 as a number until it has seen another word, but a history knew better."""
        for sensor, codes in self.codes.items():
            for code in () if is_text(rows[:, sensor]).all() else codes:
                word = words.get(code, "").lower()
                if (number := int(word) if word.isdecimal() else SWITCHES.get(word)) is not None:
                    rows = rows.copy()
                    rows[rows[:, sensor] == number, sensor] = code
        return rows

    def known_for(self, rows: Floats) -> int:
        """How many of these rows come before one with a new word."""
        new = is_text(rows)
        if not (self.codes or new.any()):
            return len(rows)
        new[:, self.numeric] = False
        for sensor, codes in self.codes.items():
            new[:, sensor] = np.isfinite(rows[:, sensor]) & ~(rows[:, sensor, None] == codes).any(axis=1)
        return int(new.any(axis=1).argmax()) if new.any() else len(rows)

    def learn(self, row: Floats) -> list[int]:
        """Number the row's new words. Gives the sensors that have turned from numbers to words, or back."""
        turned = []
        for sensor in sorted({*np.flatnonzero(is_text(row)).tolist(), *self.codes}.difference(self.numeric)):
            codes = self.codes.get(sensor, [])
            if np.isfinite(row[sensor]) and row[sensor] not in codes:
                self.codes[sensor] = [*codes, float(row[sensor])]
                turned += [sensor] * (len(codes) in (0, MOST_LEVELS))
                if len(codes) == MOST_LEVELS:
                    del self.codes[sensor]
                    self.numeric.append(sensor)
        return turned

    def numbered(self, rows: Floats) -> Floats:
        if not (self.codes or self.numeric):
            return rows
        found = np.where(is_text(rows), np.nan, rows)
        for sensor, codes in self.codes.items():
            matches = rows[:, sensor, None] == codes
            found[:, sensor] = np.where(matches.any(axis=1), matches.argmax(axis=1), np.nan)
        return found

    def coded(self, rows: Floats) -> Floats:
        """The reverse, to the nearest word."""
        rows = rows.copy()
        for sensor, codes in self.codes.items():
            if sensor < rows.shape[1]:
                nearest = np.nan_to_num(rows[:, sensor]).round().clip(0, len(codes) - 1).astype(int)
                rows[:, sensor] = np.where(np.isnan(rows[:, sensor]), np.nan, np.array(codes)[nearest])
        return rows

    def numbered_all(self, rows: Floats) -> Floats:
        """For rows that have been learned before, and so hold few words."""
        start = 0
        while (start := start + self.known_for(rows[start:])) < len(rows):
            self.learn(rows[start])
        return self.numbered(rows)
