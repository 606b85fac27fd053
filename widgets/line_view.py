"""A scrolling list on Textual's Line API, which renders only the rows in sight."""

from collections.abc import Callable, Hashable, Sequence
from itertools import zip_longest
from typing import Any, Self, TypeVar

from textual.cache import LRUCache
from textual.content import Content
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from killgate.widgets.text import BLANK, fitted, row, styled

T = TypeVar("T")
MARGIN = 1  # cells on each side of a row; the cursor's mark stands in the left one


class LazyRows(Sequence[Content]):
    """The rows for a long list of things, each made only when it is asked for."""

    def __init__(self, things: Sequence[T], draw: Callable[[T], Content]) -> None:
        self._things, self._draw = things, draw

    def __len__(self) -> int:
        return len(self._things)

    def __getitem__(self, index: Any) -> Any:
        return self._draw(self._things[index])


class LineView(ScrollView, can_focus=False):
    """Rows under a fixed header. If the rows have ids, a cursor stays on one as they change."""

    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None) -> None:
        self._painted: dict[Region, list[Strip]] = {}
        super().__init__(id=id)
        self.auto_links = False
        self.room = Size(0, 0)  # for the header and the rows, inside the margins
        self.header = BLANK
        self.rows: Sequence[Content] = ()
        self.ids: Sequence[Hashable] = ()
        self.follows = False  # the cursor stays on the first row until it is moved
        self.active = False  # the keys go here
        self.cursor = 0
        self.selected: Hashable = None  # the id under the cursor
        self.pinned = False  # the operator put the cursor where it is
        self._lines: list[Content] = []
        self._strips: LRUCache[Hashable, Strip] = LRUCache(128)

    @property
    def page_rows(self) -> int:
        """How many rows are in sight at once."""
        return max(1, self.room.height - (1 if self.header else 0))

    @property
    def max_scroll_y(self) -> int:
        # From the planned room, as keys may move the cursor before Textual has laid it out.
        return max(0, len(self.rows) - self.page_rows)

    @property
    def top(self) -> int:
        """The index of the first row in sight."""
        return self.scroll_offset.y

    @property
    def rows_below(self) -> int:
        """How many rows lie under the last one in sight."""
        return self.max_scroll_y - self.top

    @property
    def shows_cursor(self) -> bool:
        """Whether the cursor's row is marked."""
        return self.active or self.pinned

    def show_rows(
        self,
        rows: Sequence[Content],
        room: Size,
        *,
        header: Content = BLANK,
        ids: Sequence[Hashable] = (),
    ) -> None:
        """Replace the rows. The cursor leaves its id only if that row has gone."""
        self.rows, self.room, self.header, self.ids = rows, room, header, ids
        if not ids:
            self.selected, self.pinned, self.cursor = None, False, 0
            self._show_from(self.top)
            return
        stays = self.pinned or (self.active and not self.follows)
        index = 0
        if stays:
            index = ids.index(self.selected) if self.selected in ids else self.cursor
        index = min(index, len(ids) - 1)
        # A scrolled list shifts with its cursor, so that new rows above do not move the text.
        self._place_cursor(index, self.top + index - self.cursor if self.top else 0)

    def move(self, by: int) -> None:
        """Move the cursor by so many rows, or scroll if there is none."""
        if self.ids:
            self.select(max(0, min(len(self.ids) - 1, self.cursor + by)))
        else:
            self._show_from(self.top + by)

    def select(self, index: int) -> None:
        """Put the cursor on a row."""
        self.pinned = index > 0 or not self.follows
        self._place_cursor(index, self.top)

    def release(self) -> None:
        """Go back to the first row."""
        self.selected, self.pinned, self.cursor, self.scroll_y = None, False, 0, 0

    def in_sight(self) -> Sequence[Hashable]:
        """The ids of the rows on the screen."""
        return self.ids[self.top : self.top + self.page_rows]

    def render_lines(self, crop: Region) -> list[Strip]:
        # Textual asks every widget for all its lines at each frame, even if only one has changed.
        if crop not in self._painted:
            self._painted = {crop: super().render_lines(crop)}
        return self._painted[crop]

    def refresh(
        self, *regions: Region, repaint: bool = True, layout: bool = False, recompose: bool = False
    ) -> Self:
        if repaint:
            self._painted = {}
        return super().refresh(*regions, repaint=repaint, layout=layout, recompose=recompose)

    def render_line(self, y: int) -> Strip:
        line = self._lines[y] if y < len(self._lines) else BLANK
        width = self.size.width
        key = (line.plain, tuple(line.spans), width)
        if key not in self._strips:
            [strip] = Visual.to_strips(self, fitted(line, width), width, 1, self.visual_style)
            self._strips[key] = strip
        return self._strips[key]

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()
        self._painted = {}

    def _place_cursor(self, index: int, top: int) -> None:
        self.cursor, self.selected = index, self.ids[index]
        self._show_from(min(index, max(top, index - self.page_rows + 1)))

    def _show_from(self, top: int) -> None:
        self.scroll_y = top
        top = self.top
        shown = range(top, min(len(self.rows), top + self.page_rows))
        lines = [self._line(index) for index in shown]
        if self.header:
            lines.insert(0, self.header.pad_left(MARGIN))
        before, self._lines = self._lines, lines
        changed = [
            Region(0, y, self.room.width + 2 * MARGIN, 1)
            for y, (old, new) in enumerate(zip_longest(before, lines, fillvalue=BLANK))
            if not new.is_same(old)
        ]
        if changed:
            self.refresh(*changed)

    def _line(self, index: int) -> Content:
        line = fitted(self.rows[index], self.room.width)
        if self.ids and self.shows_cursor and index == self.cursor:
            marker = styled("▌", "accent" if self.active else "quiet")
            return row(marker, line, " ").stylize("on $ink-band")
        return line.pad_left(MARGIN)
