"""`streamer status`, and the commands that act on a running daemon."""

import json
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from streamer.cli.overview import Asset, moment, overview, urgency, wrapped
from streamer.errors import UserError
from streamer.terminal import printable

_config_option = click.option(
    "--config",
    default="config.toml",
    show_default=True,
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="The daemon's configuration, which names its state folder.",
)


def _order(function: Callable[..., None]) -> click.Command:
    return click.command()(click.argument("asset")(_config_option(function)))


@click.command()
@click.argument("asset", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
@_config_option
def status(asset: str | None, as_json: bool, config: Path) -> None:
    """Show each asset's state and standing alerts, and what could not be used.

    What needs attention comes first. A score over 1 is past the limit.
    """
    answer = _ask(config, asset)
    answer["assets"].sort(key=urgency)
    if as_json:
        click.echo(json.dumps(answer))
    else:
        _show(list(overview(**answer)))


@_order
def ack(asset: str, config: Path) -> None:
    """Mark an asset's standing alerts as seen.

    They stand until their cause ends. One that changes needs a new ack.
    """
    _, after = _give(config, asset, {"action": "ack"})
    _say(f"{asset}: acknowledged {_alerts([alert['kind'] for alert in after['alerts']])}.")


@_order
@click.option("--for", "length", required=True, metavar="TIME", help="Such as 30m, 4h or 2d. 0 ends a shelf.")
def shelve(asset: str, length: str, config: Path) -> None:
    """Pause an asset's alerts and learning for a time."""
    before, after = _give(config, asset, {"action": "shelve", "for": length})
    if until := after["shelved_until"]:
        _say(f"{asset}: shelved until {moment(until)}. Until then it raises no alerts and learns nothing.")
    elif before["shelved_until"]:
        _say(f"{asset}: its shelf has ended. It is watched again from its next row.")
    else:
        _say(f"{asset}: it was not shelved.")


@_order
def accept(asset: str, config: Path) -> None:
    """Take an asset's present behaviour as normal too.

    What was normal before stays normal.
    """
    before, after = _give(config, asset, {"action": "accept"})
    learning = " Scoring pauses while that is learned." * (after["warmup"] < 1)
    _say(f"{asset}: its present behaviour is normal too.{learning}{_cleared(before, after)} {_UNDO}")


@_order
@click.option("--sensor", metavar="NAME", help="Only this sensor, such as one that was replaced.")
def relearn(asset: str, sensor: str | None, config: Path) -> None:
    """Drop what an asset has learned, and warm up again."""
    before, after = _give(config, asset, {"action": "relearn"} | ({} if sensor is None else {"sensor": sensor}))
    done = "warming up again" if sensor is None else f"learning {sensor} again, while the other sensors are scored"
    _say(f"{asset}: {done}.{_cleared(before, after)} {_UNDO}")


@_order
def undo(asset: str, config: Path) -> None:
    """Take back an asset's last accept or relearn."""
    before, after = _give(config, asset, {"action": "undo"})
    _say(
        f"{asset}: it has the model from before its last accept or relearn.{_cleared(before, after)} "
        "Whatever is still wrong will be raised anew."
    )


@_order
def forget(asset: str, config: Path) -> None:
    """Stop watching a machine that is gone.

    Its model is kept, and resumes if its readings return.
    """
    before, _ = _give(config, asset, {"action": "forget"})
    _say(f"{asset}: no longer watched.{_cleared(before, {'alerts': []})} Its model is kept in case readings return.")


COMMANDS = (status, ack, shelve, accept, relearn, undo, forget)
_UNDO = "`streamer undo` takes this back."


def _give(config: Path, asset: str, command: dict[str, str]) -> tuple[Asset, Asset]:
    """The asset's status before and after the command. One that has to wait ends the run here."""
    answer = _ask(config, asset, command)
    if answer["problem"]:
        click.echo(printable(f"Warning: the daemon has a problem: {answer['problem']}"), err=True)
    if answer.get("queued"):
        later = "It applies when the fit that is under way ends. If it cannot apply then, the daemon's log says why."
        _say(f"{asset}: {command['action']} is saved, and waits. {later}")
        click.get_current_context().exit()
    return answer["before"], answer["after"]


def _ask(config: Path, asset: str | None, command: dict[str, str] | None = None) -> Any:
    from streamer.daemon.channel import ChannelError, ask

    try:
        return ask(_state_folder(config), asset, command)
    except ChannelError as error:
        raise click.ClickException(printable(str(error))) from None


def _state_folder(config: Path) -> Path:
    """Only this key is read, so neither a secret nor a mistake elsewhere in the file keeps the operator out."""
    import tomllib

    from streamer.config import State

    if (folder := os.environ.get("STREAMER_STATE__DIR")) is not None:
        return config.absolute().parent / folder
    try:
        section = tomllib.loads(config.read_text(encoding="utf-8-sig")).get("state", {})
        return config.absolute().parent / Path(section.get("dir", State().dir))
    except PermissionError:
        raise click.ClickException(
            printable(f"Permission denied for {config}. Run this as the daemon's user, or as an administrator.")
        ) from None
    except OSError as error:
        raise UserError(f"{config}: {error.strerror}. Name the daemon's configuration with --config.") from None
    except (ValueError, TypeError, AttributeError):
        raise UserError(f"{config}: its [state] dir cannot be read. `streamer check` says why.") from None


def _cleared(before: Asset, after: Asset) -> str:
    standing = {alert["id"] for alert in after["alerts"]}
    kinds = [alert["kind"] for alert in before["alerts"] if alert["id"] not in standing]
    return f" Cleared {_alerts(kinds)}." if kinds else ""


def _alerts(kinds: list[str]) -> str:
    return f"its {' and '.join(dict.fromkeys(kinds))} alert{'s' * (len(kinds) > 1)}"


def _say(text: str) -> None:
    _show(wrapped(text))


def _show(lines: list[str]) -> None:
    encoding = sys.stdout.encoding  # a pipe on Windows cannot take every name
    text = "\n".join(lines).encode(encoding, "backslashreplace").decode(encoding)
    if sys.stdout.isatty() and len(lines) >= shutil.get_terminal_size().lines:
        click.echo_via_pager(text)  # what matters most is at the top, and would scroll away
    else:
        click.echo(text)
