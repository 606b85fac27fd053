"""Slow work goes on threads of its own, so that it never holds up the watch."""

import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import wait
from functools import partial
from typing import TypeVar

from killgate.core.threads import run_in_thread

T = TypeVar("T")
R = TypeVar("R")


class Crew:
    """Runs at most one job of each name."""

    def __init__(self) -> None:
        self._threads: dict[str, threading.Thread] = {}

    def is_busy(self, name: str) -> bool:
        return name in self._threads

    def start(self, name: str, job: Callable[[], None]) -> None:
        def work() -> None:
            try:
                job()
            finally:
                del self._threads[name]

        if name not in self._threads:
            self._threads[name] = thread = threading.Thread(target=work, name=name, daemon=True)
            thread.start()

    def finish(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for thread in list(self._threads.values()):
            thread.join(max(0.0, deadline - time.monotonic()))


class Inline(Crew):
    """Does each job on the spot, for passes that are driven by an injected clock."""

    def start(self, name: str, job: Callable[[], None]) -> None:
        job()


def side_by_side(items: Iterable[T], work: Callable[[T], R]) -> list[R]:
    """Work on all the items at once, and return the results in order when all have ended."""
    futures = [run_in_thread(partial(work, item)) for item in items]
    wait(futures)
    return [future.result() for future in futures]
