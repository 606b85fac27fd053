"""The signals that reach a wrapper, taken one at a time instead of acted on."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGABRT)
PASSED_ON = (*ENDING, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGWINCH)
_TICK = signal.SIGALRM
_TAKEN = (*PASSED_ON, signal.SIGCHLD, signal.SIGCONT)
_TYPED = (signal.SIGINT, signal.SIGQUIT, signal.SIGWINCH)  # a terminal sends these to a whole group
_SI_KERNEL = 0x80


class Received(NamedTuple):
    number: int
    from_terminal: bool


class Mailbox:
    def __enter__(self) -> "Mailbox":
        self._strays: list[int] = []  # those that another thread took
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, _TAKEN)
        self._handlers = {
            number: signal.signal(number, lambda number, _: self._strays.append(number))
            for number in _TAKEN
        }
        return self

    def __exit__(self, *_: object) -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)  # late ones were for the job
        for number, handler in self._handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)

    def hand_over(self) -> None:
        """In the child: leave signals ignored and blocked as they were when we were started."""
        for number in _TAKEN:
            signal.signal(number, signal.SIG_IGN if self.was_ignored(number) else signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)

    def was_ignored(self, number: int) -> bool:
        return self._handlers[signal.Signals(number)] == signal.SIG_IGN

    def wait(self, seconds: float) -> Received | None:
        if self._strays:
            return _guessed(self._strays.pop(0))
        if sys.platform == "linux":
            info = signal.sigtimedwait(_TAKEN, seconds)
            # Stopped and continued past its time limit, Python returns an unfilled answer.
            if info is None or info.si_signo not in _TAKEN:
                return None
            return Received(info.si_signo, info.si_signo in _TYPED and info.si_code == _SI_KERNEL)
        return wait_with_timer(seconds)


def wait_with_timer(seconds: float) -> Received | None:
    """macOS can neither wait for a signal with a limit, nor say who sent it."""
    signal.setitimer(signal.ITIMER_REAL, seconds)
    number = signal.sigwait(_TAKEN)
    signal.setitimer(signal.ITIMER_REAL, 0)
    return None if number == _TICK else _guessed(number)


@contextmanager
def not_suspended() -> Iterator[None]:
    """Ctrl-Z waits until the locks taken in the block are released."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _guessed(number: int) -> Received:
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        in_front = os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
        return Received(number, in_front and number in _TYPED)
    return Received(number, False)
