"""The one ordered log. Whatever changes the daemon's state is one of these, so replaying them restores it.

They are also the journal's records, so a new field needs a default, and no field is ever renamed.
"""

from typing import TypeAlias

from msgspec import Struct

from streamer.feeds.router import Message
from streamer.records import Command

EventKey: TypeAlias = tuple[str, int]  # id and seq


class Received(Struct, tag="received", forbid_unknown_fields=True):
    messages: list[Message]
    packets: list[int]  # each message's packet id; 0 at QoS 0, and negative where the broker has tried before


class Tick(Struct, tag="tick", omit_defaults=True, forbid_unknown_fields=True):
    """Every message that had come by `now` is ahead of this in the log."""

    now: int
    resumed: bool = False  # the daemon was not listening until now
    connected: bool = False  # and this is a new connection


class Ordered(Struct, tag="ordered", forbid_unknown_fields=True):
    command: Command


class Sent(Struct, tag="sent", forbid_unknown_fields=True):
    """The broker has these events."""

    events: list[EventKey]


Entry: TypeAlias = Received | Tick | Ordered | Sent
