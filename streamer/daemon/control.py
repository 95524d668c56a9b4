"""The daemon's end of the operator's channel."""

import difflib
import hmac
import logging
import os
import secrets
import socket
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from socketserver import BaseRequestHandler
from typing import Any

import msgspec

from streamer.config import MAX_NAME
from streamer.daemon.channel import ANSWER_WITHIN, FILE_NAME, HOST, LONGEST_REQUEST, NONCE, PROOF, TAKEN, proof, receive
from streamer.daemon.commands import parse_command
from streamer.daemon.server import BoundedServer
from streamer.daemon.status import StatusStore
from streamer.errors import UserError
from streamer.records import Command, Status

log = logging.getLogger(__name__)

_ASK_WITHIN = 2.0
_FIT_WITHIN = 1.0  # most fits are over by then, and the operator hears the outcome


class _Request(msgspec.Struct):
    asset: str | None
    command: dict[str, str] | None  # as over MQTT; without one, the request is for the status


class ControlServer(BoundedServer):
    def __init__(
        self,
        folder: Path,
        store: StatusStore,
        apply_command: Callable[[Command], Future[None]],
        problem: Callable[[], str | None],
    ) -> None:
        """Make it only while holding the folder's lock, since it replaces the file that it finds there."""
        self._path, self._store, self._apply_command, self._problem = folder / FILE_NAME, store, apply_command, problem
        self._token = secrets.token_bytes(32)
        self._advertised = False
        super().__init__((HOST, 0), BaseRequestHandler)
        try:
            self._advertise()
        except OSError as error:
            log.error("Commands cannot reach this daemon until it can write %s: %s", self._path, error.strerror)

    def service_actions(self) -> None:
        if not self._advertised:
            with suppress(OSError):
                self._advertise()

    def server_close(self) -> None:
        with suppress(OSError):
            self._path.unlink()
        super().server_close()

    def _advertise(self) -> None:
        self._path.unlink(missing_ok=True)  # an old file would keep its permissions
        with open(self._path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(msgspec.json.encode({"port": self.server_address[1], "token": self._token.hex()}))
        self._advertised = True

    def finish_request(self, request: Any, client_address: Any) -> None:
        with suppress(OSError):  # the caller has gone, or is too slow
            self._converse(request)

    def _converse(self, connection: socket.socket) -> None:
        deadline, ours = time.monotonic() + _ASK_WITHIN, secrets.token_bytes(NONCE)
        nonces = receive(connection, NONCE, deadline) + ours
        connection.sendall(ours + proof(self._token, b"daemon", nonces))
        claim, request = receive(connection, PROOF, deadline), receive(connection, LONGEST_REQUEST, deadline)
        if not hmac.compare_digest(claim, proof(self._token, b"operator", nonces + request)):
            return
        self.protect(connection, ANSWER_WITHIN)
        connection.sendall(TAKEN)
        try:
            answer = self._answer(msgspec.json.decode(request, type=_Request))
        except UserError as error:
            answer = {"refused": str(error)}
        except (ValueError, RecursionError) as error:
            answer = {"refused": f"That is no command: {error}"}
        connection.settimeout(ANSWER_WITHIN)
        connection.sendall(msgspec.json.encode(answer))

    def _answer(self, request: _Request) -> dict[str, object]:
        store = self._store
        if store.starting:
            return {"failed": "The daemon is starting, and is still reading its saved state. Try again shortly."}
        assets = store.unknown.copy() | store.assets.copy()
        if request.asset is None:
            brief = [msgspec.structs.replace(each, smallest_shifts={}, set_aside=None) for each in assets.values()]
            return {"problem": self._problem(), "assets": brief, **store.losses()}
        before = _find(request.asset, assets)
        if request.command is None:
            return {"problem": self._problem(), "assets": [before], **store.losses(before.asset)}
        if before.asset not in store.assets:
            raise UserError(f"{before.asset} is not watched yet: {before.reason}")
        command = parse_command(before.asset, msgspec.json.encode(request.command), time.time_ns())
        done, deadline = self._apply_command(command), time.monotonic() + ANSWER_WITHIN
        while not wait([done], _FIT_WITHIN).done:
            if done.running():
                return {"problem": self._problem(), "queued": True}
            if time.monotonic() > deadline:
                return {"failed": "The daemon is busy. The command waits its turn; check `streamer status` later."}
        done.result()
        return {"problem": self._problem(), "before": before, "after": store.assets.get(before.asset)}


def _find(name: str, assets: dict[str, Status]) -> Status:
    if name in assets:
        return assets[name]
    name, folded = name[:MAX_NAME], {each.casefold(): each for each in assets}
    near = difflib.get_close_matches(name.casefold(), folded, n=1)
    fix = f"Did you mean {folded[near[0]]!r}?" if near else "`streamer status` lists them."
    raise UserError(f"There is no asset {name!r}. {fix}")
