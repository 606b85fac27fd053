"""Slow work goes on threads of its own, so that it never holds up the watch."""

import threading
import time
from collections.abc import Callable, Iterable
from typing import TypeVar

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
    """The results in order. The threads are daemons, so an interrupt need not wait for them."""
    results: dict[int, R] = {}
    errors: list[Exception] = []

    def one(place: int, item: T) -> None:
        try:
            results[place] = work(item)
        except Exception as error:
            errors.append(error)

    threads = [threading.Thread(target=one, args=pair, daemon=True) for pair in enumerate(items)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]
    return [results[place] for place in sorted(results)]
