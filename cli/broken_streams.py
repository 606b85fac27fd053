"""Output that cannot be written, as into a log on a full disk, must not change an exit code."""

import os
import sys

from killgate.cli import output


def last_words(message: str) -> None:
    """Warn if that can be done, and leave nothing for Python to fail on as it exits."""
    _flush_or_drop(1)
    try:
        output.warn(message)
    except OSError:
        _flush_or_drop(2)


def _flush_or_drop(descriptor: int) -> None:
    stream = sys.stdout if descriptor == 1 else sys.stderr
    try:
        if stream:
            stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
