"""Leave when the terminal goes or a signal asks. Textual would stay."""

import os
import select
import signal
import termios
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_SIGNALS = (signal.SIGHUP, signal.SIGTERM, signal.SIGINT)
_GRACE = 1.0
_LAST_RESORT = 15.0  # longer than any deed waits for a lock


@contextmanager
def leaving_on_hangup(leave: Callable[[], object]) -> Iterator[list[int]]:
    """Yields a list that gets the signal, if one ends the console.

    A thread keeps the watch, because a stalled terminal blocks the event loop.
    """
    cue, ring = os.pipe()
    over, caught = threading.Event(), list[int]()

    def on_signal(number: int, _: object) -> None:
        caught.append(number)
        os.write(ring, b".")

    def watch() -> None:
        waiting = select.poll()
        waiting.register(cue, select.POLLIN)
        waiting.register(0, select.POLLHUP)
        while not over.is_set() and not caught:
            for descriptor, events in waiting.poll():
                if descriptor == 0 and events & select.POLLNVAL:  # macOS cannot poll a terminal
                    waiting.unregister(0)
                elif descriptor == 0:
                    caught.append(signal.SIGHUP)
        if over.is_set():
            return
        leave()
        if signal.SIGHUP in caught or not over.wait(_GRACE):
            _let_go(until=over)
        if not over.is_set():
            os._exit(128 + caught[0])

    before = {number: signal.signal(number, on_signal) for number in _SIGNALS}
    watcher = threading.Thread(target=watch, name="hangup", daemon=True)
    watcher.start()
    try:
        yield caught
    finally:
        over.set()
        for number, handler in before.items():
            signal.signal(number, handler)
        os.write(ring, b".")
        watcher.join()
        os.close(cue)
        os.close(ring)


def _let_go(until: threading.Event) -> None:
    """From now on output goes nowhere, so nothing waits for it or fails on it."""
    terminal, nowhere = os.dup(2), os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    gives_up = time.monotonic() + _LAST_RESORT
    while not until.wait(0.05) and time.monotonic() < gives_up:
        with suppress(termios.error):
            termios.tcflush(terminal, termios.TCOFLUSH)  # frees a write that is under way
    os.close(terminal)
    os.close(nowhere)
