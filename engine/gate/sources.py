"""What a command draws on besides its words: scripts, variables and standard input.

They go into the action, so that they are judged with it and an approval covers them.
"""

import os
import re
import select
import signal
import stat
import threading
import time
from contextlib import suppress
from hashlib import sha256

from msgspec.structs import replace

from killgate.core import masking, secret_values
from killgate.engine.gate.request import Input, Request
from killgate.engine.parsing.limits import MAX_BYTES
from killgate.engine.records.actions import as_text, digest_of

_SCRIPT_BYTES_SHOWN = 64_000
_SILENCE = 1.0  # seconds with no byte, after which a pipe is taken to be a stream
_LONGEST_READ = 10.0  # a stream that trickles is never silent
_CHUNK = 1 << 16

# As in $NAME, ${NAME}, os.environ["NAME"] and process.env.NAME.
_VARIABLE = re.compile(r"""(?:\$\{?|env\.|["'])([A-Za-z_]\w*)""")
_SET_ANEW_FOR_EACH_COMMAND = re.compile(r"_|SHLVL|OLDPWD|KILLGATE_\w+")


def with_sources(request: Request) -> Request:
    """The request, with its scripts, the variables that they or it mention, and its input."""
    action = request.action
    command = request.shell_line or action.command
    if not command:
        return request
    from killgate.core.shell import mentions  # large, and often not needed

    scripts = mentions.script_files(command, action.folder, os.environ)
    data = mentions.substituted_files(command, action.folder, os.environ)
    words = [command] if isinstance(command, str) else command
    found = {path: read for path in scripts + data if (read := _read_script(action.folder, path))}
    # A file that is no script is covered and not shown, since `$(cat token)` is how keys are kept.
    texts = {
        path: _shown_script(content) if path in scripts else f"({content.size:,} bytes, not shown)"
        for path, (content, _) in found.items()
    }
    variables = _mentioned(*words, *texts.values())
    stdin = request.read_input() or Input()
    if not (found or variables or stdin.size or stdin.is_open):
        return request
    exact_variables = sorted((name, os.fsencode(value)) for name, value in variables.items())
    action = replace(
        action,
        # Like a payload, other input makes it another action, with its own count of attempts.
        case=digest_of(action.case, stdin.digest)[:24] if stdin.size else action.case,
        input=_shown_input(stdin),
        scripts={as_text(os.fsencode(path)): text for path, text in texts.items()},
        variables={name: _shown_variable(name, value) for name, value in variables.items()},
        sources_digest=digest_of(
            [script.digest for script, _ in found.values()], exact_variables, stdin.digest
        ),
        uncovered="its input is still open, and more may come" if stdin.is_open else "",
    )
    changed_at = max((changed for _, changed in found.values()), default=0.0)
    return replace(request, action=action, scripts_changed_at=changed_at)


def what_changed(request: Request, judged: Request) -> str:
    """Which part of `request` is no longer as it was in `judged`, or "" if none."""
    if request.payload_has_changed():
        return "payload"
    now = with_sources(request).action
    if now.sources_digest == judged.action.sources_digest:
        return ""
    return "input" if now.case != judged.action.case else "script"


class Stdin:
    """This process's standard input, looked at so that a command still gets the same bytes."""

    def __init__(self) -> None:
        try:
            mode = os.fstat(0).st_mode
        except OSError:  # a scheduler has closed it
            mode = 0
        self._is_file = stat.S_ISREG(mode)
        self._taken = _take_from_pipe() if stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) else None

    def look(self) -> Input | None:
        """A file is read afresh each time. A terminal or another device is not looked at."""
        return (
            _read_file(0, os.lseek(0, 0, os.SEEK_CUR), MAX_BYTES) if self._is_file else self._taken
        )

    def put_back(self) -> None:
        """Make stdin a pipe that gives what was taken, and then whatever else comes."""
        if self._taken and self._taken.start:
            rest = os.dup(0)
            reading, writing = os.pipe()
            os.dup2(reading, 0)
            os.close(reading)
            threading.Thread(target=_relay, args=(self._taken, rest, writing), daemon=True).start()


def _take_from_pipe() -> Input:
    taken = bytearray()
    deadline = time.monotonic() + _LONGEST_READ
    is_open = True
    while is_open and len(taken) <= MAX_BYTES and time.monotonic() < deadline:
        if not select.select([0], [], [], _SILENCE)[0]:
            break
        chunk = os.read(0, _CHUNK)
        taken += chunk
        is_open = bool(chunk)
    return Input(bytes(taken), sha256(taken).hexdigest() if taken else "", len(taken), is_open)


def _relay(taken: Input, rest: int, pipe: int) -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # they are the job's
    with suppress(OSError), open(pipe, "wb") as command:
        chunk = taken.start
        while chunk:
            command.write(chunk)
            command.flush()
            select.select([rest], [], [])  # whoever made the pipe may have left it non-blocking
            chunk = os.read(rest, _CHUNK)


def _read_file(descriptor: int, offset: int, most_kept: int) -> Input:
    """From an offset to the end, without moving the file's own offset."""
    digest, start, size = sha256(), b"", 0
    while chunk := os.pread(descriptor, MAX_BYTES, offset + size):
        digest.update(chunk)
        start += chunk[: most_kept - len(start)]
        size += len(chunk)
    return Input(start, digest.hexdigest() if size else "", size)


def _read_script(folder: str, path: str) -> tuple[Input, float] | None:
    """Its content and when it last changed, or None if it is not a file that can be read."""
    with suppress(OSError, ValueError):
        full = os.path.join(folder, path)
        if os.path.isfile(full):
            with open(full, "rb") as file:
                content = _read_file(file.fileno(), 0, _SCRIPT_BYTES_SHOWN)
                return content, max(os.fstat(file.fileno()).st_ctime, os.lstat(full).st_ctime)
    return None


def _shown_script(script: Input) -> str:
    if b"\0" in script.start[:1000]:
        return f"(a compiled program of {script.size:,} bytes)"
    return _shown_input(script) or ""


def _shown_input(content: Input) -> str | None:
    if not content.size:
        return None
    unseen = content.size - len(content.start)
    return as_text(content.start) + (f"\n(and {unseen:,} more bytes, not shown)" if unseen else "")


def _mentioned(*texts: str) -> dict[str, str]:
    names = {name for text in texts for name in _VARIABLE.findall(text)}
    return {
        name: os.environ[name]
        for name in sorted(names)
        if name in os.environ and not _SET_ANEW_FOR_EACH_COMMAND.fullmatch(name)
    }


def _shown_variable(name: str, value: str) -> str:
    """A variable is how people keep a secret out of a command, so it is masked on a mere hint."""
    if secret_values.suggests_a_secret(name) or secret_values.is_random(value):
        return masking.mask_for(name)
    return as_text(os.fsencode(value))
