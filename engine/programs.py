"""Run a configured program to its end, within limits of time and output, leaving nothing behind."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from killgate.engine.reading.limits import MAX_BYTES
from killgate.lever import lineage
from killgate.lever.home import Home
from killgate.lever.text import one_line, span

_CALL = "KILLGATE_CALL"  # marks the program's descendants, even those that leave its session
_GLANCE = 0.1


class Ran(NamedTuple):
    stdout: str = ""
    problem: str = ""  # empty only if it exited 0 in time
    flooded: bool = False


def run(
    home: Home,
    argv: Sequence[str],
    *,
    timeout: float,
    scope: str | None = None,
    stdin: bytes = b"",
    extra_environment: Mapping[str, str] | None = None,
    cancelled: Callable[[], bool] = lambda: False,
) -> Ran:
    """It starts in the home, governed. A child that keeps its output open counts as a hang."""
    call = os.urandom(8).hex()
    environment = {**lineage.child_environment(home.path, scope), **(extra_environment or {})}
    try:
        process = subprocess.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=home.path,
            env=environment | {_CALL: call},
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        return Ran(problem=f"cannot start {argv[0]}: {getattr(error, 'strerror', error)}")
    with process:
        finished = False
        try:
            out, errors, finished = _converse(process, stdin, time.monotonic() + timeout, cancelled)
        finally:
            if not finished:
                _end_all(process, call)
    stdout = out.decode(errors="replace")
    if len(out) > MAX_BYTES:
        return Ran(stdout[:2000], "its output is over the limit of 1 MB", flooded=True)
    if not finished:
        return Ran(stdout, f"no answer within {span(timeout) if timeout >= 1 else 'the timeout'}")
    if code := process.returncode:
        ending = f"exited {code}" if code > 0 else f"was ended by signal {-code}"
        last_words = errors.decode(errors="replace").strip().rpartition("\n")[2]
        return Ran(stdout, f"{ending}: {one_line(last_words, 4096)}" if last_words else ending)
    return Ran(stdout)


def _converse(
    process: "subprocess.Popen[bytes]", stdin: bytes, deadline: float, cancelled: Callable[[], bool]
) -> tuple[bytearray, bytearray, bool]:
    """`communicate` would do, but that it keeps any amount of output."""
    assert process.stdin and process.stdout and process.stderr
    out, errors, unsent = bytearray(), bytearray(), memoryview(stdin)
    os.set_blocking(process.stdin.fileno(), False)
    with selectors.DefaultSelector() as streams:
        streams.register(process.stdin, selectors.EVENT_WRITE)
        streams.register(process.stdout, selectors.EVENT_READ, out)
        streams.register(process.stderr, selectors.EVENT_READ, errors)
        while (left := deadline - time.monotonic()) > 0 and len(out) <= MAX_BYTES:
            if cancelled():
                break
            if not any(stream.data is not None for stream in streams.get_map().values()):
                with suppress(subprocess.TimeoutExpired):
                    process.wait(min(left, _GLANCE))
                    return out, errors, True
                continue
            for stream, _ in streams.select(min(left, _GLANCE)):
                if stream.data is None:
                    unsent = _send(stream.fd, unsent)
                    if not unsent:
                        streams.unregister(process.stdin)
                        process.stdin.close()
                elif chunk := os.read(stream.fd, 1 << 16):
                    stream.data.extend(chunk)
                    del errors[:-4096]
                else:
                    streams.unregister(stream.fileobj)
    return out, errors, False


def _send(descriptor: int, unsent: memoryview) -> memoryview:
    try:
        return unsent[os.write(descriptor, unsent) :]
    except BrokenPipeError:  # it need not read what it is sent
        return unsent[:0]


def _end_all(process: "subprocess.Popen[bytes]", call: str) -> None:
    import psutil

    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    for other in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if other.environ().get(_CALL) == call:
                other.kill()
