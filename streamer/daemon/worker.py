"""The child process that runs wide fits. It reads pickled jobs from its parent, and ends when its parent does."""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import IO, Any

from threadpoolctl import threadpool_limits


def send(value: object, pipe: IO[bytes]) -> None:
    pickle.dump(value, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _listen(jobs: SimpleQueue[Callable[[], Any]]) -> None:
    try:
        while True:
            jobs.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)  # also halfway through a fit, since nobody waits for it


def _outcome(fit: Callable[[], Any]) -> tuple[Any, Exception | None]:
    try:
        with threadpool_limits(1):  # as in the daemon, so that a replay gives the same numbers
            return fit(), None
    except Exception as error:
        return None, error


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGINT):  # the daemon gets them too, and must not see its fit fail
        signal.signal(number, signal.SIG_IGN)
    if sys.platform != "win32":
        os.nice(10)  # scoring comes first
    results, sys.stdout = sys.stdout.buffer, sys.stderr
    jobs: SimpleQueue[Callable[[], Any]] = SimpleQueue()
    threading.Thread(target=_listen, args=[jobs], daemon=True).start()
    while True:
        send(_outcome(jobs.get()), results)


if __name__ == "__main__":
    main()
