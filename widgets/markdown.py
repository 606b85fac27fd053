"""A verdict's Markdown page, laid out by Rich and coloured by the console's theme."""

from functools import lru_cache

from rich.console import Console
from rich.markdown import Heading, Markdown
from rich.segment import Segment
from rich.theme import Theme
from textual.content import Content

from killgate.engine.views.words import plain
from killgate.widgets.text import row, styled

_WIDEST = 200
_THEME = Theme(
    {f"markdown.h{level}": "bold" for level in range(1, 7)}
    | {"markdown.table.header": "dim", "markdown.table.border": "dim", "markdown.code": "none"}
)


class _LeftHeading(Heading):
    LEVEL_ALIGN = dict.fromkeys(Heading.LEVEL_ALIGN, "left")


class _VerdictMarkdown(Markdown):
    elements = {**Markdown.elements, "heading_open": _LeftHeading}


@lru_cache(maxsize=4)
def rendered(page: str, width: int) -> list[Content]:
    """The page as lines. Nothing in it becomes a link."""
    console = Console(width=min(width, _WIDEST), theme=_THEME)
    lines = console.render_lines(_VerdictMarkdown(plain(page), hyperlinks=False), pad=False)
    rows = [row(*map(_themed, line)).rstrip() for line in lines]
    # Rich sets a table off with two blank lines, and one is enough.
    return [line for line, above in zip(rows, [None, *rows], strict=False) if line or above]


def _themed(segment: Segment) -> Content:
    if segment.style and segment.style.bold:
        return styled(segment.text, "accent bold")
    return styled(segment.text, "quiet" if segment.style and segment.style.dim else "text")
