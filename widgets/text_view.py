"""Paragraphs, tables and Markdown in a `Static` that scrolls. Rich lays them out."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from rich import table as rich_table
from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.padding import Padding
from rich.segment import Segment, SegmentLines
from rich.style import Style as RichStyle
from rich.text import Span, Text
from textual.app import App
from textual.containers import VerticalScroll
from textual.content import Content
from textual.style import Style
from textual.widget import Widget
from textual.widgets import Static

from killgate.widgets.tables import GAP, Table
from killgate.widgets.text import Piece, row


class MarkdownText(NamedTuple):
    """A page of Markdown."""

    source: str


class Indented(NamedTuple):
    """A paragraph that is set in from the left."""

    text: Content


Block = Content | Indented | Table | MarkdownText  # a `Content` is a paragraph


class TextView(VerticalScroll, can_focus=False, inherit_bindings=False):
    """Shows blocks, one above another."""

    ALLOW_SELECT = False

    def __init__(self, *below: Widget, id: str | None = None) -> None:
        self.text = Static(markup=False)
        self.text.auto_links = False
        super().__init__(self.text, *below, id=id)
        self.line_count = 0
        self._shown: Hashable = ()
        self._blocks: _RenderedBlocks | None = None

    def show_blocks(self, blocks: Sequence[Block], width: int) -> None:
        """Replace the text, if it differs. A width of 0 means that it is not known yet."""
        shown, before = fingerprint(blocks), self.line_count
        is_new = shown != self._shown
        if is_new:
            self._shown, self._blocks = shown, _RenderedBlocks(blocks, self.app)
        if self._blocks is None:
            return
        if width:
            self.line_count = len(self._blocks.lines(width))
        if is_new:
            self.text.update(self._blocks, layout=not width or self.line_count != before)

    def scroll_rows(self, by: int) -> None:
        """Scroll down by so many rows, or up if it is negative."""
        self.scroll_to(y=self.scroll_y + by, animate=False, immediate=True)


def rich_text(piece: Piece, app: App[object]) -> Text:
    """The same text for Rich, in the colours of the app's theme."""
    content, inks = row(piece), tuple(app.current_theme.variables.items())
    spans = [Span(start, end, _rich_style(style, inks)) for start, end, style in content.spans]
    return Text(content.plain, spans=spans)


def fingerprint(blocks: Iterable[Block]) -> Hashable:
    """Equal for blocks that look the same. `Content` itself compares only its text."""
    return tuple(map(_fingerprint, blocks))


def plain_lines(blocks: Iterable[Block]) -> Iterator[str]:
    """The text of the blocks, neither wrapped nor cut."""
    for block in blocks:
        if isinstance(block, MarkdownText):
            yield block.source
        elif isinstance(block, Content):
            yield block.plain
        elif isinstance(block, Indented):
            yield f"  {block.text.plain}"
        else:
            rows = [block.header(), *block.rows] if block.headed else block.rows
            texts = [[row(cell).plain for cell in cells] for cells in rows]
            widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
            for *first, last in texts:
                padded = [t.ljust(width) for t, width in zip(first, widths, strict=False) if width]
                yield "  ".join([*padded, last]).rstrip()


class _RenderedBlocks:
    """A Rich renderable that keeps its lines, as Textual asks for them to measure and to paint."""

    def __init__(self, blocks: Sequence[Block], app: App[object]) -> None:
        self._blocks, self._app = blocks, app
        self._lines: list[list[Segment]] = []
        self._lines_for: tuple[int, str] | None = None

    def __rich_console__(self, _: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        yield SegmentLines(self.lines(options.max_width), new_lines=True)

    def lines(self, width: int) -> list[list[Segment]]:
        app = self._app
        if self._lines_for != (width, app.theme):
            group = Group(*(self._renderable(block, width) for block in self._blocks))
            options = app.console.options.update(width=width, height=None, highlight=False)
            self._lines = app.console.render_lines(group, options, pad=False)
            self._lines_for = (width, app.theme)
        return self._lines

    def _renderable(self, block: Block, width: int) -> RenderableType:
        if isinstance(block, Content):
            return rich_text(block, self._app)
        if isinstance(block, Indented):
            return Padding.indent(rich_text(block.text, self._app), GAP)
        if isinstance(block, MarkdownText):
            from killgate.widgets import markdown  # its parser would slow every start

            return markdown.ThemedMarkdown(block.source, self._app.current_theme)
        widths = block.widths(width)
        if not widths:
            return Group()
        grid = rich_table.Table.grid(padding=(0, GAP, 0, 0))
        for index, cells in widths.items():
            column = block.columns[index]
            grid.add_column(
                width=cells,
                justify="right" if column.right else "left",
                no_wrap=not column.wraps,
                overflow="fold" if column.wraps else "ellipsis",
            )
        for cells_of_row in [block.header(), *block.rows] if block.headed else block.rows:
            grid.add_row(*(rich_text(cells_of_row[index], self._app) for index in widths))
        return grid


def _fingerprint(part: Block | Piece) -> Hashable:
    if isinstance(part, Content):
        return part.plain, tuple(part.spans)
    if isinstance(part, Indented):
        return Indented, _fingerprint(part.text)
    if isinstance(part, Table):
        rows = tuple(tuple(map(_fingerprint, cells)) for cells in part.rows)
        return tuple(part.columns), part.headed, rows
    return part


@lru_cache(maxsize=256)
def _rich_style(style: Style | str, inks: tuple[tuple[str, str], ...]) -> RichStyle:
    return (Style.parse(style, dict(inks)) if isinstance(style, str) else style).rich_style
