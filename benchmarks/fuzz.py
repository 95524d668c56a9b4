"""Coverage-guided fuzzing of the decoders and the state files' readers. It needs `pip install atheris`.

python -m benchmarks.fuzz decoders|state [-max_total_time=SECONDS] [libFuzzer's other options]
"""

import logging
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import atheris
import msgspec

with atheris.instrument_imports(include=["streamer.feeds", "streamer.daemon.state"]):
    import streamer.feeds.sparkplug  # noqa: F401
    from streamer.config import Config, DetectorOptions
    from streamer.daemon.core import Core
    from streamer.daemon.entries import Received
    from streamer.daemon.state.folder import Folder
    from streamer.daemon.state.frames import HEADING, framed
    from streamer.daemon.state.saved import Snapshot, encode
    from streamer.errors import UserError
    from streamer.feeds.router import Router
    from streamer.monitor import Monitor
    from streamer.settings import Settings
    from tests.support.payloads import GATEWAYS, gateway
    from tests.support.soak import START, scans

ARRIVAL = START * 10**6
FEEDS = [gateway(kind, "pump", list(scans(0, 3, sensors=2))) for kind in GATEWAYS]
# Each of a feed's first messages stands for a topic, and those before it give it its births and metadata.
CASES = [(Config(assets=(entry,)), sent[: last + 1]) for entry, sent in FEEDS for last in range(min(len(sent), 3))]


def decode(data: bytes) -> None:
    """The first byte chooses the case. Its sound message follows the payload, in case that has left a trap."""
    config, sent = CASES[data[0] % len(CASES)]
    messages = [*sent[:-1], (sent[-1][0], data[1:]), sent[-1]]
    router = Router(config)
    routed = router.route([(topic, payload, ARRIVAL, False) for topic, payload in messages])
    for reason, _, detail in routed.rejections:
        assert reason != "internal" and detail.isprintable(), detail
    Router(config, msgspec.msgpack.decode(encode(router.state)))


def read_state(path: Path, data: bytes) -> None:
    """The first byte chooses the file, and whether the rest is all of it or one record with a good checksum."""
    name, whole = ("snapshot", "journal")[data[0] & 1], data[0] & 2
    (path / name).write_bytes(data[1:] if whole else HEADING + framed(data[1:]))
    with suppress(UserError):
        folder = Folder(path)
        for asset, saved in folder.load().assets.items():
            Monitor(on_error=print).add(asset, Settings(), saved=saved.sections)
        list(folder.replay())
        folder.close()
    (path / name).unlink()


def state_seeds() -> list[bytes]:
    entry, sent = gateway("json", "pump", list(scans(0, 40, sensors=2)))
    received = Received([(topic, payload, ARRIVAL, False) for topic, payload in sent], [0] * len(sent))
    core = Core(Config(detector=DetectorOptions(warmup=20), assets=(entry,)), Snapshot())
    core.apply(received)
    records = [*((0, encode(section)) for section in core.saved()), (1, encode(received))]
    files = [(file | 2, HEADING + 2 * framed(record)) for file, record in records]
    return [bytes([choice]) + data for choice, data in records + files]


def main(target: str, *options: str) -> None:
    logging.disable()
    with TemporaryDirectory() as corpus, TemporaryDirectory() as state:
        if target == "state":
            seeds, attempt = state_seeds(), lambda data: read_state(Path(state), data)
        else:
            seeds, attempt = [bytes([number]) + sent[-1][1] for number, (_, sent) in enumerate(CASES)], decode
        for number, seed in enumerate(seeds):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], *options, corpus], lambda data: attempt(data or b"\0"))
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
