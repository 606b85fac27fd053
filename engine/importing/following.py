"""Follow a log as it grows, is cut back, is rewritten, or is rotated."""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from killgate.core.errors import KillgateError
from killgate.engine.importing.importer import Importer, Options, Taken, importer
from killgate.engine.site import Site
from killgate.store.progress import Progress, unwatched

_POLL_SECONDS = 0.2


def follow(
    site: Site,
    path: Path,
    options: Options,
    complain: Callable[[str], None],
    *,
    strict_start: bool = True,
    checking: Progress = unwatched,
    adding: Progress = unwatched,
) -> Iterator[Taken]:
    """Yields for what the file holds, then after each look at it, for ever.

    What the file holds at first is checked as a whole. After that a bad row cannot stop the rest.
    """
    if path.exists() and not path.is_file():
        raise KillgateError(f"{path} is not a regular file, so it cannot be followed.")
    with importer(site, path, options) as work:
        file: BinaryIO = open(path, "rb")  # noqa: SIM115  # it changes hands at each rotation
        try:
            work.open(file)
            seen = _version(file)
            first = None if strict_start else complain
            yield work.take(final=False, complain=first, checking=checking, adding=adding)
            while True:
                if successor := _successor(path, file):
                    try:
                        yield _read_on(work, file, complain, final=True)
                    finally:
                        file.close()
                        file = successor
                    work.open(file)
                if (version := _version(file)) == seen:
                    time.sleep(_POLL_SECONDS)
                    continue
                seen = version
                yield _read_on(work, file, complain, final=False)
        finally:
            file.close()


def _read_on(
    work: Importer, file: BinaryIO, complain: Callable[[str], None], *, final: bool
) -> Taken:
    if work.was_rewritten():
        work.open(file)
    return work.take(final=final, complain=complain)


def _version(file: BinaryIO) -> tuple[int, int, int]:
    found = os.fstat(file.fileno())
    return found.st_ino, found.st_size, found.st_mtime_ns


def _successor(path: Path, file: BinaryIO) -> BinaryIO | None:
    """Until the new file has content, the program may still be writing to the old one."""
    try:
        found = path.stat()
        if found.st_size and not os.path.samestat(found, os.fstat(file.fileno())):
            return open(path, "rb")
    except FileNotFoundError:
        pass
    return None
