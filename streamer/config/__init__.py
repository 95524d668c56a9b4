"""The configuration file."""

from streamer.config.loading import load
from streamer.config.shape import (
    FORMATS,
    Asset,
    Config,
    DetectorOptions,
    Metrics,
    Mqtt,
    Records,
    Secret,
    State,
    command_topic,
)
from streamer.config.values import (
    MAX_NAME,
    Endpoint,
    is_topic_level,
    own_topics,
    parse_duration,
    parse_listen,
    parse_timezone,
    parse_url,
    parse_warmup,
)

__all__ = [
    "FORMATS",
    "MAX_NAME",
    "Asset",
    "Config",
    "DetectorOptions",
    "Endpoint",
    "Metrics",
    "Mqtt",
    "Records",
    "Secret",
    "State",
    "command_topic",
    "is_topic_level",
    "load",
    "own_topics",
    "parse_duration",
    "parse_listen",
    "parse_timezone",
    "parse_url",
    "parse_warmup",
]
