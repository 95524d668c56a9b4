"""An operator's command as JSON, such as `{"action": "shelve", "for": "4h"}`."""

from typing import Annotated

import msgspec

from streamer.config import MAX_NAME, parse_duration
from streamer.errors import UserError
from streamer.records import SECOND, Action, Command


class _Words(msgspec.Struct, forbid_unknown_fields=True):
    action: Action
    sensor: Annotated[str, msgspec.Meta(max_length=MAX_NAME)] | None = None
    duration: Annotated[str, msgspec.Meta(max_length=MAX_NAME)] | None = msgspec.field(default=None, name="for")


def parse_command(asset: str, payload: bytes, now: int) -> Command:
    try:
        words = msgspec.json.decode(payload, type=_Words)
        duration = 0 if words.duration in (None, "0") else parse_duration(words.duration or "").total_seconds()
    except (ValueError, RecursionError) as error:
        raise UserError(f"That is no command: {str(error)[:200]}") from None
    if (words.action == "shelve") != (words.duration is not None):
        raise UserError('shelve needs a duration, such as "for": "4h", and no other command takes one.')
    if words.sensor is not None and words.action != "relearn":
        raise UserError("Only relearn takes a sensor.")
    nanoseconds = min(int(duration * SECOND), 2**63 - 1)  # the journal holds no more, and the monitor refuses far less
    return Command(asset, words.action, words.sensor, nanoseconds, now)
