"""Rows of inked text. Nothing here is ever parsed as markup, and all of it is made harmless."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from killgate.engine.views.words import one_line, plain

_WIDEST = 2000  # no terminal shows more of one line


class Span(NamedTuple):
    text: str
    ink: str = "text"  # a theme's colour, then any of: bold, badge, band
    command: str = ""  # what a click on it asks for


Row = list[Span]
Piece = Span | str | Row | None


def row(*pieces: Piece) -> Row:
    spans: Row = []
    for piece in pieces:
        if isinstance(piece, list):
            spans += piece
        elif piece:
            spans.append(Span(piece) if isinstance(piece, str) else piece)
    return spans


def quiet(text: str) -> Span:
    return Span(text, "quiet")


def badge(text: str, ink: str, command: str = "") -> Span:
    return Span(f" {text} ", f"{ink} bold badge", command)


def joined(pieces: Iterable[Piece], between: str = " · ") -> Row:
    spans: Row = []
    for piece in pieces:
        if width_of(part := row(piece)):
            spans += [quiet(between), *part] if spans else part
    return spans


def width_of(spans: Row) -> int:
    width = 0
    for text, _, _ in spans:  # the console's hottest loop
        width += len(text) if text.isascii() else cell_len(text[:_WIDEST])
    return width


def text_of(spans: Row) -> str:
    return "".join([span.text for span in spans])


def clipped(spans: Row, width: int) -> Row:
    """At most `width` cells. An ellipsis marks a cut."""
    if not text_of(spans).isprintable():
        spans = [span._replace(text=one_line(span.text, _WIDEST)) for span in spans]
    if width_of(spans) <= width:
        return spans
    kept: Row = []
    room = width - 1
    for span in spans if width > 0 else ():
        if (size := width_of([span])) > room:
            return [*kept, span._replace(text=set_cell_size(span.text[: 2 * width], room) + "…")]
        kept.append(span)
        room -= size
    return kept


def fitted(spans: Row, width: int, *, right: bool = False) -> Row:
    """Exactly `width` cells."""
    spans = clipped(spans, width)
    gap = " " * (width - width_of(spans))
    return spans if not gap else [Span(gap), *spans] if right else [*spans, Span(gap)]


def spread(left: Row, right: Row, width: int) -> Row:
    """One at each end. The left gives way."""
    right = clipped(right, width)
    return row(fitted(left, width - width_of(right) - 1), " ", right) if right else left


def first_that_fits(width: int, *choices: Row) -> Row:
    return next((choice for choice in choices if width_of(choice) <= width), choices[-1])


def wrapped(text: str, width: int, ink: str = "text", indent: str = "") -> list[Row]:
    room = max(2, width - len(indent))
    lines = (part for line in plain(text).split("\n") for part in _folded(line, room))
    return [row(indent, Span(line, ink)) for line in lines]


def shortened(lines: list[Row], most: int) -> list[Row]:
    """Of wrapped text. The last row runs on, so that it is cut with an ellipsis."""
    return [*lines[: most - 1], joined(lines[most - 1 :], " ")] if len(lines) > most else lines


class Fact(NamedTuple):
    label: str
    text: str | None
    ink: str = "text"


def facts(entries: Sequence[Fact], width: int) -> list[Row]:
    """Labels on the left, and beside each its text, wrapped. Empty ones are left out."""
    entries = [fact for fact in entries if fact.text]
    margin = min(width // 3, max((cell_len(fact.label) for fact in entries), default=0)) + 2
    return [
        row(fitted([quiet("" if place else fact.label)], margin - 1), " ", line)
        for fact in entries
        for place, line in enumerate(wrapped(fact.text or "", width - margin, fact.ink))
    ]


def heading(text: str) -> list[Row]:
    return [[], [Span(text, "accent bold")]]


def _folded(line: str, width: int) -> Iterator[str]:
    start = 0
    while True:
        part = line[start : start + width]
        while (over := cell_len(part) - width) > 0:
            part = part[: -((over + 1) // 2)]
        if start + len(part) >= len(line):
            yield part
            return
        space = line.rfind(" ", start + 1, start + len(part) + 1)
        yield line[start:space] if space > 0 else part
        start = space + 1 if space > 0 else start + len(part)
