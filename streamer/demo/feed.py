"""Simulated pumps in real time, until stopped: `python -m streamer.demo.feed mqtt://localhost:1883`."""

import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import get_args

import click

from streamer.config import Mqtt
from streamer.daemon.broker import BrokerError
from streamer.demo.sender import sending
from streamer.demo.simulator import PumpSkid, SimulatedFault
from streamer.errors import UserError
from streamer.records import SECOND

_TOPICS = tuple(f"simulated/pump{number}/telemetry" for number in (1, 2, 3))
_FAULTS: tuple[SimulatedFault, ...] = get_args(SimulatedFault)
_TURN_SECONDS = 600
_FAULT_SECONDS = range(60, 300)  # within each turn


def plant() -> Iterator[dict[str, dict[str, float]]]:
    """Each second's rows, by topic. The pumps take turns to have a fault, each of its own kind."""
    skids = [PumpSkid(seed) for seed in range(10, 10 + len(_TOPICS))]  # not the sample recordings' seeds
    for second in count():
        turn, within = divmod(second, _TURN_SECONDS)
        faulty = _TOPICS[turn % len(_TOPICS)] if within in _FAULT_SECONDS else None
        pumps = zip(_TOPICS, skids, _FAULTS, strict=True)
        yield {topic: skid.step(fault if topic == faulty else None) for topic, skid, fault in pumps}


@click.command()
@click.argument("url")
def feed(url: str) -> None:
    """Publish three simulated pumps to the broker at URL, with a fault every ten minutes."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a container's first process would ignore it
    try:
        with suppress(KeyboardInterrupt), sending(Mqtt(url=url)) as sender:
            for rows in plant():
                time.sleep(1 - time.time() % 1)
                now = round(time.time()) * SECOND
                for topic, row in rows.items():
                    sender.send(topic, now, row)
    except (BrokerError, UserError) as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    feed()
