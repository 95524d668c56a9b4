import json
import subprocess
import sys

import pytest

from streamer.logs import LONGEST_LINE

SCRIPT = r"""
import logging
from streamer.logs import start_logging
start_logging()
name = "pump\n2026-01-01 ERROR forged\x1b[2J\r"
try:
    raise ValueError(name)
except ValueError:
    logging.getLogger("streamer").exception("%s failed", name)
"""


def test_no_text_can_forge_a_log_line_or_move_the_cursor():
    log = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, check=True, text=True).stderr
    first, *traceback = log.splitlines()
    assert first.endswith(r"ERROR pump\n2026-01-01 ERROR forged\x1b[2J\r failed")
    assert len(traceback) > 2
    assert all(line.startswith("    ") and line.isprintable() for line in traceback)


@pytest.mark.parametrize("as_json", [False, True])
def test_a_line_is_bounded_and_can_be_encoded(as_json):
    script = SCRIPT.replace("start_logging()", f"start_logging({as_json})\nlong = '\\ud83d' + 'x' * 10**6")
    script = script.replace("(name)", "(long)").replace(", name)", ", long)")
    log = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True, text=True).stderr
    text = "\n".join(json.loads(log).values()) if as_json else log
    assert text.encode().count(rb"\ud83dxxx") == 2
    assert max(len(line.strip()) for line in text.splitlines()) == LONGEST_LINE
