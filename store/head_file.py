"""The newest `seq:hash`, kept outside the database so that a cut tail shows."""

import os
from contextlib import suppress
from pathlib import Path

from killgate.store.chain import Head

_WIDTH = 84  # always the same, so that it is overwritten in place


def read(path: Path | str) -> Head | None:
    """It is never synced, so it may lag, and a loss of power may leave it empty."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return None
    try:
        return Head.parse(os.read(descriptor, 2 * _WIDTH).decode(errors="replace"))
    finally:
        os.close(descriptor)


def write(path: Path | str, head: Head) -> None:
    with suppress(OSError):  # the commit stands; the file merely lags
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            os.write(descriptor, f"{head!s:<{_WIDTH}}\n".encode())
        finally:
            os.close(descriptor)
