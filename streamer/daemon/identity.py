"""The name by which the broker knows this daemon."""

import re
import secrets

from streamer.config import Config
from streamer.daemon.state.folder import Folder


def client_id(config: Config, folder: Folder) -> str:
    """The configured id, or one that is made once and kept in the state folder."""
    if config.mqtt.client_id:
        return config.mqtt.client_id
    if (text := folder.read("client_id")) is not None:
        if found := re.fullmatch(rb"\s*(streamer[0-9a-f]{12})\s*", text):
            return found[1].decode()
        folder.distrust("client_id", "A new id is made, so messages that the broker kept for the old one are lost")
    name = f"streamer{secrets.token_hex(6)}"  # every broker must accept up to 23 letters and digits
    folder.write_at_next_save("client_id", f"{name}\n".encode())
    return name
