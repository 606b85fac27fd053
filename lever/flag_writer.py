"""Add holds to a flag and take them off, even on a full disk. Callers hold `flags_lock`."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from killgate.core import files
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.locks import Lock
from killgate.lever import flags
from killgate.lever.flags import Hold

_SPARE_BYTES = 8192


@contextmanager
def flags_lock(home: Home, timeout: float = 1.0) -> Iterator[bool]:
    """Serialise changes to the flags, and yield whether the lock was acquired in time.

    To avoid deadlock, take it after the ledger's lock, never before.
    """
    with Lock(home.path, timeout) as held:
        yield held


def add(home: Home, hold: Hold) -> bool:
    """Add a hold to its flag, and return whether the flag now lists it.

    On a full disk the flag may be set without the hold's text. Raises if the flag is not set.
    """
    holds = flags.holds_on(home, hold.scope)
    if any(other.id == hold.id for other in holds):
        return True
    target = flags.holds_file(home, hold.scope)
    try:
        _write(home, target, [*holds, hold])
    except OSError as error:
        # An empty file needs no block, and the last block of one that exists may have room.
        with suppress(OSError):
            mode = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW | os.O_NONBLOCK
            with open(os.open(target, mode, 0o600), "wb") as file:
                file.write(b"\n" + _encoded([hold]))
        if not flags.is_set(home, hold.scope):
            raise KillgateError(f"Cannot write {target}: {error.strerror}.") from None
        return hold in flags.holds_on(home, hold.scope)
    return True


def remove(home: Home, scope: str, ids: Collection[str]) -> list[Hold]:
    """Take the named holds off, and return those that stay."""
    flag = home.flag(scope)
    staying = [hold for hold in flags.holds_on(home, scope) if hold.id not in ids]
    if staying:
        _write(home, flags.holds_file(home, scope), staying)
    elif flags.holds_file(home, scope) != flag:  # somebody made the flag with `mkdir`
        import shutil  # slow to import, and every job loads this module

        shutil.rmtree(flag)
    else:
        flag.unlink(missing_ok=True)
    keep_spare(home)
    return staying


def keep_spare(home: Home) -> None:
    """Reserve some disk blocks, so that a flag can still be written when the disk is full."""
    with suppress(OSError):
        if not home.spare.exists():
            files.replace(home.spare, b"\n" * _SPARE_BYTES)


def _write(home: Home, target: Path, holds: list[Hold]) -> None:
    try:
        files.replace(target, _encoded(holds))
    except OSError as error:
        try:  # on a full disk, the spare file's blocks are already ours
            with open(home.spare, "r+b") as spare:
                spare.write(_encoded(holds).ljust(os.fstat(spare.fileno()).st_size, b"\n"))
                spare.flush()
                os.fsync(spare.fileno())
            os.replace(home.spare, target)
        except OSError:
            raise error from None


def _encoded(holds: list[Hold]) -> bytes:
    return "".join(json.dumps(hold._asdict()) + "\n" for hold in holds).encode()
