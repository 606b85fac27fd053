"""Add holds to a flag and take them off. Callers hold `flags_lock`."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from killgate.lever import files, flags
from killgate.lever.errors import KillgateError
from killgate.lever.flags import Hold
from killgate.lever.home import Home
from killgate.lever.locks import Lock

_SPARE_BYTES = 8192


@contextmanager
def flags_lock(home: Home, patience: float = 1.0) -> Iterator[bool]:
    """Serialises changes to the flags. Taken after the ledger's lock, never before it."""
    with Lock(home.path, patience) as held:
        yield held


def add(home: Home, hold: Hold) -> None:
    """Returns only if the flag exists."""
    holds = flags.holds_on(home, hold.scope)
    if any(other.id == hold.id for other in holds):
        return
    content = _encoded([*holds, hold])
    target = flags.holds_file(home, hold.scope)
    try:
        files.replace(target, content)
    except OSError as error:
        # On a full disk, the spare file's blocks are already ours.
        with suppress(OSError):
            with open(home.spare, "r+b") as spare:
                spare.write(content)
            os.replace(home.spare, target)
        if not flags.is_set(home, hold.scope):
            with suppress(OSError):
                target.touch()
        if not flags.is_set(home, hold.scope):
            raise KillgateError(f"Cannot write {target}: {error.strerror}.") from None


def remove(home: Home, scope: str, ids: Collection[str]) -> list[Hold]:
    """Take the named holds off, and return those that stay."""
    flag = home.flag(scope)
    staying = [hold for hold in flags.holds_on(home, scope) if hold.id not in ids]
    if staying:
        files.replace(flags.holds_file(home, scope), _encoded(staying))
    elif flags.holds_file(home, scope) != flag:
        import shutil

        shutil.rmtree(flag)
    else:
        flag.unlink(missing_ok=True)
    keep_spare(home)
    return staying


def keep_spare(home: Home) -> None:
    with suppress(OSError):
        if not home.spare.exists():
            files.replace(home.spare, b"\n" * _SPARE_BYTES)


def _encoded(holds: list[Hold]) -> bytes:
    return "".join(json.dumps(hold._asdict()) + "\n" for hold in holds).encode()
