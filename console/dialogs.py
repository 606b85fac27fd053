"""Dialogs. None opens by itself, and each is tied to what it was opened on."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.geometry import Size
from textual.screen import ModalScreen

from killgate.console import keys
from killgate.core.errors import KillgateError
from killgate.widgets import bars
from killgate.widgets.field import Field
from killgate.widgets.now import Now
from killgate.widgets.page import Reading
from killgate.widgets.pane import FRAME, Drawing, Pane
from killgate.widgets.scene import Scene
from killgate.widgets.text import Row, Span, badge, joined, quiet, row, wrapped

Rows = Callable[[int], list[Row]]
Then = Callable[[str], Awaitable[None]]
_MOST_REWRAPPED = 500  # rows


class Aside(NamedTuple):
    """One more thing that can be done from a question."""

    command: str
    words: str
    run: Callable[["Confirm"], Awaitable[None]]


class Dialog(ModalScreen[None]):
    """It leaves the header in sight, so that a pause shows behind it."""

    AUTO_FOCUS = ""
    PLACE: ClassVar[str] = keys.READER
    WIDEST: ClassVar[int] = 90

    def __init__(self, title: str, body: Rows, ink: str = "accent") -> None:
        super().__init__()
        self.heading, self.ink, self._body = title, ink, body
        self.scene = Scene()
        self.closes_on_typing = self.PLACE == keys.QUESTION
        self.pane = Pane("dialog", lambda _: self._drawing)
        self.field: Field | None = None
        self._drawing = Drawing([], [])
        self._wrapped: tuple[int, list[Row]] = (0, [])
        self._wrapped_at = Now()

    def compose(self) -> ComposeResult:
        yield self.pane
        if self.field:
            yield self.field

    def show(self, scene: Scene) -> None:
        self.scene, screen = scene, self.app.size
        width = min(self.WIDEST, screen.width - 4 * (screen.width > 60))
        self._drawing = drawing = self.drawing(max(8, width - FRAME.width))
        needed = max(1, len(drawing.rows)) + bool(drawing.head) + len(drawing.tail) + FRAME.height
        height = max(3, min(needed, screen.height - 2))
        x, y = (screen.width - width) // 2, 1 + max(0, screen.height - 2 - height) // 3
        y = min(y, 3) if self.field else y  # so that it stands still as its list shrinks
        self.pane.styles.offset, self.pane.styles.width = (x, y), width
        if self.field:
            self.field.styles.offset, self.field.styles.width = (x + 2, y + 1), width - FRAME.width
        self.pane.redraw(Size(width, height))

    def tick(self, scene: Scene) -> None:
        """Its body may count down. A very long one takes too long to wrap again."""
        if self._wrapped_at.is_outdated(scene.clock) and len(self._wrapped[1]) < _MOST_REWRAPPED:
            self._wrapped = (0, [])
            self.show(scene)

    def drawing(self, width: int) -> Drawing:
        if self._wrapped[0] != width:
            self._wrapped, self._wrapped_at = (width, self._body(width)), self.scene.clock
        return Drawing(
            [Span(self.heading)], self._wrapped[1], foot=self.offers(width), ink=self.ink
        )

    def offers(self, width: int) -> Row:
        return joined([self.scene.offer("back", "close"), self.scene.offer("copy", "copy")], "  ")

    def text(self) -> str:
        return Reading(self.heading, self._body).text()

    def move(self, by: int) -> None:
        self.pane.move(by)

    async def act(self, command: str) -> None:
        if command in ("back", "open"):
            self.close()

    def close(self) -> None:
        if self.app.screen is self:
            self.app.pop_screen()


class Reader(Dialog):
    WIDEST = 124

    def __init__(self, reading: Reading) -> None:
        super().__init__(*reading)


class Confirm(Dialog):
    """Cancel has the focus. With options, nothing is confirmed until one is picked."""

    PLACE = keys.QUESTION

    def __init__(
        self,
        title: str,
        body: Rows,
        verb: str,
        then: Then,
        *,
        options: Mapping[str, str] | None = None,
        picked: str = "",
        aside: Aside | None = None,
    ) -> None:
        super().__init__(title, body, "warn")
        self._verb, self._then, self._aside = verb, then, aside
        self._options, self._picked = dict(options or {}), picked
        self._armed = False  # the focus has been moved to the verb
        self.note = ""

    def drawing(self, width: int) -> Drawing:
        drawing, tail = super().drawing(width), list[Row]([[]])
        for name, what in self._options.items():
            on = name == self._picked
            text = f"{'(•)' if on else '( )'} {name}: {what}"
            tail.append([Span(text, "accent bold" if on else "text", f"option {name}")])
        tail += [[quiet("Note: "), Span(self.note)]] * bool(self.note) + [[]] * (len(tail) > 1)
        ready = self._picked or not self._options
        verb = f"{self.scene.keys.get('yes', '')} {self._verb}"
        buttons = [
            _button("Cancel", "no", "accent", focused=not self._armed),
            _button(verb, "yes", "warn" if ready else "quiet", focused=self._armed),
            None if ready else Span("pick one first: ↑ ↓", "warn"),
        ]
        drawing.tail = [*tail, joined(buttons, "  ")]
        return drawing

    def offers(self, width: int) -> Row:
        offers = [self.scene.offer("back", "cancel")]
        offers += [self.scene.offer(*self._aside[:2])] if self._aside else []
        offers += [self.scene.offer("page_down", "read on")] * bool(self.pane.beyond())
        return bars.hints(offers, [], width - 12)[1:]

    def move(self, by: int) -> None:
        names = list(self._options)
        if not names or abs(by) > 1:
            self.pane.move(by)
        elif self._picked:
            self._picked = names[(names.index(self._picked) + by) % len(names)]
        else:
            self._picked = names[min(0, by)]

    async def act(self, command: str) -> None:
        if command.startswith("option "):
            self._picked = command.removeprefix("option ")
        elif command in ("next", "previous"):
            self._armed = not self._armed
        elif self._aside and command == self._aside.command:
            await self._aside.run(self)
        elif command == "yes" or (command == "open" and self._armed):
            if self._picked or not self._options:
                self.close()
                await self._then(self._picked)
        elif command in ("no", "back", "open"):
            self.close()


class Prompt(Dialog):
    """If `then` refuses what was typed, the dialog stays and says why."""

    PLACE = keys.FIELD
    WIDEST = 68

    def __init__(self, title: str, about: str, then: Then, *, example: str = "") -> None:
        super().__init__(title, lambda width: wrapped(about, width, "quiet"))
        self.field = self.typed = Field(placeholder=example)
        self._then, self._problem = then, ""

    def drawing(self, width: int) -> Drawing:
        drawing = super().drawing(width)
        drawing.head = [Span(" ")]  # where the field lies
        drawing.tail = wrapped(self._problem, width, "bad")[:4] if self._problem else []
        return drawing

    def offers(self, width: int) -> Row:
        return joined([self.scene.offer("open", "go on"), self.scene.offer("back", "cancel")], "  ")

    def answer(self) -> str | None:
        return self.typed.value.strip()

    async def act(self, command: str) -> None:
        if command == "back":
            self.close()
        elif command == "open" and (answer := self.answer()) is not None:
            try:
                await self._then(answer)
            except KillgateError as error:
                self._problem = str(error)
            else:
                self.close()


class Picker(Prompt):
    """A list that narrows as one types. `offer` gives the choices for a text, each with its row."""

    def __init__(
        self,
        title: str,
        offer: Callable[[str], Sequence[tuple[str, Row]]],
        then: Then,
        example: str,
    ) -> None:
        super().__init__(title, "", then, example=example)
        self._offer, self._offered_for = offer, ""
        self.pane.active = True

    def drawing(self, width: int) -> Drawing:
        if self._offered_for != self.typed.value:
            self._offered_for = self.typed.value
            self.pane.release()
        drawing, choices = super().drawing(width), self._offer(self.typed.value.strip())
        drawing.rows = [line for _, line in choices] or [[quiet("Nothing matches.")]]
        drawing.ids = [name for name, _ in choices]
        return drawing

    def answer(self) -> str | None:
        self.show(self.scene)
        return None if self.pane.selected is None else str(self.pane.selected)


def _button(text: str, command: str, ink: str, *, focused: bool) -> Row:
    if focused:
        return [badge(f"▸ {text}", ink, command)]
    return row(Span(f"[ {text} ]", f"{ink} bold", command))
