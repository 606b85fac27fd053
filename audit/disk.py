"""Reads schedulers' files and jobs' scripts, within limits, and knows whose they are."""

import os
import pwd
import stat

from killgate.audit.model import UNKNOWN
from killgate.core import identity
from killgate.core.errors import KillgateError

MAX_FILE = 16_000_000
BOM = "\ufeff"


def head(path: str, limit: int) -> bytes:
    """Up to `limit` bytes of an ordinary file. Opening a FIFO would hang."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise OSError(0, "Not an ordinary file", path)
    with open(path, "rb") as file:
        return file.read(limit)


def content(path: str) -> bytes:
    """A whole file, or an error that says why it cannot be read."""
    try:
        found = head(path, MAX_FILE + 1)
    except OSError as error:
        raise KillgateError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise KillgateError(f"Cannot read {path!a}: this locale cannot spell it.") from None
    if len(found) > MAX_FILE:
        raise KillgateError(f"{path} is over the limit of {MAX_FILE // 1_000_000} MB.")
    return found


def decoded(raw: bytes, path: str) -> str:
    """Text that `encoded` turns back into the same bytes."""
    if b"\0" in raw:
        raise KillgateError(f"{path} holds NUL bytes, so it is not UTF-8 text. Save it as UTF-8.")
    return raw.decode(errors="surrogateescape")


def encoded(text: str) -> bytes:
    """The bytes that `decoded` made this text from."""
    return text.encode(errors="surrogateescape")


def text(path: str) -> str:
    """A whole file as text."""
    return decoded(content(path), path)


def lines(text: str, path: str) -> list[str]:
    """Split as cron and systemd do, at line feeds alone."""
    if "\r" in text.strip() and "\n" not in text.strip():
        raise KillgateError(f"{path} ends its lines with CR alone. Save it with Unix line ends.")
    return text.removeprefix(BOM).split("\n")


def listing(folder: str) -> list[str]:
    """The paths in a folder, in order; none if it is not there."""
    try:
        return [os.path.join(folder, name) for name in sorted(os.listdir(folder))]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise KillgateError(f"Cannot read {folder}: {error.strerror}.") from None


def is_missing(path: str) -> bool:
    """Whether the path certainly does not exist. One that cannot be looked at may."""
    try:
        os.stat(path)
    except (OSError, UnicodeError) as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def is_me(user: str | None) -> bool:
    """Whether a job's user, by name or number, is the one who is auditing."""
    return user is None or user in (identity.user(), str(os.getuid()))


def login(user: str | None, path: str) -> dict[str, str]:
    """The few variables that every scheduler gives a job."""
    try:
        folder = os.path.expanduser("~") if is_me(user) else pwd.getpwnam(user or "").pw_dir
    except (KeyError, ValueError):
        folder = UNKNOWN
    name = user or identity.user()
    return {"HOME": folder, "USER": name, "LOGNAME": name, "PATH": path}
