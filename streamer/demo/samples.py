"""Writes the sample recordings: `python -m streamer.demo.samples replay_data`."""

import csv
from pathlib import Path

import click

from streamer.demo.simulator import INSTRUMENTS, PumpSkid, SimulatedFault
from streamer.records import SECOND, rfc3339

_FAULTS: tuple[SimulatedFault | None, ...] = (None, "blocked_valve", "bearing_wear", "stuck_sensor")
_ROWS = 1500
_FAULT_ROWS = range(900, 1200)
_START = 1_767_254_400  # 2026-01-01 08:00 UTC


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def write_samples(folder: Path) -> None:
    """Write a simulated recording of each fault, and a healthy one, into FOLDER."""
    for seed, fault in enumerate(_FAULTS):
        skid = PumpSkid(seed)
        with (folder / f"{fault or 'healthy'}.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["time", *INSTRUMENTS, "label"])
            for row in range(_ROWS):
                active = fault if row in _FAULT_ROWS else None
                writer.writerow([rfc3339((_START + row) * SECOND), *skid.step(active).values(), int(bool(active))])


if __name__ == "__main__":
    write_samples()
