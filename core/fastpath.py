"""Find the home and read its flags, with as few imports as possible.

`check` and the hook run hundreds of times an hour, and importing pathlib and typing would add a
third to their time. So this works on plain strings. `Home`, `governed_env` and the lever's `flags`
give other code the same rules in a more convenient form.
"""

import os

from killgate.core.errors import KillgateError

GLOBAL = "global"  # the scope whose flag pauses everything
FLEET = "fleet"
FLAG = "PAUSED"  # the global flag's file; a scope's is PAUSED.<scope>
PAUSED = "[paused]"  # printed in place of a run that a pause skipped
MARK = "KILLGATE_GOVERNED"  # holds "pid:scope:home" in every process that killgate starts
MARKER = "home-id"  # written last by `init`: a folder without it is no home
APPLIED = "applied.json"
MEMBERSHIP = "store.json"  # only on a shared ledger
SECRETS = "secrets.env"
LIMITS_LOCK = "limits.lock"  # held while a call is counted against a rate limit
MAX_SCOPE_LENGTH = 64
_SCOPE_LETTERS = frozenset("abcdefghijklmnopqrstuvwxyz0123456789_-")


def is_scope(name: str) -> bool:
    """Whether a scope may have this name."""
    return 0 < len(name) <= MAX_SCOPE_LENGTH and _SCOPE_LETTERS.issuperset(name)


def checked_scope(name: str) -> str:
    """Return the name if a scope may have it, and raise otherwise."""
    if not is_scope(name):
        raise KillgateError(
            f"{name[:80]!r} is not a scope name. Use up to {MAX_SCOPE_LENGTH} lower-case "
            "letters, digits, _ and -."
        )
    return name


def inherited() -> tuple[int, str | None, str] | None:
    """Return the pid, scope and home in the `MARK` that this process inherited, if any.

    A mark that this process set itself binds only its children, and does not count.
    """
    pid, _, rest = os.environ.get(MARK, "").partition(":")
    scope, _, home = rest.partition(":")
    if not (pid.isdecimal() and home) or int(pid) == os.getpid():
        return None
    return int(pid), scope or None, home


def named_home(explicit: str | os.PathLike[str] | None) -> str:
    """Return the path of the home that was asked for, whether or not it exists.

    That is `explicit`, else $KILLGATE_HOME, else the inherited home, else ~/.killgate.
    """
    parent = inherited()
    if explicit is not None and not os.fspath(explicit):
        raise KillgateError("The home's path is empty. Name a folder, or leave --home out.")
    chosen = explicit or os.environ.get("KILLGATE_HOME") or (parent and parent[2])
    return os.path.abspath(os.path.expanduser(chosen or "~/.killgate"))


def find_home(explicit: str | os.PathLike[str] | None) -> str:
    """Return the path of a valid home. A governed process must keep the one it inherited."""
    home, parent = named_home(explicit), inherited()
    if parent and os.path.realpath(parent[2]) != os.path.realpath(home):
        raise KillgateError(
            f"This process is governed by the home at {parent[2]}, and cannot switch to {home}."
        )
    require_home(home)
    return home


def require_home(home: str | os.PathLike[str]) -> None:
    """Raise unless `killgate init` has made a home at this path."""
    try:
        os.stat(f"{home}/{MARKER}")
    except (FileNotFoundError, NotADirectoryError):
        raise KillgateError(
            f"There is no killgate home at {home}. Run `killgate init`, or pass --home."
        ) from None
    except OSError as error:
        raise KillgateError(f"Cannot read the home at {home}: {error.strerror}.") from None


def flag_name(scope: str) -> str:
    """Return the name of the file that pauses a scope."""
    return FLAG if scope == GLOBAL else f"{FLAG}.{checked_scope(scope)}"


def is_set(home: str | os.PathLike[str], scope: str) -> bool:
    """Whether this one flag exists. Raises if that cannot be told."""
    try:
        os.lstat(f"{home}/{flag_name(scope)}")
    except FileNotFoundError:
        return False
    except OSError as error:
        raise KillgateError(f"Cannot read the flags in {home}: {error.strerror}.") from None
    return True


def obeyed(scope: str | None) -> list[str]:
    """Return the scopes whose flags pause work in `scope`: global, itself, and any inherited."""
    parent = inherited()
    names = (GLOBAL, scope, parent[1] if parent else None)
    return list(dict.fromkeys(checked_scope(name) for name in names if name is not None))


def is_paused(home: str | os.PathLike[str], scope: str | None) -> bool:
    """Whether work in `scope` is paused. Raises if the home is missing or cannot be read."""
    if any(is_set(home, name) for name in obeyed(scope)):
        return True
    require_home(home)
    return False


def secret_names(home: str | os.PathLike[str]) -> tuple[str, ...]:
    """Return the variables that the applied policy names in its `*_env` settings."""
    try:
        with open(f"{home}/{APPLIED}", "rb", buffering=0) as file:
            after_keys = file.read().decode().split('_env":')[1:]
    except (OSError, ValueError):
        return ()
    return tuple(rest.split('"')[1] for rest in after_keys if rest.lstrip().startswith('"'))
