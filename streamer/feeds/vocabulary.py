"""Tells a text tag, such as a product or a state, from the other text that gateways and files hold.

Messages and files share these rules, so that a history and the live feed agree.
"""

import re
from collections.abc import Collection
from enum import Enum, auto
from functools import lru_cache

from streamer.records import SWITCHES

MOST_WORDS = 12  # of a text tag
PADDING = " \t\r\n\xa0\0"  # a PLC fills a string of fixed length with NULs

_LONGEST, _MOST_SPACES = 40, 4
_WHOLE = re.compile(r"[-+]?\d{1,15}")
_MEASURE = re.compile(r"['=\"(]*[-+\u2212]?[\d.,'\u2019\s]*\d\.?(e[-+]?\d+)?[\")]?(\s?[%°]\S*|\s[^\d\s]\S{0,5})?")
_NO_WORD = re.compile(
    r"[\W_]*|[-+]?(nan|inf(inity)?)|null|none|nil|undefined|n/?a|#.*[!?]|#n/?[av]"
    r"|(bad|good|uncertain)([ _:(-].*|[a-z]{6,})?|.*time ?out|no (data|sample|value|result)|unavailable|comm fail"
    r"|o(n|ff)line|(dis|not )?connect(ed)?|alive|heartbeat"
    r"|°.*|deg ?[cf]|m?bar[ag]?|psi[ag]?|[khm]pa|rpm|[km]wh?|k?hz|(m3|m³|l|kg|t|mm?)/(h|min|s)"  # units
    r"|.*(\d:\d|\d{4}[-/.]\d\d?[-/.]\d|\d[-/.]\d\d?[-/.]\d\d|\d{8}t\d{4}|\d[- ][a-z]{3}[- ]\d\d|date\(\d).*|[\[{<].*"
)
_STATUS = re.compile(
    r"ok|ovf|overflow|shutdown|configure|pt created|intf shut|scan off|arc off-line|(not|out of) .*|.*range"
    r"|.*(\berr\b|error|fail|\bfault|invalid|unknown|stale|timed out|calibrat|initiali|questionable|doubtful).*"
)
_NO_TAG = re.compile(
    r"(.* )?(quality|q|qc|flags?|validity|status code|units?|uom|eu|timestamp|date"
    r"|message|msg|description|comments?|notes?|remarks?|errors?"
    r"|version|firmware|serial|uuid|host|hostname|topic)"
    r"|(.* )?(asset|device|machine|equipment|gateway|sensor|client|tag|node) ?(name|id)"
    r"|asset|device|equipment|gateway|sensor|tag|name|id|label|time|text|info|datatype"
)


class Text(Enum):
    WORD = auto()
    STATUS = auto()  # such as "Fault": a word among words, and a bad reading among numbers
    SWITCH = auto()
    WHOLE = auto()  # a number that may be a name, like the 7 among products A and B
    MEASURE = auto()  # any other number
    PROSE = auto()
    NOTHING = auto()  # a quality, a time or a unit


@lru_cache(maxsize=4096)
def _sorted(text: str) -> Text:
    if text in SWITCHES:
        return Text.SWITCH
    if _WHOLE.fullmatch(text):
        return Text.WHOLE
    if _NO_WORD.fullmatch(text):
        return Text.NOTHING
    if _MEASURE.fullmatch(text):
        return Text.MEASURE
    if text.count(" ") > _MOST_SPACES or not text.isprintable() or "\ufffd" in text:
        return Text.PROSE
    return Text.STATUS if _STATUS.fullmatch(text) else Text.WORD


def sort_of(text: str) -> Text:
    return _sorted(text.lower()) if len(text) <= _LONGEST else Text.PROSE


def can_be_word(text: str) -> bool:
    """In a tag that is known to be text."""
    return sort_of(text) not in (Text.MEASURE, Text.PROSE, Text.NOTHING)


def count_of(sort: Text, values: Collection[str]) -> int:
    return sum(sort_of(value) is sort for value in values)


@lru_cache(maxsize=4096)
def holds_words(values: tuple[str, ...]) -> bool:
    """Whether a tag with these different values is text. One odd word among many numbers is a bad reading."""
    return not count_of(Text.MEASURE, values) and count_of(Text.WORD, values) >= max(count_of(Text.WHOLE, values), 1)


@lru_cache(maxsize=4096)
def describes_message(name: str) -> bool:
    """Whether text under this name is about the message or its sender, and so is no tag."""
    parts = re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name))
    return _NO_TAG.fullmatch(" ".join(parts).lower()) is not None
