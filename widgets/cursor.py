"""The selection in a list whose rows come and go."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass


@dataclass
class ListCursor:
    """Stays on the id of its row, wherever that row moves to."""

    ids: Sequence[Hashable] = ()
    index: int = 0
    selected: Hashable = None  # the id under the cursor
    follows: bool = False  # it stays on the first row until it is moved
    pinned: bool = False  # the operator put it where it is
    active: bool = False  # the keys go to this list

    @property
    def is_shown(self) -> bool:
        """Whether its row is marked."""
        return bool(self.ids) and (self.active or self.pinned)

    def replace_rows(self, ids: Sequence[Hashable], *, follows: bool) -> int:
        """Take new rows, and return by how many the cursor has moved with its id."""
        self.ids, self.follows, before = ids, follows, self.index
        if not ids:
            self.release()
            return 0
        index = 0
        if self.pinned or (self.active and not follows):
            index = ids.index(self.selected) if self.selected in ids else self.index
        self._place(index)
        return self.index - before

    def select(self, index: int) -> None:
        """Put it on a row, or on the nearest that there is."""
        self._place(index)
        self.pinned = self.index > 0 or not self.follows

    def release(self) -> None:
        """Go back to the first row."""
        self.selected, self.pinned, self.index = None, False, 0

    def _place(self, index: int) -> None:
        self.index = max(0, min(index, len(self.ids) - 1))
        self.selected = self.ids[self.index]
