"""When an asset's new readings arrive, by the daemon's clock."""

from dataclasses import dataclass

from streamer.align.record import ArrivalsRecord
from streamer.align.rows import FAR, LEAP
from streamer.records import DAY, SECOND

_MEMORY = 7 * DAY
_SKEW_AFTER = 30 * SECOND
_OLDEST_BACKFILL = 30 * DAY  # a feed that starts further back is a recording, or has a wrong clock


@dataclass(slots=True)
class ArrivalStats:
    heard: int = 0  # the arrival of the newest reading; always 0 in a file
    counted_from: int = 0  # as `heard`, but time spent disconnected is no silence
    longest: float = 0.0  # of the recent gaps between messages
    resting: bool = False  # the present gap says nothing about the feed, as the machine is stopped
    skew: int = 0  # how far the feed's clock is behind ours
    anchor: tuple[int, int] = (0, 0)  # an earlier arrival, and the lag then

    def hear(self, arrival: int, time: int) -> None:
        if not self.heard and arrival - time > _OLDEST_BACKFILL:
            self.skew = arrival - time
        gap = arrival - self.counted_from if self.heard and not self.resting else 0
        if gap > FAR * self.longest > 0 and gap > LEAP:
            self.longest = max(2 * self.longest, LEAP / FAR)  # an outage, unless it keeps happening
        elif gap > 0:
            self.longest = max(gap, self.longest * (1 - gap / _MEMORY))
        self.heard = self.counted_from = arrival
        self.resting = False
        if abs(arrival - self.anchor[0]) > _SKEW_AFTER + FAR * self.longest:
            # Only a feed that keeps pace with the clock shows its skew. Backfill goes faster.
            if abs(arrival - time - self.anchor[1]) < (arrival - self.anchor[0]) / 4 and self.anchor[0]:
                self.skew = arrival - time
            self.anchor = arrival, arrival - time

    def tick(self, now: int) -> None:
        """Quiet is counted from the first tick, and anew if our clock has stepped back."""
        if not 0 < self.counted_from <= now:
            self.counted_from = now

    def excuse(self, now: int) -> None:
        """The quiet until now is no silence, and the gap says nothing about the feed."""
        self.counted_from, self.resting = now, True

    def late_before(self) -> float:
        """Rows older than this were made from backfill."""
        return self.heard - self.skew - LEAP - 3 * self.longest if self.heard else float("-inf")

    def save(self) -> ArrivalsRecord:
        return ArrivalsRecord(
            heard=self.heard,
            counted_from=self.counted_from,
            longest=self.longest,
            resting=self.resting,
            skew=self.skew,
            anchor=self.anchor,
        )

    @classmethod
    def restore(cls, record: ArrivalsRecord) -> "ArrivalStats":
        return cls(record.heard, record.counted_from, record.longest, record.resting, record.skew, record.anchor)
