"""The widget under all others: it holds rows, and repaints only those that changed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Offset, Region, Size
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from killgate.widgets.text import Row, fitted, width_of

Paint = Callable[[Offset, Strip], None]  # puts a row on the screen


@dataclass
class Pressed(Message):
    """Something that stands for a command was clicked."""

    command: str


class Sheet(Widget):
    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.rows: list[Row] = []
        self._strips: dict[int, Strip] = {}
        self._painted_as = ("", 0)

    def put(self, rows: list[Row], paint: Paint | None = None) -> None:
        """With `paint`, rows that changed are handed to it, and Textual is not told."""
        before, self.rows = self.rows, rows
        if len(before) != len(rows):
            self._strips.clear()
            # Textual keeps the height that it measured, if this comes while a layout is pending.
            self._box_model_cache.clear()
            self.refresh(layout=True)
        elif changed := [y for y, line in enumerate(rows) if line != before[y]]:
            for y in changed:
                self._strips.pop(y, None)
            places = [Region(0, y, self.outer_size.width, 1) for y in changed]
            if paint is None:
                self.refresh(*places)
                return
            for place in places:
                paint(self.region.offset + place.offset, self.render_lines(place)[0])

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.rows)

    def render_lines(self, crop: Region) -> list[Strip]:
        width, theme = self.outer_size.width, self.app.theme
        if self._painted_as != (theme, width):
            self._painted_as, self._strips = (theme, width), {}
        for y in crop.line_range:
            if y not in self._strips:
                self._strips[y] = self._painted(self.rows[y] if y < len(self.rows) else [], width)
        return [self._strips[y].crop(crop.x, crop.right) for y in crop.line_range]

    def on_click(self, event: events.Click) -> None:
        if command := self.command_at(event.x, event.y):
            self.post_message(Pressed(command))

    def command_at(self, x: int, y: int) -> str:
        for span in self.rows[y] if 0 <= y < len(self.rows) else ():
            if (x := x - width_of([span])) < 0:
                return span.command
        return ""

    def _painted(self, line: Row, width: int) -> Strip:
        colours = None if self.app.no_color else tuple(self.app.current_theme.variables.items())
        styles = _styles(colours)
        return Strip([Segment(s.text, styles[s.ink]) for s in fitted(line, width) if s.text], width)


class _Styles(dict[str, Style]):
    """By ink. With no colours, weight and reverse video do their work."""

    def __init__(self, colours: dict[str, str]) -> None:
        self._colours = colours

    def __missing__(self, ink: str) -> Style:
        name, *traits = ink.split()
        bold, flipped = "bold" in traits, "badge" in traits
        front = self._colours.get(f"ink-{name}")
        back = self._colours.get("ink-band" if "band" in traits else "ink-paper")
        if front is None:
            faint = name in ("quiet", "line") and not flipped
            style = Style(bold=bold or name == "bad", dim=faint, reverse=flipped)
            style += Style(underline="band" in traits and bold and name == "accent")
        elif flipped:
            style = Style(color=self._colours["ink-paper"], bgcolor=front, bold=bold)
        else:
            style = Style(color=front, bgcolor=back, bold=bold)
        return self.setdefault(ink, style)


@cache
def _styles(colours: tuple[tuple[str, str], ...] | None) -> _Styles:
    return _Styles(dict(colours or ()))
