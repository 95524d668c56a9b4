"""A daemon on a thread of this process, started again and again. A copy of its state is what a kill would leave."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import msgspec

from streamer.config import load
from streamer.daemon import Daemon
from tests.support import PATIENCE, eventually
from tests.support.plant import pump_rows

ROWS = pump_rows(700, fault=range(300, 500))


class Plant:
    def __init__(self, folder, broker, peer):
        self.folder, self.state, self.broker, self.peer = folder, folder / "state", broker, peer
        folder.mkdir(exist_ok=True)

    def config(self, extra="", topic="plant/{asset}", name="{asset}"):
        (self.folder / "config.toml").write_text(
            f'[mqtt]\nurl = "{self.broker.url}"\n[metrics]\nlisten = "127.0.0.1:0"\n[detector]\nwarmup = 200\n'
            f'[[assets]]\nname = "{name}"\ntopic = "{topic}"\n{extra}'
        )
        return load(self.folder / "config.toml")

    @contextmanager
    def running(self, *, killed=False, **options):
        self.daemon = Daemon(self.config(**options))
        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(self.daemon.run)
            try:
                eventually(lambda: running.done() or self.daemon.problem() is None)
                yield self.daemon.store.assets
                if killed:
                    shutil.copytree(self.state, self.folder / "left")
            finally:
                self.daemon.stop()
                running.result(PATIENCE)
        if killed:
            shutil.rmtree(self.state)
            (self.folder / "left").rename(self.state)

    def send(self, start, end, assets=("pump7",), topic="plant/"):
        store = self.daemon.store
        for asset in assets:
            before = store.messages
            self.peer.publish(topic + asset, *ROWS[start:end])
            eventually(lambda: store.messages >= before + end - start and store.assets[asset].rows >= end)  # noqa: B023

    def story(self, count, asset="pump7"):
        def events():
            return list(dict.fromkeys(self.peer.payloads(f"streamer/alerts/{asset}")))

        eventually(lambda: len(events()) >= count)
        return [(each["event"], each["seq"]) for each in map(msgspec.json.decode, events())]
