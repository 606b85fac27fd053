"""Who is asking, and whether they count as the operator."""

import os
import time
from contextlib import suppress
from typing import Literal, NamedTuple

from killgate.core import files, governed_env, identity
from killgate.core.errors import KillgateError
from killgate.core.governed_env import TOKEN
from killgate.core.home import Home
from killgate.core.operator_commands import OPERATOR_ONLY, SET_UP_ONLY
from killgate.core.text import one_line
from killgate.lever import governors, registry

CONFIRM_SECONDS = 30
_LAST_SEEN = "operator-seen"

Credential = Literal[
    "token",  # the operator's, in the environment
    "terminal",  # a person typed the command
    "key",  # a person pressed a key in the console
    "phone",  # a button came back with its signature; it can only answer and pause
    "lent_terminal",  # a script or another program passed its terminal on
    "wrong_token",
    "none",
    "governed",  # killgate or a Governor started it, so nothing else that it has counts
]

_HOW = f"Run it in a terminal (over SSH, `ssh -t`), or put the operator's token in {TOKEN}."
_REFUSALS: dict[Credential, str] = {
    "governed": (
        "this process was started by killgate or a Governor, and the governed cannot govern. "
        f"Use a terminal of your own (over SSH, `ssh -t`), or {TOKEN} in a script that killgate "
        "did not start."
    ),
    "wrong_token": f"the token in {TOKEN} is not this home's, and it is for the operator. {_HOW}",
    "none": f"it is for the operator. {_HOW}",
}


class NotOperatorError(KillgateError):
    """The caller asked for something that only the operator may do."""


class Caller(NamedTuple):
    """Who a request comes from. It travels with the request, as one process may serve several."""

    credential: Credential
    terminal_job: str | None = None

    @classmethod
    def of_process(cls, home: Home) -> "Caller":
        """Whoever started this process."""
        if governed_env.is_governed() or registry.is_inside_a_job(home):
            return cls("governed")
        token = os.environ.get(TOKEN, "")
        has_token = bool(token) and _is_current(home, token)
        if governors.is_below_one(home, has_token=has_token):
            return cls("governed")
        if has_token:
            return cls("token")
        if not os.isatty(0):
            return cls("wrong_token" if token else "none")
        return cls("terminal" if was_typed() else "lent_terminal", terminal_job())

    @classmethod
    def at_keyboard(cls, home: Home) -> "Caller":
        """Whoever presses keys in this process's console. A key press needs no confirming."""
        caller = cls.of_process(home)
        return cls("key") if caller.credential in ("terminal", "lent_terminal") else caller

    @property
    def is_operator(self) -> bool:
        """Whether they count as the operator without being asked to confirm."""
        return self.credential in ("token", "terminal", "key")

    def require(self, command: str, details: str = "") -> bool:
        """Raise NotOperatorError unless they may run a command of the operator's table.

        On a lent terminal it asks the person there, and shows them `details`. Returns whether
        they proved to be the operator, which a set-up command does not need.
        """
        if self.credential == "phone" and command not in ("approve", "deny"):
            raise NotOperatorError(f"`{command}` is refused: a phone can only answer and pause.")
        if command in SET_UP_ONLY and self.credential != "governed":
            return self.is_operator
        assert command in (*OPERATOR_ONLY, *SET_UP_ONLY), f"{command} is not in the table"
        refusal = _REFUSALS.get(self.credential)
        # `alive` may stand in a shell's prompt, where a question would never end.
        if self.credential == "lent_terminal" and command != "alive":
            refusal = _confirm(command, details)
        if refusal:
            raise NotOperatorError(f"`{command}` is refused: {refusal}")
        return True

    def confirms(self, command: str, details: str) -> bool:
        """Whether they are the operator, for a command that others may run with less effect."""
        if self.credential == "lent_terminal":
            return _confirm(command, details) is None
        return self.is_operator


def terminal_job() -> str | None:
    """A name for the shell's job that this process is part of, if its session has a terminal.

    A shell makes each command that a person types a job of its own. A script is one job, so a
    question and an answer with the same name come from the same script.
    """
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return None
    return f"{identity.host()}:{os.getsid(0)}:{os.getpgrp()}"


def note_operator(home: Home) -> None:
    """Record a sign of life from the operator, for the dead-man switch."""
    with suppress(OSError):  # a full disk must not stop a resume
        (home.path / _LAST_SEEN).touch()


def last_seen(home: Home) -> float:
    """When the operator last gave a sign of life. The home's creation counts as the first."""
    seen = home.path / _LAST_SEEN
    return (seen if seen.exists() else home.marker).stat().st_mtime


def issue_token(home: Home) -> str:
    """Replace the operator's token, and return the new one. Only its hash is kept."""
    token = f"kgt_{os.urandom(24).hex()}"
    files.replace(home.token, _hashed(token))
    return token


def was_typed() -> bool:
    """Whether a person typed this command: it then leads its terminal's foreground group."""
    return _foreground_group() == os.getpid()


def _foreground_group() -> int | None:
    """The process group that the terminal on stdin listens to, if it is this session's."""
    try:
        return os.tcgetpgrp(0)
    except OSError:
        return None


def _confirm(command: str, details: str) -> str | None:
    """Ask on the terminal itself, as stdout and stderr may be the script's. None means yes."""
    import termios

    script = f"To run it from a script, put the operator's token in {TOKEN}."
    if _foreground_group() not in (None, os.getpgrp()):
        return f"it runs in the background, where you cannot be asked to confirm it. {script}"
    lines = [f"A script or another program wants to run `killgate {command}`."]
    lines += [f"  {one_line(line, 400)}" for line in details.splitlines()]
    lines.append("Allow it? [y/N] ")
    try:
        with open(os.open(os.ttyname(0), os.O_WRONLY | os.O_NOCTTY), "wb", buffering=0) as terminal:
            termios.tcflush(0, termios.TCIFLUSH)  # what was typed before the question is no answer
            terminal.write("\r\n".join(lines).encode())
            answer = _read_line(CONFIRM_SECONDS)
            if answer is None:
                terminal.write(b"\r\n")
    except (OSError, termios.error) as error:
        return f"its terminal could not ask you to confirm it ({error}). {script}"
    if answer is None:
        return f"nobody confirmed it within {CONFIRM_SECONDS} seconds. {script}"
    return None if answer.strip().lower() in (b"y", b"yes") else "it was not confirmed."


def _read_line(seconds: float) -> bytes | None:
    """One line from stdin, or None if it is not finished in time."""
    import select

    deadline = time.monotonic() + seconds
    line = b""
    # The program that lent the terminal may have left it raw, where Enter sends a carriage return.
    while not line.endswith((b"\n", b"\r")):
        if not select.select([0], [], [], max(0, deadline - time.monotonic()))[0]:
            return None
        byte = os.read(0, 1)
        if not byte:
            return b""
        line += byte
    return line


def _is_current(home: Home, token: str) -> bool:
    try:
        return home.token.read_bytes() == _hashed(token.strip())
    except FileNotFoundError:
        return False


def _hashed(token: str) -> bytes:
    import hashlib

    return hashlib.sha256(os.fsencode(token)).hexdigest().encode()
