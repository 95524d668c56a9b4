"""From bytes to JSON, and from whatever a gateway calls a value to a number."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from streamer.config import MAX_NAME
from streamer.feeds.decoding import MAX_DEPTH, Rejected, Value
from streamer.feeds.vocabulary import PADDING
from streamer.records import SWITCHES

_WORDS = {word: float(value) for word, value in SWITCHES.items()} | {"null": math.nan}
_decode = msgspec.json.Decoder().decode
# Half a character, raw or escaped. The group steps over an escaped backslash, and over a whole pair.
_SURROGATE = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f][\da-f]{2}|[\ud800-\udfff]", re.IGNORECASE)
_SUBSTITUTE = r"\u001a"  # unprintable, so a name that holds it is rejected


def parse_json(payload: bytes) -> Any:
    """No number in the result is infinite, and all its text can be encoded."""
    try:
        return _decode(payload)
    except (ValueError, RecursionError):
        pass
    try:  # Strict JSON has no NaN, but scripts send it for a failed sensor, and the rest of the message is good.
        text = payload.decode(json.detect_encoding(payload), "surrogatepass")
        text = _SURROGATE.sub(lambda found: found[1] or _SUBSTITUTE, text)
        return json.loads(text, parse_float=number, parse_constant=number)
    except RecursionError:
        raise Rejected("limit", f"nested more than {MAX_DEPTH} deep") from None
    except ValueError as error:
        raise Rejected("malformed", f"not JSON: {error}") from None


def number(value: Any) -> float | None:
    """NaN for a bad reading, and None for what is no number at all: a label or a list."""
    try:
        found = math.nan if value is None else float(value)
    except OverflowError:
        return math.nan
    except (TypeError, ValueError):
        return _WORDS.get(value.strip().lower()) if isinstance(value, str) else None
    return found if math.isfinite(found) else math.nan


def judged(value: Any, good: bool = True) -> Value:
    """As `number`, but bad quality is never a number, and text that could be a word stays text."""
    found = number(value)
    if not good:
        return None if found is None else math.nan
    return value.strip(PADDING) if isinstance(value, str) and (found is None or "." not in value) else found


def label(value: Any) -> str:
    """A name or id, which some gateways send as a number. Empty for anything else."""
    return str(value) if type(value) in (str, int) else ""


def listed(value: Any) -> list[Any]:
    """Most gateways send either one thing or a list of them."""
    return value if isinstance(value, list) else [value]


def leaves(branch: dict[str, Any], prefix: str = "", depth: int = 0) -> Iterator[tuple[int, str, str, Any]]:
    """The depth, dotted path, key and value of everything in an object that is not itself one."""
    if depth >= MAX_DEPTH:
        raise Rejected("limit", f"nested more than {MAX_DEPTH} deep")
    if len(prefix) > MAX_NAME:
        raise Rejected("name", f"a field's name is longer than {MAX_NAME} characters")
    for key, value in branch.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{key}.", depth + 1)
        else:
            yield depth, prefix + key, key, value
