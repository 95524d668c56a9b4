"""Fits that wait their turn, so that a replay can look at each model before the next takes its place."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

from streamer.monitor import Monitor
from streamer.records import Result


class HeldFits:
    """Give `submit` to a monitor. It then stops at each fit that is due, as it does in the daemon."""

    def __init__(self) -> None:
        self.released = False

    def submit(self, job: Callable[[], Any], sensors: int) -> Future[Any]:
        return _HeldFit(job, self)

    def catch_up(self, monitor: Monitor, asset: str) -> Iterator[list[Result]]:
        """The results of the rows that wait, one model at a time."""
        while monitor.backlog(asset):
            self.released = True
            yield monitor.resume()


class _HeldFit(Future[Any]):
    def __init__(self, job: Callable[[], Any], holder: HeldFits) -> None:
        super().__init__()
        self._job, self._holder = job, holder

    def done(self) -> bool:
        return self._holder.released

    def result(self, timeout: float | None = None) -> Any:
        self._holder.released = False
        return self._job()
