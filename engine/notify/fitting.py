"""Shorten a message to what a service takes, keeping the question and how to answer it."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import groupby
from typing import NamedTuple

_ROOMY_WIDTHS = (1400, 700, 400, 200, 120)


class Need(IntEnum):
    """How much a line is needed. The least needed are dropped first."""

    DETAIL = 1
    CONTEXT = 2
    CONSEQUENCE = 3
    ESSENTIAL = 4


class Line(NamedTuple):
    """One line of a message. Only its `quoted` part, which others wrote, is ever clipped."""

    paragraph: int
    need: Need
    before: str = ""
    quoted: str = ""
    after: str = ""

    def clipped(self, width: int) -> str:
        if self.need is not Need.DETAIL:
            width *= 2
        quoted = self.quoted.encode()
        if len(quoted) > width:
            return f"{self.before}{quoted[:width].decode(errors='ignore')}…{self.after}"
        return self.before + self.quoted + self.after


def fit(lines: Sequence[Line], limit: int) -> str:
    """The fullest form that takes at most `limit` bytes, or else the shortest."""
    for text in _ever_shorter(list(lines)):
        if len(text.encode()) <= limit:
            break
    return text


def _ever_shorter(lines: list[Line]) -> Iterator[str]:
    for width in _ROOMY_WIDTHS:
        yield _joined(lines, width)
    last_first = lines[::-1]
    for line in sorted(last_first, key=lambda line: line.need):
        if line.need is not Need.ESSENTIAL:
            lines.remove(line)
            yield _joined(lines, width)
    for narrower in range(width - 5, 0, -5):
        yield _joined(lines, narrower)


def _joined(lines: Sequence[Line], width: int) -> str:
    paragraphs = groupby(lines, key=lambda line: line.paragraph)
    return "\n\n".join("\n".join(line.clipped(width) for line in group) for _, group in paragraphs)
