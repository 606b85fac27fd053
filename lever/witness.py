"""Tell a signal that was sent to the wrapper alone from one that the job has had too.

systemd, pm2 and `kill -- -GROUP` signal every process of a job, and many services take a second
stop signal as an order to quit at once. So the wrapper keeps an idle shell beside the job, which
reports the signals that it gets. One that reached the shell is not passed on.
"""

import os
import select
import signal
import time
from contextlib import suppress

_WATCHED = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)
_WAIT_SECONDS = 0.1  # for a sender that signals the processes one after another
_RECENT_SECONDS = 1.0
_TRAPS = "".join(
    f"trap 'echo {number:d}; woken=1' {number.name.removeprefix('SIG')}; " for number in _WATCHED
)
# `read` returns at a signal, and for good once the wrapper's end of the pipe has closed.
_SCRIPT = _TRAPS + 'while woken=; read line; [ "$woken" ]; do :; done'


class Witness:
    """The idle shell. If it cannot be started or dies, every signal counts as the wrapper's own."""

    def __init__(self) -> None:
        self.pid: int | None = None
        self._seen_at: dict[int, float] = {}
        its_input, self._lifeline = os.pipe()
        self._reports, its_output = os.pipe()
        actions: list[tuple[int, ...]] = [
            (os.POSIX_SPAWN_DUP2, its_input, 0),
            (os.POSIX_SPAWN_DUP2, its_output, 1),
            (os.POSIX_SPAWN_CLOSE, 2),
        ]
        with suppress(OSError):
            self.pid = os.posix_spawn(
                "/bin/sh",
                ["sh", "-c", _SCRIPT, "signal-witness"],
                {},
                file_actions=actions,
                setsigmask=[signal.SIGQUIT, signal.SIGABRT],  # these would make it dump core
            )
        os.close(its_input)
        os.close(its_output)

    def listen(self, seconds: float = 0) -> None:
        """Note when its reports arrive, so that an old one cannot cancel a later signal."""
        if select.select([self._reports], [], [], seconds)[0]:
            for word in os.read(self._reports, 4096).split():
                self._seen_at[int(word)] = time.monotonic()

    def also_got(self, number: int) -> bool:
        """Whether the signal that the wrapper has just received reached the shell as well."""
        if number not in _WATCHED:
            return False
        if self._take(number):
            return True
        self.listen(_WAIT_SECONDS)
        return self._take(number)

    def close(self) -> None:
        """End the shell."""
        os.close(self._lifeline)
        os.close(self._reports)
        with suppress(ChildProcessError):  # it has died, and the wrapper has collected it
            if self.pid and os.waitpid(self.pid, os.WNOHANG)[0] == 0:
                os.kill(self.pid, signal.SIGKILL)
                os.waitpid(self.pid, 0)

    def _take(self, number: int) -> bool:
        seen_at = self._seen_at.pop(number, None)
        return seen_at is not None and time.monotonic() - seen_at < _RECENT_SECONDS
