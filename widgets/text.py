"""Builds the lines that the console shows, as Textual's `Content`.

Nothing here is parsed as markup, and control characters are replaced, so any text may be passed.
A style is a theme colour (text, quiet, line, accent, good, warn, bad), then any of: bold,
reverse, and band (the background of a selection).
"""

import os
from collections.abc import Iterable
from functools import cache, lru_cache

from textual.content import Content, Span
from textual.style import Style

from killgate.engine.views.words import one_line, plain

Piece = Content | str | None
BLANK = Content()
_LONGEST_LINE = 2000  # characters; no terminal shows more of one line
_WITHOUT_COLOUR = {"quiet": "dim", "line": "dim", "bad": "bold"}


def styled(text: str, style: str = "text") -> Content:
    """One line of literal text in a style."""
    text = text[:_LONGEST_LINE]
    return _literal(text if text.isprintable() else one_line(text, _LONGEST_LINE), style)


def quiet(text: str) -> Content:
    """Text of secondary interest."""
    return styled(text, "quiet")


def badge(text: str, colour: str) -> Content:
    """A word on a block of colour."""
    return styled(f" {text} ", f"{colour} bold reverse")


def clickable(content: Content, command: str) -> Content:
    """The same text, which runs a console command when it is clicked."""
    return content.stylize(_click_style(command))


def row(*pieces: Piece) -> Content:
    """The pieces side by side. None is left out."""
    if len(pieces) == 1 and isinstance(pieces[0], Content):
        return pieces[0]
    # The console's hottest loop. `Content.join` is several times slower.
    text, spans = "", []
    for piece in pieces:
        if piece is not None:
            part, offset = styled(piece) if isinstance(piece, str) else piece, len(text)
            spans += [Span(start + offset, end + offset, style) for start, end, style in part.spans]
            text += part.plain
    return Content(text, spans, strip_control_codes=False)


def joined(pieces: Iterable[Piece], between: str = " · ") -> Content:
    """The pieces that are not empty, with a separator."""
    parts = [part for piece in pieces if piece for part in (quiet(between), piece)]
    return row(*parts[1:])


def fitted(content: Content, width: int, *, right: bool = False) -> Content:
    """Padded or cut to exactly `width` cells. An ellipsis marks a cut."""
    if width <= 0:
        return BLANK
    if right and content.cell_length < width:
        return content.pad_left(width - content.cell_length)
    return content.truncate(width, ellipsis=True, pad=True)


def spread(left: Content, right: Content, width: int) -> Content:
    """One piece at each end of a line. The left one is cut if both do not fit."""
    if not right:
        return left
    return row(fitted(left, width - right.cell_length - 1), " ", right)


def first_that_fits(width: int, *choices: Content) -> Content:
    """The first choice that is narrow enough, or else the last."""
    return next((choice for choice in choices if choice.cell_length <= width), choices[-1])


def paragraph(text: str, style: str = "text") -> Content:
    """Literal text of any length, which keeps its line breaks."""
    text = plain(text).expandtabs(4)
    return Content(text, [Span(0, len(text), _textual_style(style))], strip_control_codes=False)


def excerpt(text: str, most: int | None) -> str:
    """The start of a long text, with a note of how much is left out."""
    if most is None or len(text) <= most:
        return text
    return f"{text[:most]}… ({len(text) - most:,} more characters; Enter shows all)"


def heading(text: str) -> list[Content]:
    """A blank line, and a section's title."""
    return [BLANK, styled(text, "accent bold")]


def advice(state: str, step: str = "") -> Content:
    """For a pane with nothing to show: how things stand, and what to do next."""
    return joined([paragraph(state, "quiet"), styled(step, "accent")], " ")


@lru_cache(maxsize=1024)
def _literal(text: str, style: str) -> Content:
    if not text:
        return BLANK
    return Content(text, [Span(0, len(text), _textual_style(style))], strip_control_codes=False)


@cache
def _textual_style(style: str) -> str:
    colour, *traits = style.split()
    if "NO_COLOR" in os.environ and "reverse" not in traits:
        traits.append("underline" if "band" in traits else _WITHOUT_COLOUR.get(colour, ""))
    return f"$ink-{colour} {' '.join(traits)}".replace(" band", " on $ink-band").strip()


@lru_cache(maxsize=1024)
def _click_style(command: str) -> Style:
    return Style.from_meta({"@click": f"app.click({command!r})"})
