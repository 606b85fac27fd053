"""The line between the operator and the governed."""

import os
from contextlib import suppress

from killgate.core import files, governed_env, identity
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.lever import registry

_LAST_SEEN = "operator-seen"


def refusal(home: Home) -> str | None:
    """Why this process does not count as the operator, or None if it does."""
    if governed_env.is_governed() or registry.is_inside_a_job(home):
        return (
            "this process was started by killgate or a Governor, and the governed cannot govern. "
            f"Use a terminal of your own (over SSH, `ssh -t`), or {governed_env.TOKEN} in a script "
            "that killgate did not start."
        )
    if os.isatty(0) or has_token(home):
        return None
    token = os.environ.get(governed_env.TOKEN)
    wrong = f"the token in {governed_env.TOKEN} is not this home's, and " if token else ""
    return (
        f"{wrong}it is for the operator. Run it in a terminal (over SSH, `ssh -t`), "
        f"or put the operator's token in {governed_env.TOKEN}."
    )


def terminal_job() -> str | None:
    """Names the shell's job that this process is part of, if its session has a terminal.

    A shell makes each command that a person types a job of its own. A script is one job, in the
    background too, and wherever its commands take their input from.
    """
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return None
    return f"{identity.host()}:{os.getsid(0)}:{os.getpgrp()}"


def borrows_terminal(job: str | None) -> bool:
    """Whether this process is part of `job`, and reads from the terminal that it was started in."""
    try:
        os.tcgetpgrp(0)  # fails on any other input
    except OSError:
        return False
    return job is not None and job == terminal_job()


def has_token(home: Home) -> bool:
    token = os.environ.get(governed_env.TOKEN)
    return bool(token and _is_current(home, token))


def require_operator(home: Home, deed: str) -> None:
    """Refuse anyone else. Passing is also a sign of life for the dead-man switch."""
    if reason := refusal(home):
        raise KillgateError(f"`{deed}` is refused: {reason}")
    note_operator(home)


def note_operator(home: Home) -> None:
    with suppress(OSError):  # a full disk must not stop a resume
        (home.path / _LAST_SEEN).touch()


def last_seen(home: Home) -> float:
    """When the operator last gave a sign; the home's creation counts as the first."""
    seen = home.path / _LAST_SEEN
    return (seen if seen.exists() else home.marker).stat().st_mtime


def issue_token(home: Home) -> str:
    """Replace the token. Only its hash is kept."""
    token = f"kgt_{os.urandom(24).hex()}"
    files.replace(home.token, _hashed(token))
    return token


def _is_current(home: Home, token: str) -> bool:
    try:
        return home.token.read_bytes() == _hashed(token.strip())
    except FileNotFoundError:
        return False


def _hashed(token: str) -> bytes:
    import hashlib

    return hashlib.sha256(os.fsencode(token)).hexdigest().encode()
