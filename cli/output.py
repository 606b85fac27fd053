"""Output that cannot be written, as into a log on a full disk, must not change an exit code."""

import os
import sys
from collections.abc import Iterable, Sequence


def last_words(message: str) -> None:
    """Warn if that can be done. A stream that cannot be written must not change the exit code."""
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
    from killgate.core.text import plain

    if not sys.stderr:  # a scheduler has closed it, and `print` would fall back on stdout
        return
    lines = plain(message).split("\n")
    if sys.stderr.isatty():
        width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
        lines = [part for line in lines for part in folded(line, width=width) or [""]]
    print(*lines, sep="\n", file=sys.stderr)


def folded(text: str, indent: str = "", later: str = "", width: int = 80) -> list[str]:
    """Fold a text into lines. Paths and options stay whole, so that they can be copied."""
    import textwrap

    return textwrap.wrap(
        text,
        width,
        initial_indent=indent,
        subsequent_indent=later or indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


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
