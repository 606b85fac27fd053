"""Queue the signals that reach a job's wrapper, so that its loop handles them one at a time."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import NamedTuple

ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGABRT)
PASSED_ON = (*ENDING, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGWINCH)
_TIMER = signal.SIGALRM
_QUEUED = (*PASSED_ON, signal.SIGCHLD, signal.SIGCONT)
_TYPED = (signal.SIGINT, signal.SIGQUIT, signal.SIGWINCH)  # a terminal sends these to a whole group
_SI_KERNEL = 0x80  # the `si_code` of a signal that the kernel sent, as it does for a terminal


class Received(NamedTuple):
    """A signal that arrived, and whether a terminal sent it to our whole process group."""

    number: int
    from_terminal: bool


class SignalQueue:
    """While it is entered, signals are blocked, and are collected with `wait`."""

    def __enter__(self) -> "SignalQueue":
        self._from_other_threads: list[int] = []  # a thread that does not block them got these
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, _QUEUED)
        self._handlers = {
            number: signal.signal(number, lambda number, _: self._from_other_threads.append(number))
            for number in _QUEUED
        }
        return self

    def __exit__(self, *_: object) -> None:
        # Unblock first, so that our handlers swallow late signals that were meant for the job.
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)
        for number, handler in self._handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)

    def restore_in_child(self) -> None:
        """In a forked child, leave signals ignored and blocked as they were when we started."""
        for number in _QUEUED:
            signal.signal(number, signal.SIG_IGN if self.was_ignored(number) else signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)

    def was_ignored(self, number: int) -> bool:
        """Whether we were started with this signal ignored, as `nohup` does."""
        return self._handlers[signal.Signals(number)] == signal.SIG_IGN

    def wait(self, seconds: float) -> Received | None:
        """Return the next signal, or None if none arrives within `seconds`."""
        if self._from_other_threads:
            return _guess_source(self._from_other_threads.pop(0))
        if sys.platform == "linux":
            info = signal.sigtimedwait(_QUEUED, seconds)
            # If we were stopped until after the time limit, Python returns a result full of junk.
            if info is None or info.si_signo not in _QUEUED:
                return None
            return Received(info.si_signo, info.si_signo in _TYPED and info.si_code == _SI_KERNEL)
        return wait_with_timer(seconds)


def wait_with_timer(seconds: float) -> Received | None:
    """Wait for a signal on macOS, which has no `sigtimedwait` and cannot say who sent one."""
    signal.setitimer(signal.ITIMER_REAL, seconds)
    number = signal.sigwait(_QUEUED)
    signal.setitimer(signal.ITIMER_REAL, 0)
    return None if number == _TIMER else _guess_source(number)


@contextmanager
def blocked(number: int) -> Iterator[None]:
    """Put off a signal until the block ends."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [number])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def not_suspended() -> AbstractContextManager[None]:
    """Put off Ctrl-Z until the block ends, so that we are not suspended holding a lock."""
    return blocked(signal.SIGTSTP)


def _guess_source(number: int) -> Received:
    """Assume that a terminal sent the signal if it can be typed and we are in the foreground."""
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        in_front = os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
        return Received(number, in_front and number in _TYPED)
    return Received(number, False)
