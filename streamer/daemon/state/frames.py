"""The format of the state files: a line that gives the version, then records that each carry a checksum."""

import mmap
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO
from zlib import crc32

from streamer.errors import UserError

VERSION = 2
HEADING = b"streamer state %d\n" % VERSION
_MARK = b"\xf5rec"  # where to pick up again after damage
_HEAD = struct.Struct("<4sQI")  # the mark, and the record's length and checksum


def head_of(record: bytes | bytearray) -> bytes:
    return _HEAD.pack(_MARK, len(record), crc32(record))


def framed(record: bytes) -> bytes:
    return head_of(record) + record


def version_of(path: Path) -> int | None:
    """None where the first line is damaged. Raises UserError for a version that is yet to come."""
    with path.open("rb") as file:
        found = re.match(rb"streamer state (\d+)\n", file.readline(40))
    if found and int(found[1]) > VERSION:
        raise UserError(
            f"{path} was written by a newer streamer, in format {int(found[1])}, and this one reads up to {VERSION}. "
            "It is untouched. Install the newer release, or choose another [state] dir."
        )
    return int(found[1]) if found else None


class FrameReader:
    """Gives the records that are whole."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.damaged = False
        self.torn = False  # it ends within a record, as a journal does when the power fails

    def __iter__(self) -> Iterator[bytes]:
        if not self._file.read(1):
            self.torn = True
            return
        with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            start = len(HEADING)
            while 0 <= start < len(data):
                body = start + _HEAD.size
                mark, length, checksum = _HEAD.unpack(data[start:body].ljust(_HEAD.size, b"\0"))
                whole = body + length <= len(data)
                if whole and mark == _MARK and crc32(record := data[body : body + length]) == checksum:
                    yield record
                    start = body + length
                    continue
                start = data.find(_MARK, start + 1)
                if start < 0 and not whole:
                    self.torn = True
                else:
                    self.damaged = True
