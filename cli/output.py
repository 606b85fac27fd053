"""The exit codes, and all printing.

The hook and `check` load this on every call, so each function imports what it needs itself.
"""

import os
import sys
from collections.abc import Iterable, Sequence

YES = 0
NO = 1
ERROR = 2
HELD = 75  # paused or waiting
HALTED = 77
INTERRUPTED = 130
CLOSED_PIPE = 141


def say(*lines: str) -> None:
    """Print lines to stdout, with control characters made harmless."""
    from killgate.core.text import plain

    for line in lines:
        print(plain(line))


def flush() -> None:
    """Flush stdout."""
    if sys.stdout:  # a scheduler may have closed it
        sys.stdout.flush()


def warn(message: str) -> None:
    """Print to stderr: folded between words for a person, and as one line for a log."""
    from killgate.core.text import folded, plain

    if not sys.stderr:  # a scheduler has closed it, and `print` would fall back on stdout
        return
    lines = plain(message).split("\n")
    if sys.stderr.isatty():
        width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
        lines = [part for line in lines for part in folded(line, width=width) or [""]]
    print(*lines, sep="\n", file=sys.stderr)


def try_to_warn(message: str) -> None:
    """Warn, and never fail: a log on a full disk must not change the exit code."""
    _flush_or_drop(1)
    try:
        warn(message)
    except OSError:
        _flush_or_drop(2)


def _flush_or_drop(descriptor: int) -> None:
    stream = sys.stdout if descriptor == 1 else sys.stderr
    try:
        if stream:
            stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def emit(value: object) -> None:
    """Print one line of JSON. Engine structs and Decimals may stand anywhere in it."""
    import json

    print(json.dumps(value, default=_builtin))


def table(rows: Iterable[Sequence[str]], indent: str = "") -> list[str]:
    """Rows as lines, with their columns aligned. The last column may be of any width."""
    from killgate.core.text import one_line

    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells]


def cut_to_terminal(lines: Iterable[str]) -> list[str]:
    """Cut each line at the edge of the terminal. With no terminal, nearly all of it is kept."""
    import shutil

    from killgate.core.text import one_line

    width = shutil.get_terminal_size((1000, 0)).columns
    return [one_line(line, width) for line in lines]


def with_tilde(text: str) -> str:
    """The text with `~` for the user's folder, in each path that begins there."""
    import re

    user = os.path.expanduser("~").rstrip("/")
    return re.sub(rf"(?<!\S){re.escape(user)}(?=/|$)", "~", text) if user else text


class ProgressLine:
    """A line on stderr that counts long work, if a person is looking."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._shown = False

    def __enter__(self) -> "ProgressLine":
        return self

    def __call__(self, done: int, total: int) -> None:
        if sys.stderr.isatty() and total:
            self._shown = True
            print(f"\r{self._label} {done / total:4.0%}", end="", file=sys.stderr, flush=True)

    def __exit__(self, *_: object) -> None:
        self.clear()

    def clear(self) -> None:
        """Wipe the line, so that something else can be printed in its place."""
        if self._shown:
            self._shown = False
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _builtin(value: object) -> object:
    from decimal import Decimal

    import msgspec

    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    return str(value)
