"""The local channel between an operator's command and the daemon, and the operator's end of it.

The daemon keeps a loopback port and a token in a file that only its user can read. Each end proves that it knows the
token without sending it, and the daemon goes first, so whatever has taken over a dead daemon's port learns nothing.
"""

import hmac
import json
import os
import secrets
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from streamer.errors import UserError

HOST = "127.0.0.1"
FILE_NAME = "control"
NONCE = PROOF = 32  # bytes
LONGEST_REQUEST = 1 << 14
TAKEN = b" "  # the daemon sends this before it acts, so a request that did not get it is safe to make again
ANSWER_WITHIN = 60.0  # a command waits behind the messages that came before it
_GREET_WITHIN, _RETRY = 5.0, 0.05
_LONGEST_ANSWER = 1 << 30


class ChannelError(Exception):
    """The daemon was not reached, or did not answer."""


def proof(token: bytes, speaker: bytes, words: bytes) -> bytes:
    return hmac.digest(token, speaker + words, "sha256")


def receive(connection: socket.socket, most: int, deadline: float) -> bytes:
    """Read `most` bytes, or fewer if the other end has finished. The deadline holds however slowly they drip in."""
    received = bytearray()
    while len(received) < most:
        if (left := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        connection.settimeout(left)
        if not (part := connection.recv(min(most - len(received), 1 << 16))):
            break
        received += part
    return bytes(received)


def ask(folder: Path, asset: str | None, command: dict[str, str] | None = None) -> Any:
    """The answer of the daemon that uses this state folder. Raises UserError where it refuses the request."""
    if len(request := json.dumps({"asset": asset, "command": command}).encode()) > LONGEST_REQUEST:
        raise UserError("That is too long to be a name. `streamer status` lists the assets.")
    try:
        address = json.loads((folder / FILE_NAME).read_bytes())
        port, token = int(address["port"]), bytes.fromhex(address["token"])
    except PermissionError:
        raise ChannelError(
            f"Permission denied for {folder}. Run this as the daemon's user, or as an administrator."
        ) from None
    except (OSError, ValueError, LookupError, TypeError):
        raise _absent(folder) from None

    deadline = time.monotonic() + _GREET_WITHIN
    while True:
        with socket.socket() as connection, suppress(OSError):  # a daemon with many callers hangs up on some
            try:
                nonces = _greet(connection, port, token, deadline)
            except (ConnectionRefusedError, OverflowError):
                raise _absent(folder) from None
            connection.sendall(proof(token, b"operator", nonces + request) + request)
            connection.shutdown(socket.SHUT_WR)
            if (answer := _answer(connection)) is not None:
                break
        if time.monotonic() > deadline:
            raise ChannelError(f"The daemon of {folder} does not answer. It may be busy: try again, or see its log.")
        time.sleep(_RETRY)
    if "refused" in answer:
        raise UserError(answer["refused"])
    if "failed" in answer:
        raise ChannelError(answer["failed"])
    return answer


def _absent(folder: Path) -> ChannelError:
    if folder.is_dir() and not os.access(folder, os.W_OK):
        return ChannelError(
            f"{folder} cannot be written, so a daemon that runs with it cannot be reached. See its log or /healthz."
        )
    return ChannelError(
        f"No daemon is running with the state folder {folder}. "
        "Start one with `streamer run`, or name its configuration with --config."
    )


def _greet(connection: socket.socket, port: int, token: bytes, deadline: float) -> bytes:
    """Both ends' nonces, once the listener has proved to be the daemon."""
    connection.settimeout(_GREET_WITHIN)
    connection.connect((HOST, port))
    connection.sendall(ours := secrets.token_bytes(NONCE))
    if len(greeting := receive(connection, NONCE + PROOF, deadline)) < NONCE + PROOF:
        raise ConnectionResetError
    nonces = ours + greeting[:NONCE]
    if not hmac.compare_digest(greeting[NONCE:], proof(token, b"daemon", nonces)):
        raise ConnectionRefusedError  # something else has the port now
    return nonces


def _answer(connection: socket.socket) -> Any:
    """None where the daemon hung up without taking the request."""
    deadline, taken = time.monotonic() + ANSWER_WITHIN + _GREET_WITHIN, b""
    try:
        with suppress(ConnectionError):
            taken = receive(connection, len(TAKEN), deadline)
        return json.loads(taken + receive(connection, _LONGEST_ANSWER, deadline)) if taken else None
    except (OSError, ValueError):
        raise ChannelError("The daemon gave no answer. Check `streamer status` before trying again.") from None
