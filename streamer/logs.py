"""The log's formats. Names from the wire are escaped and long lines cut here, so no caller has to."""

import json
import logging
import os
import sys
from datetime import UTC, datetime

from streamer.terminal import printable
from streamer.words import shortened

LONGEST_LINE = 4000  # characters
_PRIORITIES = {"CRITICAL": 2, "ERROR": 3, "WARNING": 4, "INFO": 6, "DEBUG": 7}  # syslog's


class _Text(logging.Formatter):
    """Only a record's first line starts at the margin, so no text can pass for another record."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return _line(super().formatMessage(record))

    def format(self, record: logging.LogRecord) -> str:
        return "\n    ".join(map(_line, super().format(record).split("\n")))


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _encodable(record.getMessage()),
        }
        if record.exc_info:
            fields["traceback"] = "\n".join(map(_encodable, self.formatException(record.exc_info).split("\n")))
        return json.dumps(fields)


class _Journal(logging.Formatter):
    """journald makes an entry of each line, and takes the entry's priority from the line's start."""

    def __init__(self, lines: logging.Formatter) -> None:
        super().__init__()
        self._lines = lines

    def format(self, record: logging.LogRecord) -> str:
        priority = _PRIORITIES.get(record.levelname, _PRIORITIES["INFO"])
        return "\n".join(f"<{priority}>{line}" for line in self._lines.format(record).split("\n"))


def start_logging(as_json: bool = False) -> None:
    journal = _stderr_is_journal()
    lines = _Json() if as_json else _Text("%(message)s" if journal else "%(asctime)s %(levelname)s %(message)s")
    handler = logging.StreamHandler()
    handler.setFormatter(_Journal(lines) if journal else lines)
    logging.basicConfig(handlers=[handler], force=as_json)  # JSON replaces the text that every command starts with
    logging.getLogger("streamer").setLevel(logging.INFO)


def _line(text: str) -> str:
    return shortened(printable(text[: LONGEST_LINE + 1]), LONGEST_LINE)


def _encodable(text: str) -> str:
    """JSON can spell half a character, but many of its readers then refuse the line."""
    return shortened(text.encode(errors="backslashreplace").decode(), LONGEST_LINE)


def _stderr_is_journal() -> bool:
    """The variable alone proves nothing: a desktop's terminals inherit it."""
    try:
        stream = os.fstat(sys.stderr.fileno())
    except (OSError, AttributeError):  # standard error is no file, or there is none
        return False
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
