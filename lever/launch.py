"""Start a job's process as its scheduler would have, but hold it until the flags are checked."""

import errno
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

from killgate.lever import processes

_COERCED_LOCALES = ("C.UTF-8", "C.utf8", "UTF-8")
_PR_SET_CHILD_SUBREAPER = 36


class HeldProcess:
    """A forked process that waits for `release` before it runs the job's program.

    That gives the wrapper a process id to register before any of the job's code runs. `prepare` is
    called in the child, just before the program starts.
    """

    def __init__(
        self, argv: Sequence[str], environment: Mapping[str, str], prepare: Callable[[], None]
    ) -> None:
        self._program = argv[0]
        environment = _with_own_locale(environment)
        release_reader, self._release_writer = os.pipe()
        self._error_reader, error_writer = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.close(self._release_writer)
                if os.read(release_reader, 1):
                    prepare()
                    _exec(argv, environment)
            except (OSError, ValueError) as error:
                os.write(error_writer, b"%d" % (getattr(error, "errno", None) or errno.ENOENT))
            finally:
                os._exit(127)
        os.close(release_reader)
        os.close(error_writer)

    def release(self) -> None:
        """Let the process run the program."""
        with suppress(BrokenPipeError):  # it was killed while it waited
            os.write(self._release_writer, b"!")

    def cancel(self) -> None:
        """End the process without running the program."""
        os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)

    def close(self) -> None:
        """Clean up after the process has exited. Raises OSError if the program could not start."""
        os.close(self._release_writer)
        with open(self._error_reader, "rb", buffering=0) as errors:
            os.set_blocking(self._error_reader, False)
            if number := errors.read(16):
                raise OSError(int(number), os.strerror(int(number)), self._program)


def adopt_orphans(*, enabled: bool) -> None:
    """On Linux, become the parent of any descendant whose parent exits, so it is still found."""
    if processes.HAS_PROC:
        with suppress(ImportError):  # Python can be built without ctypes
            import ctypes

            arguments = map(ctypes.c_ulong, (enabled, 0, 0, 0))
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *arguments)


def _exec(argv: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these for itself
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(argv[0], list(argv), environment)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
    # The script has no #! line. Cron's shell would run it all the same, so we do too.
    os.execve("/bin/sh", ["sh", "-c", '"$@"', "sh", *argv], environment)


def _with_own_locale(environment: Mapping[str, str]) -> Mapping[str, str]:
    """Undo the LC_CTYPE that Python sets when it starts in the C locale, as it does under cron."""
    if environment.get("LC_CTYPE") not in _COERCED_LOCALES:
        return environment
    given = processes.variable_at_start("LC_CTYPE")
    rest = {name: value for name, value in environment.items() if name != "LC_CTYPE"}
    return rest if given is None else rest | {"LC_CTYPE": given}
