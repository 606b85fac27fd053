"""Textual's command palette, filled from the table of commands."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from textual.command import CommandPalette, Hit, Hits, Provider
from textual.content import Content
from textual.widgets import Input, OptionList
from textual.worker import Worker

from killgate.console import keys
from killgate.themes.catalog import THEMES
from killgate.widgets.text import quiet, row, spread, styled


class _Commands(Provider):
    async def search(self, query: str) -> Hits:
        palette = self.app.screen
        if isinstance(palette, PaletteScreen):
            for index, (command, line) in enumerate(palette.matches(query)):
                run = partial(self.app.run_action, f"click({command!r})")
                yield Hit(1 / (index + 1), line, run, text=query or " ")

    async def discover(self) -> Hits:
        async for hit in self.search(""):
            yield hit


class PaletteScreen(CommandPalette):
    """Finds a command by name. Text that matches none is taken as a cycle or a time to go to."""

    BINDINGS = keys.bindings(keys.FIELD)

    def __init__(self, usable: Mapping[str, str]) -> None:
        """`usable` has the key of each command that can be used now."""
        super().__init__([_Commands], placeholder="Commands, a cycle or a time")
        hidden = ("palette", *keys.GROUPS["Move"], *keys.GROUPS["In a dialog"])
        entries = {
            n: (keys.COMMANDS[n].summary, key) for n, key in usable.items() if n not in hidden
        }
        entries |= {f"theme {name}": (f"theme: {name}", "") for name in THEMES}
        # Commands that act come last, so that Enter on an empty palette is harmless.
        self._entries = dict(sorted(entries.items(), key=lambda entry: entry[0] in keys.ACTING))
        self._moved_for: str | None = None

    @property
    def field(self) -> Input:
        """Where the operator types."""
        return self.query_one(Input)

    def on_mount(self) -> None:
        self.field.cursor_blink = False

    def run_worker(self, *arguments: Any, **options: Any) -> Worker[Any]:
        """A search may outlive a palette that was closed at once. That must not end the app."""
        return super().run_worker(*arguments, **{**options, "exit_on_error": False})

    def matches(self, typed: str) -> list[tuple[str, Content]]:
        """The commands whose name or summary has every word, the best first, each with its row."""
        words, width = typed.lower().split(), min(self.app.size.width, 68) - 8
        found = [
            (command, spread(row(summary), styled(key, "accent bold"), width))
            for command, (summary, key) in self._entries.items()
            if all(word in f"{command} {summary}" for word in words)
        ]
        found.sort(key=lambda match: not match[0].startswith(typed.lower()))
        return found or [(f"visit {typed}", row(quiet("go to the cycle or time "), typed))]

    def move(self, by: int) -> None:
        """Move the highlight."""
        options = self.query_one(OptionList)
        if options.option_count:
            index = (options.highlighted or 0) + by
            options.highlighted = max(0, min(options.option_count - 1, index))
            self._moved_for = self.field.value

    def chosen(self) -> str:
        """The command for Enter. The list on the screen may lag behind quick typing."""
        found = self.matches(self.field.value.strip())
        was_moved = self._moved_for == self.field.value
        index = (self.query_one(OptionList).highlighted or 0) if was_moved else 0
        return found[min(index, len(found) - 1)][0]
