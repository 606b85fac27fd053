"""Help and the palette, both made from the live keys; the theme and the bell."""

from typing import TYPE_CHECKING

from killgate.console import keys
from killgate.console.dialogs import Picker, Reader
from killgate.console.keys import COMMANDS, GROUPS
from killgate.themes.catalog import THEMES
from killgate.widgets.page import Reading
from killgate.widgets.text import Row, Span, fitted, heading, quiet, row, spread, wrapped

if TYPE_CHECKING:
    from killgate.console.app import Console

_COLUMN = 35
_FILTER = (
    'Words must all occur; "quotes" keep them together, and a bare number is a cycle. '
    "Terms: scope:main  seat:qwen  status:halted  kind:vote  since:2h  until:03:00"
)
_GATE = (
    "VOTING: seats are thinking. CLEAR: every seat said a confident yes. HALT: one did not. "
    "TRIGGERED: one says that a rule is broken. On a confidence bar, the cross is the floor."
)


class Guide:
    def __init__(self, app: "Console") -> None:
        self._app = app

    async def help(self) -> None:
        await self._app.ask(Reader(Reading("Help", self._help)))

    async def palette(self) -> None:
        app = self._app
        entries = {
            name: (command.summary, app.keymap.labels(name)[0])
            for name, command in COMMANDS.items()
            if name in app.stage.scene.keys and keys.PAGE in command.places
            if name != "palette" and name not in GROUPS["Move"]
        }
        entries |= {f"theme {name}": (f"theme: {name}", "") for name in THEMES}
        # Enter on an empty palette must be harmless.
        entries = dict(sorted(entries.items(), key=lambda entry: entry[0] in GROUPS["Act"]))

        def offer(typed: str) -> list[tuple[str, Row]]:
            words = typed.lower().split()
            found = [
                n for n, (text, _) in entries.items() if all(w in f"{n} {text}" for w in words)
            ]
            found.sort(key=lambda name: not name.startswith(typed.lower()))
            width = min(app.size.width - 8, 60)
            rows = [(n, spread(row(entries[n][0]), [_key(entries[n][1])], width)) for n in found]
            return rows or [(f"visit {typed}", row(quiet("go to the cycle or time "), typed))]

        async def chosen(command: str) -> None:
            picker.close()
            await app.perform(command)

        picker = Picker("Commands", offer, chosen, "a command, a cycle or a time")
        await app.ask(picker)

    def theme(self, name: str = "") -> None:
        app, names = self._app, list(THEMES)
        app.theme = name or names[(names.index(app.theme) + 1) % len(names)]
        app.say(f"Theme: {app.theme}." + " NO_COLOR hides it." * app.no_color)
        app.deeds.remember("theme", app.theme)

    def bell(self) -> None:
        app = self._app
        app.preferences.bell = on = not app.preferences.bell
        app.say("The bell rings when something new needs you." if on else "The bell is off.")
        app.deeds.remember("bell", on)

    def _help(self, width: int) -> list[Row]:
        app, blocks = self._app, list[list[Row]]()
        across = max(1, min(3, width // _COLUMN))
        each = min(60, width // across)
        for title, group in GROUPS.items():
            shown = {name: c for name, c in group.items() if not (c.acts and app.read_only)}
            labels = {name: " ".join(app.keymap.labels(name)[:2]) for name in shown}
            margin = max(map(len, labels.values()), default=0) + 2
            rows = [row(fitted([_key(labels[n])], margin), c.summary) for n, c in shown.items()]
            blocks += [[[Span(title, "text bold")], *rows, []]] if rows else []
        columns: list[list[Row]] = [[] for _ in range(across)]
        for block in blocks:
            min(columns, key=len).extend(block)
        rows = [
            row(*(fitted(column[y] if y < len(column) else [], each) for column in columns))
            for y in range(max(map(len, columns)) - 1)
        ]
        rows += heading("Filters") + wrapped(_FILTER, width, "quiet")
        return rows + heading("The kill gate") + wrapped(_GATE, width, "quiet")


def _key(label: str) -> Span:
    return Span(label, "accent bold")
