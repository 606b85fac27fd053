"""What a console that stays open for days over SSH needs of its terminal, and Textual lacks."""

import codecs
import os
import select
import signal
import termios
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from textual import events
from textual.drivers import linux_driver

_SIGNALS = (signal.SIGHUP, signal.SIGTERM, signal.SIGINT)
_GRACE = 1.0  # seconds for the app to end by itself
_LAST_RESORT = 15.0  # longer than any action waits for a lock


def tolerate_bad_bytes() -> None:
    """Read a byte that is not UTF-8 as U+FFFD. Textual's input thread would die of it."""
    lenient = partial(codecs.getincrementaldecoder("utf-8"), errors="replace")
    linux_driver.getincrementaldecoder = lambda _: lenient  # type: ignore[attr-defined]


def ignore_job_control() -> None:
    """On SIGCONT, which every hang-up brings, Textual would start threads that outlive the app."""
    for number in (signal.SIGCONT, signal.SIGTSTP):
        signal.signal(number, lambda *_: None)


def split_alt(event: events.Key | events.Paste) -> list[events.Key | events.Paste]:
    """Over a slow link, Esc and the next letter arrive together and read as Alt. Part them."""
    if not (isinstance(event, events.Key) and event.key.startswith("alt+") and event.is_printable):
        return [event]
    escape = events.Key("escape", None)
    letter = events.Key(event.key.removeprefix("alt+"), event.character)
    escape.time = letter.time = event.time
    return [escape, letter]


@contextmanager
def leaving_on_hangup(leave: Callable[[], object]) -> Iterator[list[int]]:
    """Call `leave` when the terminal goes or a signal asks. Yields a list that gets the signal.

    A thread watches for that, because a stalled terminal blocks the event loop.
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
            for descriptor, happened in waiting.poll():
                if descriptor == 0 and happened & select.POLLNVAL:  # macOS cannot poll a terminal
                    waiting.unregister(0)
                elif descriptor == 0:
                    caught.append(signal.SIGHUP)
        if over.is_set():
            return
        leave()
        if signal.SIGHUP in caught or not over.wait(_GRACE):
            _discard_output(until=over)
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


def _discard_output(until: threading.Event) -> None:
    """Send output nowhere from now on, so nothing waits for it or fails on it."""
    terminal, nowhere = os.dup(2), os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    gives_up = time.monotonic() + _LAST_RESORT
    while not until.wait(0.05) and time.monotonic() < gives_up:
        with suppress(termios.error):
            termios.tcflush(terminal, termios.TCOFLUSH)  # frees a write that is under way
    os.close(terminal)
    os.close(nowhere)
