"""The process of an MCP server: it starts governed, and ends when the proxy does."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import BinaryIO

from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.lever import trees
from killgate.lever.secrets import child_environment

_MARK = "KILLGATE_MCP"  # finds the server's descendants, as when `npx` or `uvx` starts it
_TERM_SECONDS = 1.0  # clients allow the proxy about two between SIGTERM and SIGKILL
_PR_SET_PDEATHSIG = 1


class ServerProcess:
    """Starts a server with pipes to its stdin and stdout. Its stderr is the proxy's own.

    It stays in the proxy's process group, so a client that ends the group ends the server too.
    Create it on the main thread, before any other thread is started.
    """

    def __init__(self, home: Home, scope: str, command: Sequence[str]) -> None:
        self._mark = os.urandom(8).hex()
        its_input, to_server = os.pipe()
        from_server, its_output = os.pipe()
        try:
            self._process = subprocess.Popen(
                command,
                stdin=its_input,
                stdout=its_output,
                env=child_environment(home, scope) | {_MARK: self._mark},
                preexec_fn=_death_with_parent(),
            )
        except OSError as error:
            raise KillgateError(
                f"Cannot start the server {command[0]}: {error.strerror}."
            ) from None
        finally:
            os.close(its_input)
            os.close(its_output)
        # The threads that use these may be stuck in them to the last, so they close with us.
        self.input: BinaryIO = os.fdopen(to_server, "wb")
        self.output: BinaryIO = os.fdopen(from_server, "rb")

    def wait(self) -> int:
        """Wait for it to exit. Returns its exit code, or minus the signal that ended it."""
        return self._process.wait()

    def end(self) -> None:
        """Ask it to end, and then kill what is left of it and of all that it started."""
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_TERM_SECONDS)
        self._process.kill()
        trees.kill_marked(_MARK, self._mark)


def _death_with_parent() -> Callable[[], object] | None:
    """On Linux, have the kernel kill the server if the proxy is killed outright."""
    if sys.platform == "linux":
        with suppress(ImportError):  # Python can be built without ctypes
            import ctypes

            prctl = ctypes.CDLL(None).prctl
            return lambda: prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
    return None
