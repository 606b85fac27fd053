"""Start a job's process as its scheduler would have, but held at a gate until it is let through."""

import errno
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

from killgate.lever import processes

_COERCED_LOCALES = ("C.UTF-8", "C.utf8", "UTF-8")
_PR_SET_CHILD_SUBREAPER = 36


class Child:
    def __init__(
        self, argv: Sequence[str], environment: Mapping[str, str], prepare: Callable[[], None]
    ) -> None:
        self._program = argv[0]
        environment = _with_own_locale(environment)
        gate, self._opener = os.pipe()
        self._complaints, complain = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.close(self._opener)
                if os.read(gate, 1):
                    prepare()
                    _become(argv, environment)
            except (OSError, ValueError) as error:
                os.write(complain, b"%d" % (getattr(error, "errno", None) or errno.ENOENT))
            finally:
                os._exit(127)
        os.close(gate)
        os.close(complain)

    def let_through(self) -> None:
        with suppress(BrokenPipeError):  # it was ended at the gate
            os.write(self._opener, b"!")

    def turn_back(self) -> None:
        os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)

    def close(self) -> None:
        """Once it has exited. Raises OSError if it never became the job."""
        os.close(self._opener)
        with open(self._complaints, "rb", buffering=0) as complaints:
            os.set_blocking(self._complaints, False)
            if number := complaints.read(16):
                raise OSError(int(number), os.strerror(int(number)), self._program)


def adopt_orphans(adopt: bool) -> None:
    """On Linux, a descendant whose parent exits becomes our child, so it can still be found."""
    if processes.HAS_PROC:
        with suppress(ImportError):  # Python can be built without ctypes
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (adopt, 0, 0, 0)))


def _become(argv: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these for itself
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(argv[0], list(argv), environment)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
    # A shell runs a script that has no #! line, so cron jobs get away with that.
    os.execve("/bin/sh", ["sh", "-c", '"$@"', "sh", *argv], environment)


def _with_own_locale(environment: Mapping[str, str]) -> Mapping[str, str]:
    """Started in the C locale, as under cron, Python sets LC_CTYPE for itself and its children."""
    if environment.get("LC_CTYPE") not in _COERCED_LOCALES:
        return environment
    given = processes.variable_at_start("LC_CTYPE")
    rest = {name: value for name, value in environment.items() if name != "LC_CTYPE"}
    return rest if given is None else rest | {"LC_CTYPE": given}
