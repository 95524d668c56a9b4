"""Every asset behind one ordered input."""

import sys
from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np

from streamer.align import Aligner, Rows
from streamer.detect.windows import widen
from streamer.errors import UserError
from streamer.monitor import silence
from streamer.monitor.alerts import Alerts
from streamer.monitor.asset import Asset
from streamer.monitor.history import train
from streamer.monitor.lane import Lane, Runner, Submit
from streamer.monitor.orders import obey
from streamer.monitor.reconfigure import reconfigure
from streamer.monitor.reporter import Reporter
from streamer.monitor.status import status
from streamer.records import Command, Dropped, Floats, Input, Notice, Outage, Result, Scores, Status
from streamer.settings import Settings

_MOST_HELD = 1 << 22  # values that wait for fits, past which the caller waits too


class Monitor:
    """Not thread-safe: one thread calls it. Results do not depend on how the readings are cut into blocks."""

    def __init__(
        self,
        submit: Submit | None = None,
        on_error: Callable[[str], None] | None = None,
        *,
        glance: bool = True,
    ) -> None:
        """`submit` runs fits elsewhere, like `Executor.submit`. Without it they run inline.

        With `on_error`, an unexpected exception costs one asset its rows at hand, and nothing more. Without `glance`,
        every row goes through the detector as it comes.
        """
        self._submit, self._on_error, self._glance = submit, on_error, glance
        self.lanes: dict[str, Lane] = {}
        self._assets: list[Asset] = []
        self._runners: dict[str, Runner] = {}
        self._waiting: dict[str, Runner] = {}  # for a fit
        self._held = 0

    def __contains__(self, asset: str) -> bool:
        return asset in self.lanes

    def add(
        self, asset: str, settings: Settings, history: Iterable[Input] | None = None, saved: Lane | None = None
    ) -> list[Result]:
        """Start watching an asset, or take it up again. With a history it learns from that and scores at once.

        Raises UserError where the history is unfit to learn from.
        """
        lane = Lane(Asset(asset, settings, Reporter(Alerts(asset)), Aligner(settings)))
        results: list[Result] = []
        if history is not None:
            train(lane.asset, history)
            if saved:
                lane.asset.reporter, lane.asset.silence = saved.asset.reporter, saved.asset.silence
        elif saved:
            lane = saved
            Runner(lane, None).catch_up(results)
            results += reconfigure(lane.asset, lane.backlog, settings)
        self.lanes[asset], self._runners[asset] = lane, Runner(lane, self._submit, glance=self._glance)
        self._assets.append(lane.asset)
        return results + self._advance(lane)

    def remove(self, asset: str) -> Lane:
        self._held -= self._runners.pop(asset).held
        self._waiting.pop(asset, None)
        self._assets = [each for each in self._assets if each.name != asset]
        return self.lanes.pop(asset)

    def feed(self, block: Input) -> list[Result]:
        """Take the next block for an asset. Rows that are due a fit which has not finished wait for `resume`."""
        lane = self.lanes[block.asset]
        asset, heard = lane.asset, lane.asset.aligner.heard
        try:
            runs = asset.admit(block) if len(block.times) else []
        except Exception:
            return [self._fail(asset, len(block.times))]
        if asset.silence and asset.aligner.heard != heard:
            return [*silence.revive(asset, self._assets, asset.aligner.heard), *self._advance(lane, runs)]
        return self._advance(lane, runs)

    def outage(self, outage: Outage) -> list[Result]:
        lanes = [self.lanes[asset] for asset in outage.assets]
        for lane in lanes:
            lane.asset.withdrawn = not outage.message
        if not outage.message:
            silent = [lane.asset for lane in lanes if lane.asset.silence]
            return [event for asset in silent for event in silence.revive(asset, self._assets, outage.arrival)]
        results = [result for lane in lanes for result in self._flush(lane)]
        if assets := [lane.asset for lane in lanes if not lane.asset.shelved]:
            results += silence.announce(assets, outage.message, outage.arrival)
        return results

    def connected(self, now: int) -> None:
        """Time until now is no asset's silence. While disconnected, do not `tick`."""
        for asset in self._assets:
            asset.aligner.excuse(now)

    def tick(self, now: int) -> list[Result]:
        """Time has passed. Each asset that changed has at least one result, if only an empty `Scores`."""
        results: list[Result] = []
        due = []
        for lane in self.lanes.values():
            asset, aligner = lane.asset, lane.asset.aligner
            if asset.shelved and asset.shelf and now >= asset.shelf.until:
                asset.shelved = False
                aligner.excuse(now)
                results.append(Notice(asset.name, "its shelf has expired"))
            try:
                runs = asset.advance(now)
            except Exception:
                results.append(self._fail(asset, 0))
                continue
            if not (runs or aligner.idle(now)):
                continue
            overdue = silence.overdue(asset, now)
            results += self._advance(lane, runs) if runs else self._dropped(asset)
            while not lane.backlog and (runs := asset.hold(now)):
                results += self._advance(lane, runs)
            if not asset.silence and asset.stopped:
                aligner.excuse(now)
                if not asset.paused:
                    asset.paused = True
                    results.append(_nothing(asset.name))
            elif overdue:
                due.append(asset)
        if due:
            results += [*silence.fall_silent(due, self._assets, now), *(_nothing(asset.name) for asset in due)]
        return results

    def command(self, command: Command) -> list[Result]:
        """Obey an operator, once the asset is settled. Raises UserError where the command cannot apply."""
        lane = self.lanes[command.asset]
        return [*obey(lane.asset, self._assets, command), *self._advance(lane)]

    def settle(self, asset: str) -> list[Result]:
        """Wait for the asset's fit, if rows do."""
        return self._advance(self.lanes[asset], wait=True)

    def resume(self) -> list[Result]:
        """Go on with rows that waited for a fit. Call it whenever a submitted future has finished.

        Each asset that moved on has at least one result, if only an empty `Scores`.
        """
        ready = [name for name, runner in self._waiting.items() if runner.late and runner.late.done()]
        return [result for name in ready for result in self._advance(self.lanes[name]) or [_nothing(name)]]

    def finish(self) -> list[Result]:
        """The input has ended: see every row through."""
        return [result for lane in self.lanes.values() for result in self._flush(lane, final=True)]

    def status(self, asset: str) -> Status:
        return status(self.lanes[asset].asset)

    def sensors(self, asset: str) -> tuple[str, ...]:
        """The columns of its rows."""
        return self.lanes[asset].asset.aligner.sensors

    def expected(self, asset: str, rows: Floats, sensors: Collection[str]) -> Floats:
        """Rows with these sensors as the others imply them, by the model that scored the asset's newest row."""
        detector = self.lanes[asset].asset.detector
        assert detector is not None
        width = detector.learner.width
        named = np.isin(self.sensors(asset)[:width], list(sensors))
        return detector.learner.modes[detector.nearest].current.expected(widen(rows[:, :width], width), named)

    def _flush(self, lane: Lane, *, final: bool = False) -> list[Result]:
        try:
            runs = lane.asset.flush(final=final)
        except Exception:
            return [self._fail(lane.asset, 0)]
        return self._advance(lane, runs, wait=final)

    def _fail(self, asset: Asset, lost: int) -> Dropped:
        if self._on_error is None or isinstance(sys.exception(), UserError):
            raise
        self._on_error(asset.name)
        asset.failed = True
        return Dropped(asset.name, "internal", lost)

    def _dropped(self, asset: Asset) -> list[Result]:
        dropped, notices = asset.aligner.take_dropped()
        if not (dropped or notices):
            return []
        counts = [Dropped(asset.name, reason, count) for reason, count in dropped.items()]
        return [*counts, *(Notice(asset.name, text) for text in notices)]

    def _advance(self, lane: Lane, runs: Sequence[Rows] = (), *, wait: bool = False) -> list[Result]:
        asset, runner = lane.asset, self._runners[lane.asset.name]
        results = self._dropped(asset)
        held = runner.held
        try:
            runner.advance(runs, results, wait=wait or (runner.late is not None and self._held > _MOST_HELD))
        except Exception:
            lost, lane.backlog = lane.backlog, []
            results.append(self._fail(asset, sum(rows.values.size for rows in lost)))
        self._held += runner.held - held
        if runner.late:
            self._waiting[asset.name] = runner
        else:
            self._waiting.pop(asset.name, None)
        return results


def _nothing(asset: str) -> Scores:
    return Scores(asset, np.zeros(0, dtype=np.int64), np.zeros(0), np.zeros(0, dtype=bool))
