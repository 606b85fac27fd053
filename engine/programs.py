"""Run a configured program within limits of time and output, or start the watch on its own."""

import os
import selectors
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from killgate.audit.quoting import own_command
from killgate.core.home import Home
from killgate.core.text import clipped, one_line, span
from killgate.engine.parsing.limits import MAX_BYTES
from killgate.lever import trees
from killgate.lever.secrets import child_environment, watch_environment

_MARK = "KILLGATE_CALL"  # marks the program's descendants, even those that leave its session
_POLL_SECONDS = 0.1
_FROZEN_SECONDS = 2.0  # a poll that takes this long means that this process was itself frozen
_under_way: dict[str, "subprocess.Popen[bytes]"] = {}  # by the value of its mark


class ProgramResult(NamedTuple):
    """What a program printed, and what went wrong, if anything did."""

    stdout: str = ""
    problem: str = ""  # empty only if it exited 0 in time
    flooded: bool = False  # its output went over the limit
    code: int | None = None
    started: bool = True


def run(
    home: Home,
    argv: Sequence[str],
    *,
    timeout: float,
    scope: str | None = None,
    stdin: bytes = b"",
    extra_environment: Mapping[str, str] | None = None,
    cancelled: Callable[[], bool] = lambda: False,
) -> ProgramResult:
    """Run a program to its end, in the home folder and with no authority of the operator's.

    If it times out, prints too much or is cancelled, it is ended with all its descendants. A child
    that keeps the output open counts as a hang.
    """
    call, pipe = os.urandom(8).hex(), subprocess.PIPE
    environment = {**(extra_environment or {}), _MARK: call}
    try:
        process = _start(home, argv, scope, environment, stdin=pipe, output=pipe)
    except (OSError, ValueError) as error:
        return _unstarted(argv, error)
    with process:
        finished = False
        try:
            _under_way[call] = process
            out, errors, finished = _communicate(process, stdin, timeout, cancelled)
        finally:
            _under_way.pop(call, None)
            if not finished:
                trees.kill_marked(_MARK, call, group=process.pid)
    stdout = out.decode(errors="replace")
    if len(out) > MAX_BYTES:
        return ProgramResult(
            clipped(stdout, 2000), "its output is over the limit of 1 MB", flooded=True
        )
    if not finished:
        allowed = span(timeout) if timeout >= 1 else "the timeout"
        return ProgramResult(stdout, f"no answer within {allowed}")
    return ProgramResult(
        stdout, _failure(process.returncode, bytes(errors)), code=process.returncode
    )


def run_leaving_daemons(
    home: Home, argv: Sequence[str], *, timeout: float, log: Path
) -> ProgramResult:
    """Run a program to its end, and let whatever it starts go on running.

    Output goes to `log`, because a pipe would break when this process exits.
    """
    call = os.urandom(8).hex()
    try:
        log.parent.mkdir(mode=0o700, exist_ok=True)
        open_flags = os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
        output = os.open(log, open_flags, 0o600)
    except OSError as error:
        return ProgramResult(problem=f"cannot write {log}: {error.strerror}", started=False)
    try:
        process = _start(home, argv, None, {_MARK: call}, stdin=subprocess.DEVNULL, output=output)
        code = process.wait(timeout)
        log_tail = os.pread(output, 4096, max(0, os.fstat(output).st_size - 4096))
        return ProgramResult(problem=_failure(code, log_tail), code=code)
    except (OSError, ValueError) as error:
        return _unstarted(argv, error)
    except subprocess.TimeoutExpired:
        trees.kill_marked(_MARK, call, group=process.pid)
        process.wait()
        return ProgramResult(problem=f"it did not exit within {span(timeout)}, and was ended")
    finally:
        os.close(output)


def end_running_programs() -> None:
    """End all programs that threads still wait for in `run`, as this process is to exit."""
    for call, process in list(_under_way.items()):
        trees.kill_marked(_MARK, call, group=process.pid)


def watch_command(home: Home, *options: str) -> list[str]:
    """Return the command line that runs `killgate watch` on a home."""
    return [*own_command(), "watch", "--home", str(home.path), *options]


def start_detached_watch(
    home: Home, *options: str, stdin: int = subprocess.DEVNULL, output: int = subprocess.DEVNULL
) -> "subprocess.Popen[bytes]":
    """Start the watch in a session of its own, without the operator's token."""
    process = subprocess.Popen(
        watch_command(home, *options),
        stdin=stdin,
        stdout=output,
        stderr=output,
        cwd=home.path,
        env=watch_environment(),
        start_new_session=True,
    )
    threading.Thread(target=process.wait, daemon=True).start()  # or it would linger as a zombie
    return process


def _start(
    home: Home,
    argv: Sequence[str],
    scope: str | None,
    environment: Mapping[str, str],
    *,
    stdin: int,
    output: int,
) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        argv,
        stdin=stdin,
        stdout=output,
        stderr=output,
        cwd=home.path,
        env={**child_environment(home, scope), **environment},
        start_new_session=True,
    )


def _unstarted(argv: Sequence[str], error: Exception) -> ProgramResult:
    why = getattr(error, "strerror", error)
    return ProgramResult(problem=f"cannot start {argv[0]}: {why}", started=False)


def _failure(code: int, errors: bytes) -> str:
    if not code:
        return ""
    ending = f"exited {code}" if code > 0 else f"was ended by signal {-code}"
    last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
    return f"{ending}: {one_line(last_line, 4096)}" if last_line else ending


def _communicate(
    process: "subprocess.Popen[bytes]", stdin: bytes, timeout: float, cancelled: Callable[[], bool]
) -> tuple[bytearray, bytearray, bool]:
    """Send input and collect output, like `Popen.communicate` but within the limit of size.

    Returns stdout, the end of stderr, and whether the program finished.
    """
    assert process.stdin and process.stdout and process.stderr
    out, errors, unsent = bytearray(), bytearray(), memoryview(stdin)
    os.set_blocking(process.stdin.fileno(), False)
    with selectors.DefaultSelector() as streams:
        streams.register(process.stdin, selectors.EVENT_WRITE)
        streams.register(process.stdout, selectors.EVENT_READ, out)
        streams.register(process.stderr, selectors.EVENT_READ, errors)
        for left in _countdown(timeout):
            if len(out) > MAX_BYTES or cancelled():
                break
            if not any(stream.data is not None for stream in streams.get_map().values()):
                with suppress(subprocess.TimeoutExpired):
                    process.wait(min(left, _POLL_SECONDS))
                    return out, errors, True
                continue
            for stream, _ in streams.select(min(left, _POLL_SECONDS)):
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


def _countdown(left: float) -> Iterator[float]:
    """Yield the seconds that are left, not counting any for which this process was frozen."""
    while left > 0:
        began = time.monotonic()
        yield left
        took = time.monotonic() - began
        if took < _FROZEN_SECONDS:
            left -= took


def _send(descriptor: int, unsent: memoryview) -> memoryview:
    try:
        return unsent[os.write(descriptor, unsent) :]
    except BrokenPipeError:  # it need not read what it is sent
        return unsent[:0]
