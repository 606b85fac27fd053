"""Which home, and is it paused: in plain strings, for `check` and the hook.

Importing pathlib and typing would add a third to their time. `Home`, `lineage` and `flags` build
on these same rules.
"""

import os

from killgate.core.errors import KillgateError

GLOBAL = "global"
FLEET = "fleet"
FLAG = "PAUSED"
PAUSED = "[paused]"
MARK = "KILLGATE_GOVERNED"
MARKER = "home-id"  # written last by `init`: a folder without it is no home
APPLIED = "applied.json"
MEMBERSHIP = "store.json"  # only on a shared ledger
SECRETS = "secrets.env"
MAX_SCOPE_LENGTH = 64
_SCOPE_LETTERS = frozenset("abcdefghijklmnopqrstuvwxyz0123456789_-")


def is_scope(name: str) -> bool:
    return 0 < len(name) <= MAX_SCOPE_LENGTH and _SCOPE_LETTERS.issuperset(name)


def checked_scope(name: str) -> str:
    if not is_scope(name):
        raise KillgateError(
            f"{name[:80]!r} is not a scope name. Use up to {MAX_SCOPE_LENGTH} lower-case "
            "letters, digits, _ and -."
        )
    return name


def inherited() -> tuple[int, str | None, str] | None:
    """The pid, scope and home in the mark that binds this process. One of its own does not."""
    pid, _, rest = os.environ.get(MARK, "").partition(":")
    scope, _, home = rest.partition(":")
    if not (pid.isdecimal() and home) or int(pid) == os.getpid():
        return None
    return int(pid), scope or None, home


def named_home(explicit: str | os.PathLike[str] | None) -> str:
    parent = inherited()
    if explicit is not None and not os.fspath(explicit):
        raise KillgateError("The home's path is empty. Name a folder, or leave --home out.")
    chosen = explicit or os.environ.get("KILLGATE_HOME") or (parent and parent[2])
    return os.path.abspath(os.path.expanduser(chosen or "~/.killgate"))


def find_home(explicit: str | os.PathLike[str] | None) -> str:
    home, parent = named_home(explicit), inherited()
    if parent and os.path.realpath(parent[2]) != os.path.realpath(home):
        raise KillgateError(
            f"This process is governed by the home at {parent[2]}, and cannot switch to {home}."
        )
    require_home(home)
    return home


def require_home(home: str | os.PathLike[str]) -> None:
    try:
        os.stat(f"{home}/{MARKER}")
    except (FileNotFoundError, NotADirectoryError):
        raise KillgateError(
            f"There is no killgate home at {home}. Run `killgate init`, or pass --home."
        ) from None
    except OSError as error:
        raise KillgateError(f"Cannot read the home at {home}: {error.strerror}.") from None


def flag_name(scope: str) -> str:
    return FLAG if scope == GLOBAL else f"{FLAG}.{checked_scope(scope)}"


def is_set(home: str | os.PathLike[str], scope: str) -> bool:
    try:
        os.lstat(f"{home}/{flag_name(scope)}")
    except FileNotFoundError:
        return False
    except OSError as error:
        raise KillgateError(f"Cannot read the flags in {home}: {error.strerror}.") from None
    return True


def obeyed(scope: str | None) -> list[str]:
    """The flags that work in `scope` must ask for: the global one, its own, and any inherited."""
    parent = inherited()
    names = (GLOBAL, scope, parent[1] if parent else None)
    return list(dict.fromkeys(checked_scope(name) for name in names if name is not None))


def is_paused(home: str | os.PathLike[str], scope: str | None) -> bool:
    """False only for a certain absence in a valid home."""
    if any(is_set(home, name) for name in obeyed(scope)):
        return True
    require_home(home)
    return False
