"""The recordings that an index lists or a plant's folder holds, and how each is to be learned."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from streamer.feeds.tables import Recording
from streamer.records import Floats


@dataclass(frozen=True)
class Case:
    set: str
    path: Path
    train: Path | None  # learn from this file, or else from the first `warmup` rows
    warmup: int | None
    label: str | None
    ignore: tuple[str, ...] = ()
    plant: bool = False

    @property
    def name(self) -> str:
        return self.path.name.split(".")[0]

    def recording(self) -> Recording:
        return Recording(self.path, label=self.label, ignore=self.ignore)

    def history(self) -> Recording:
        assert self.train is not None
        return Recording(self.train, asset=self.recording().asset, ignore={*self.ignore, self.label or ""})


def read_index(folder: Path) -> list[Case]:
    with (folder / "index.csv").open(encoding="utf-8-sig", newline="") as file:
        return [
            Case(
                set=line["set"],
                path=folder / line["file"],
                train=folder / line["train"] if line["train"] else None,
                warmup=int(line["warmup"]) if line["warmup"] else None,
                label=line["label"] or None,
                ignore=(line["ignore"],) if line["ignore"] else (),
            )
            for line in csv.DictReader(file)
        ]


def read_plant(folder: Path) -> list[Case]:
    """Each machine in live/ is run twice: with its file in history/, and with nothing to learn from."""
    name, machines = folder.resolve().name, sorted(folder.glob("live/*.csv"))
    return [
        *(Case(f"{name}, with history", m, folder / "history" / m.name, None, "label", plant=True) for m in machines),
        *(Case(f"{name}, no history", m, None, None, "label", plant=True) for m in machines),
    ]


def arrays(recording: Recording) -> tuple[Floats, Floats]:
    """Values and labels. Without a label column every row is presumed healthy."""
    blocks = list(recording)
    labels = [np.zeros(len(block.readings.times)) if block.labels is None else block.labels for block in blocks]
    return np.vstack([block.readings.values for block in blocks]), np.concatenate(labels)
