"""What waits to be published, kept across connections until the broker has accepted it."""

import threading
import time
from collections import OrderedDict, deque
from itertools import count, islice
from typing import NamedTuple

from streamer.daemon.entries import EventKey

MAX_EVENTS = 100_000
MOST_ERASED = 1000  # retained topics whose erasure goes again after a lost connection
RETRY_EVERY, _RETRIED_AT_ONCE = 5.0, 10  # seconds, and refused topics


class Outgoing(NamedTuple):
    topic: str
    payload: bytes
    retain: bool = False
    qos: int = 1
    event: EventKey | None = None


class Outbox:
    """A topic's events go one at a time, so a refusal neither reorders them nor holds up another topic.

    Events go first. Of a retained topic only the newest payload goes. `put` and `refusal` are for any thread.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._numbers = count()
        self._events: OrderedDict[int, Outgoing] = OrderedDict()
        self._queues: dict[str, deque[int]] = {}
        self._retained: dict[str, Outgoing] = {}
        self._erased: deque[Outgoing] = deque()
        self._ready: dict[str, None] = {}  # topics of events, as a set that keeps its order
        self._changed: dict[str, None] = {}  # and retained ones
        self._refused: dict[str, str] = {}  # with the cause; the longest untried is first
        self._retry_at = 0.0

    def __bool__(self) -> bool:
        return bool(self._ready or self._changed)

    @property
    def events(self) -> int:
        return len(self._events)

    @property
    def refusal(self) -> str | None:
        with self._lock:
            if not self._refused:
                return None
            topic, others = min(self._refused), len(self._refused) - 1
            more = f" and {others} more" if others else ""
            return f"the broker refuses messages on {topic} ({self._refused[topic]}){more}"

    def put(self, message: Outgoing) -> Outgoing | None:
        """Returns the oldest event where it had to make room."""
        topic = message.topic
        with self._lock:
            if message.retain:
                self._retained[topic] = message
                self._changed[topic] = None
                return None
            if topic not in self._queues:
                self._queues[topic], self._ready[topic] = deque(), None
            self._queues[topic].append(number := next(self._numbers))
            self._events[number] = message
            if len(self._events) <= MAX_EVENTS:
                return None
            return self._remove_first(next(iter(self._events.values())).topic)

    def take(self) -> Outgoing | None:
        """The next to send. Report what became of it with `accepted`, `refused` or `rewind`."""
        with self._lock:
            if self._refused and time.monotonic() >= self._retry_at:
                self._retry_at = time.monotonic() + RETRY_EVERY
                for topic in list(islice(self._refused, _RETRIED_AT_ONCE)):
                    self._refused[topic] = self._refused.pop(topic)
                    (self._ready if topic in self._queues else self._changed)[topic] = None
            if not (topics := self._ready or self._changed):
                return None
            del topics[topic := next(iter(topics))]
            return self._first(topic) or self._retained[topic]

    def accepted(self, message: Outgoing) -> None:
        topic = message.topic
        with self._lock:
            if self._refused.pop(topic, None):
                self._retry_at = 0.0  # the rest may be allowed now too
            if self._first(topic) is message:
                self._remove_first(topic)
            if topic in self._queues:
                self._ready[topic] = None
            if message.retain and not message.payload and message not in self._erased:
                self._erased.append(message)
                if len(self._erased) > MOST_ERASED and self._retained.get((old := self._erased.popleft()).topic) == old:
                    for topics in (self._retained, self._changed, self._refused):
                        topics.pop(old.topic, None)

    def refused(self, message: Outgoing, cause: str) -> None:
        with self._lock:
            if not self._refused:
                self._retry_at = time.monotonic() + RETRY_EVERY
            if message.topic in self._retained or message.topic in self._queues:
                self._refused[message.topic] = cause

    def rewind(self) -> None:
        """After a lost connection. Every retained topic goes again, since the broker may have forgotten it.

        What was refused waits for its retry, since it may be what ended the connection.
        """
        with self._lock:
            self._ready = {topic: None for topic in self._queues if topic not in self._refused}
            self._changed = {topic: None for topic in self._retained if topic not in self._refused}

    def _first(self, topic: str) -> Outgoing | None:
        return self._events[self._queues[topic][0]] if topic in self._queues else None

    def _remove_first(self, topic: str) -> Outgoing:
        message = self._events.pop(self._queues[topic].popleft())
        if not self._queues[topic]:
            del self._queues[topic]
            self._ready.pop(topic, None)
            self._refused.pop(topic, None)
        return message
