"""`streamer inspect`."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import click

from streamer.cli.options import INPUT, OUTPUT, options_from, reading_options, refuse_overwriting
from streamer.settings import SCALINGS, Settings
from streamer.terminal import printable, progress_bar


@click.command()
@click.argument("file", type=INPUT)
@click.option(
    "--config", type=INPUT, help="Take tags, sensors, ignore, conditions and the method from a configuration."
)
@click.option("--label", metavar="COLUMN", help="The column that marks faults, to leave them out.")
@click.option("--scaling", type=click.Choice(SCALINGS), help="Of each sensor.  [default: robust]")
@reading_options
@click.option("--report", type=OUTPUT, metavar="OUT.html", help="Draw it too.")
def inspect(
    file: Path,
    config: Path | None,
    label: str | None,
    scaling: str | None,
    ignore: tuple[str, ...],
    report: Path | None,
    **reading: Any,
) -> None:
    """Say what would be learned from a recording, and what to set."""
    from threadpoolctl import threadpool_limits

    from streamer.feeds.tables import Recording
    from streamer.inspection.advice import settings_text
    from streamer.inspection.gathering import gather
    from streamer.inspection.study import study
    from streamer.inspection.text import describe
    from streamer.replay.outputs import output

    refuse_overwriting((file, config), (report,))

    def adjust(settings: Settings) -> Settings:
        return replace(settings, recipe=replace(settings.recipe, scaling=scaling or settings.recipe.scaling))

    options = replace(options_from(config, reading), adjust=adjust)
    recording = Recording(file, label=label, ignore=ignore, options=options)
    recording.require(ignore)
    with TemporaryFile() as spool, progress_bar(recording.asset) as advance, threadpool_limits(1):
        studies = [study(asset) for asset in gather(recording, spool, advance)]
    settings = settings_text(recording, studies, ignore)
    if report:
        from streamer.inspection.page import draw

        with output(report) as page:
            page.write(draw(recording, studies, settings))
        click.echo(printable(f"Wrote {report}"), err=True)
    click.echo(f"{describe(recording, studies)}\n\n{settings}")
