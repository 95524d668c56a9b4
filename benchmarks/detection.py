"""Detection quality on public recordings and simulated plants, as Markdown tables. See docs/benchmarks.md."""

from collections.abc import Sequence
from pathlib import Path

import click
import tables
from protocol import read_index, read_plant
from threadpoolctl import threadpool_limits

_TABLES = {
    "summary": ("Every set", tables.summary),
    "machines": ("Each machine of the plants", tables.machines),
    "healthy": ("Healthy recordings", tables.healthy),
    "sensitivity": ("Sensitivity", tables.sensitivity),
    "methods": ("Methods", tables.methods),
    "naming": ("Naming the sensor", tables.naming),
    "peers": ("Peers", tables.peers),
}
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("folder", envvar="STREAMER_DATASETS", type=_FOLDER, required=False)
@click.option("--set", "sets", multiple=True, metavar="NAME", help="Only this set, or `plant`. Repeatable.")
@click.option("--plant", "plants", multiple=True, type=_FOLDER, help="Also a plant's live/ and history/. Repeatable.")
@click.option("--table", "chosen", multiple=True, type=click.Choice(_TABLES), help="Only this table. Repeatable.")
@click.option("--no-peers", is_flag=True, help="Only streamer.")
def main(
    folder: Path | None, sets: tuple[str, ...], plants: tuple[Path, ...], chosen: tuple[str, ...], no_peers: bool
) -> None:
    """Run FOLDER/index.csv through streamer and its peers. FOLDER defaults to $STREAMER_DATASETS."""
    if not (folder or plants):
        raise click.UsageError("Give FOLDER, --plant or both. docs/benchmarks.md gives their layouts.")
    if folder and not (folder / "index.csv").is_file():
        raise click.UsageError(f"{folder} has no index.csv. docs/benchmarks.md gives the layout.")
    cases = []
    for plant in plants:
        if not (machines := read_plant(plant)):
            raise click.UsageError(f"{plant} has no live/*.csv. docs/benchmarks.md gives the layout.")
        cases += machines
    cases += read_index(folder) if folder else []
    known = sorted({"plant" if case.plant else case.set for case in cases})
    if unknown := set(sets).difference(known):
        raise click.UsageError(f"There is no set {min(unknown)!r}. Choose from: {', '.join(known)}.")
    cases = [case for case in cases if case.plant or case.set in (sets or known)]
    with threadpool_limits(1):
        for name in chosen or _TABLES:
            if not (no_peers and name == "peers"):
                title, table = _TABLES[name]
                _print(title, table(cases))


def _print(title: str, table: tables.Table) -> None:
    heading, first = next(table), next(table, None)
    if first is None:
        return
    click.echo(f"### {title}\n\n{_line(heading)}\n{'|---' * len(heading)}|\n{_line(first)}")
    for cells in table:
        click.echo(_line(cells))
    click.echo()


def _line(cells: Sequence[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"


if __name__ == "__main__":
    main()
