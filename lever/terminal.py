"""Tell the person at a frozen job's terminal what has happened, and let Ctrl-C end the job.

A full-screen program reads Ctrl-C as a key, which it cannot do while it is frozen. So for that
time the terminal is set to send a signal for it again.
"""

import os
import signal
import termios
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from killgate.lever import processes, signals
from killgate.lever.processes import Process

_LOCAL_MODES, _CONTROL_KEYS = 3, 6  # places in the list that `tcgetattr` returns
# Coding agents ask modern terminals to send Ctrl-C as an escape sequence. These suspend that.
_PLAIN_KEYS, _KEYS_AS_BEFORE = "\x1b[>0u", "\x1b[<u"
_SHOW_CURSOR = "\x1b[?25h"


class JobTerminal:
    """The terminal on the wrapper's standard input. Make it before the job starts."""

    def __init__(self) -> None:
        self._at_start = _settings()
        self._jobs_own: list[Any] | None = None  # while they are replaced
        self._is_showing = False

    def frozen(self, notice: str, members: Collection[Process]) -> None:
        """Show the notice, once for each freeze."""
        if self._is_showing:
            return
        self._is_showing = True
        with _from_any_group():
            settings = _settings()
            if not _is_in_front(members):
                _write(f"\r\n{notice}\r\n")
                return
            if settings and not _sends_signals(settings):
                self._jobs_own = settings
                termios.tcsetattr(0, termios.TCSANOW, _with_ctrl_c(settings))
                _write(_PLAIN_KEYS)
            _write(f"\r\n{notice} Ctrl-C ends it.\r\n")

    def thawed(self, members: Collection[Process]) -> None:
        """Give the terminal back as the job had it, and have the job draw its screen again."""
        if not self._is_showing:
            return
        self._is_showing = False
        with _from_any_group():
            _write("killgate: resumed.\r\n")
            jobs_own, self._jobs_own = self._jobs_own, None
            if jobs_own is None:
                return
            _write(_KEYS_AS_BEFORE)
            if _settings() == _with_ctrl_c(jobs_own):  # else the job has set it again by now
                termios.tcsetattr(0, termios.TCSANOW, jobs_own)
            for process in members:
                process.send(signal.SIGWINCH)

    def was_interrupted(self, members: Collection[Process]) -> bool:
        """Whether Ctrl-C went to a process group of the frozen job's own, and not to ours."""
        return any(processes.has_pending(process.pid, signal.SIGINT) for process in members)

    def ended(self) -> None:
        """Tidy up after a job that was ended while frozen, and so could not do that itself."""
        if self._jobs_own and self._at_start:
            with _from_any_group():
                _write(_KEYS_AS_BEFORE + _SHOW_CURSOR)
                termios.tcsetattr(0, termios.TCSAFLUSH, self._at_start)


def _settings() -> list[Any] | None:
    try:
        return termios.tcgetattr(0)
    except termios.error:
        return None


def _sends_signals(settings: list[Any]) -> bool:
    return bool(settings[_LOCAL_MODES] & termios.ISIG)


def _with_ctrl_c(settings: list[Any]) -> list[Any]:
    changed, keys = list(settings), list(settings[_CONTROL_KEYS])
    keys[termios.VINTR] = b"\x03"
    changed[_CONTROL_KEYS] = keys
    changed[_LOCAL_MODES] |= termios.ISIG
    return changed


def _is_in_front(members: Collection[Process]) -> bool:
    """Whether the keyboard is the job's. If it was started with `&`, it is the shell's."""
    groups = {info.group for process in members if (info := processes.inspect(process.pid))}
    return os.tcgetpgrp(0) in {os.getpgrp(), *groups}


def _write(text: str) -> None:
    """Write to the terminal itself, and never wait: its output may be stopped with Ctrl-S."""
    terminal = os.open(os.ttyname(0), os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK)
    try:
        os.write(terminal, text.encode(errors="replace"))
    finally:
        os.close(terminal)


@contextmanager
def _from_any_group() -> Iterator[None]:
    """Use the terminal without being stopped for it. One that has hung up is no error."""
    with signals.blocked(signal.SIGTTOU), suppress(OSError, termios.error):
        yield
