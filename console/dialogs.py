"""Dialogs. None opens by itself, and each stays tied to what it was opened on."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Input, OptionList

from killgate.console import keys
from killgate.core.errors import KillgateError
from killgate.widgets.bars import Bar
from killgate.widgets.field import text_field
from killgate.widgets.now import Now
from killgate.widgets.page import Document
from killgate.widgets.pane import FRAME, border_label, out_of_sight
from killgate.widgets.state import ScreenState
from killgate.widgets.text import BLANK, advice, joined, paragraph, quiet, row, styled
from killgate.widgets.text_view import Block, TextView

OnAnswer = Callable[[str], Awaitable[None]]
Choices = Sequence[tuple[str, Content]]  # each answer, with the row that stands for it
_MOST_REDRAWN = 500  # rows; a longer text takes too long to wrap again for a countdown
_KEPT_CLEAR = 2  # rows of the screen: the header, where a pause shows, and the footer


class SideCommand(NamedTuple):
    """One more thing that can be done from a question, such as adding a note."""

    command: str
    words: str
    run: Callable[["ConfirmDialog"], Awaitable[None]]


class Dialog(ModalScreen[None], inherit_bindings=False):
    """A document in a frame. Subclasses add widgets, and an `action_NAME` for each command."""

    AUTO_FOCUS = ""
    WIDEST: ClassVar[int] = 90
    COLOUR: ClassVar[str] = "accent"

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document, self.state = document, ScreenState()
        self.closes_on_typing = False  # see TypingGuard
        self.body = TextView()
        self.frame = VerticalGroup(id="frame", classes=f"-{self.COLOUR}")
        self.frame.auto_links = False
        self.frame.border_title = styled(document.title, "text bold")
        self.page_rows = 1  # of the body
        self._blocks: Sequence[Block] | None = None
        self._blocks_at = Now()

    def compose(self) -> ComposeResult:
        with self.frame:
            yield from self.compose_inside()

    def compose_inside(self) -> ComposeResult:
        """The widgets within the frame."""
        yield self.body

    def on_mount(self) -> None:
        self.show(self.state)
        self.watch(self.body, "scroll_y", lambda: self.show(self.state), init=False)

    @property
    def rows_below(self) -> int:
        """How many rows of the body lie under the last one in sight."""
        return self.body.line_count - self.body.scroll_offset.y - self.page_rows

    def show(self, state: ScreenState) -> None:
        """Size the dialog for the screen, and draw it."""
        self.state, screen = state, self.app.size
        outer = min(self.WIDEST, screen.width - 4 if screen.width > 60 else screen.width)
        width = max(8, outer - FRAME.width)
        if self._blocks is None:
            self._blocks, self._blocks_at = self.document.blocks(), state.clock
        self.body.show_blocks(self._blocks, width)
        room = screen.height - _KEPT_CLEAR - FRAME.height
        room -= self.show_controls(width, room)
        self.page_rows = min(self.body.line_count, max(1, room))
        self.frame.styles.width, self.body.styles.height = outer, self.page_rows
        beyond = out_of_sight(self.body.scroll_offset.y, self.rows_below)
        self.frame.border_subtitle = border_label(self.hints(), beyond, outer, self.COLOUR)

    def tick(self, state: ScreenState) -> None:
        """Draw again if a countdown in the text has changed."""
        if self._blocks_at.is_outdated(state.clock) and self.body.line_count < _MOST_REDRAWN:
            self._blocks = None
            self.show(state)

    def show_controls(self, width: int, room: int) -> int:
        """Draw the widgets other than the body, and return how many rows they take."""
        return 0

    def hints(self) -> Content:
        """The keys, for the bottom border."""
        return joined([self.state.hint("back", "close"), self.state.hint("copy", "copy")], "  ")

    def move(self, by: int) -> None:
        """Move down by so many rows, or up if it is negative."""
        self.body.scroll_rows(by)

    def close(self) -> None:
        """Close it, unless another dialog has taken its place."""
        if self.app.screen is self:
            self.app.pop_screen()

    def action_back(self) -> None:
        self.close()

    async def action_open(self) -> None:
        self.close()


class ReaderDialog(Dialog):
    """Something to read in full."""

    BINDINGS = keys.bindings(keys.READER)
    WIDEST = 124


class ConfirmDialog(Dialog):
    """A question, with Cancel focused. If it has options, one must be picked before a yes."""

    BINDINGS = keys.bindings(keys.QUESTION)
    AUTO_FOCUS = "#cancel"
    COLOUR = "warn"

    def __init__(
        self,
        document: Document,
        *,
        verb: str,
        on_yes: OnAnswer,
        options: Mapping[str, str] | None = None,
        picked: str = "",
        side: SideCommand | None = None,
    ) -> None:
        """`on_yes` is given the option that was picked, or an empty string."""
        super().__init__(document)
        self.closes_on_typing = True
        self.note = ""
        self._verb, self._on_yes, self._side = verb, on_yes, side
        self._options = dict(options or {})
        self._list = OptionList(*(BLANK for _ in self._options), compact=True)
        self._list.can_focus, self._list.display = False, bool(options)
        self._list.highlighted = list(self._options).index(picked) if picked else None
        self._note_bar, self._reminder = Bar(), Bar()
        self._cancel = Button(id="cancel", action="app.click('no')", compact=True)
        self._confirm = Button(id="confirm", action="app.click('yes')", compact=True)

    @property
    def picked(self) -> str:
        """The option that is picked, or an empty string."""
        index = self._list.highlighted
        return "" if index is None else list(self._options)[index]

    def compose_inside(self) -> ComposeResult:
        yield from (self.body, self._list, self._note_bar)
        yield HorizontalGroup(self._cancel, self._confirm, self._reminder, id="buttons")

    def show_controls(self, width: int, room: int) -> int:
        for index, (name, meaning) in enumerate(self._options.items()):
            mark, style = ("(•)", "accent bold") if name == self.picked else ("( )", "text")
            prompt = styled(f"{mark} {name}: {meaning}", style)
            self._list.replace_option_prompt_at_index(index, prompt)
        self._list.styles.height = listed = min(len(self._options), max(1, room // 2))
        self._note_bar.show([row(quiet("Note: "), self.note)] if self.note else [])
        must_pick = self._options and not self.picked
        self._reminder.show([styled("pick one first: ↑ ↓", "warn")] if must_pick else [])
        verb = f"{self.state.keys.get('yes', '')} {self._verb}"
        if self.focused is self._confirm:
            self._cancel.label, self._confirm.label = Content("[ Cancel ]"), Content(f"▸ {verb}")
        else:
            self._cancel.label, self._confirm.label = Content("▸ Cancel"), Content(f"[ {verb} ]")
        # The list and the buttons each have a blank row above them.
        return (listed + 1 if listed else 0) + self._note_bar.line_count + 2

    def hints(self) -> Content:
        hints = [self.state.hint("back", "cancel")]
        if self._side:
            hints.append(self.state.hint(self._side.command, self._side.words))
        if self.rows_below > 0:
            hints.append(self.state.hint("page_down", "read on"))
        return joined(hints, "  ")

    def move(self, by: int) -> None:
        if not self._options or abs(by) > 1:
            self.body.scroll_rows(by)
        elif by > 0:
            self._list.action_cursor_down()
        else:
            self._list.action_cursor_up()

    def on_option_list_option_highlighted(self) -> None:
        self.show(self.state)

    def action_next(self) -> None:
        self.set_focus(self._cancel if self.focused is self._confirm else self._confirm)

    async def action_yes(self) -> None:
        if self.picked or not self._options:
            self.close()
            await self._on_yes(self.picked)

    async def action_open(self) -> None:
        if self.focused is self._confirm:
            await self.action_yes()
        else:
            self.close()

    async def action_side(self, command: str) -> None:
        if self._side and self._side.command == command:
            await self._side.run(self)


class PromptDialog(Dialog):
    """Asks for a line of text. If `on_answer` raises KillgateError, it stays and says why."""

    BINDINGS = keys.bindings(keys.FIELD)
    AUTO_FOCUS = "Input"
    WIDEST = 68

    def __init__(self, title: str, *, about: str, on_answer: OnAnswer, example: str = "") -> None:
        super().__init__(Document(title, lambda: [advice(about)] if about else []))
        self.field: Input = text_field(example)
        self._on_answer, self._problem, self._problem_bar = on_answer, "", Bar()

    def compose_inside(self) -> ComposeResult:
        yield from (self.field, self.body, self._problem_bar)

    def show_controls(self, width: int, room: int) -> int:
        self._problem_bar.show(
            paragraph(self._problem, "bad").wrap(width)[:4] if self._problem else []
        )
        return 1 + self._problem_bar.line_count

    def hints(self) -> Content:
        return joined([self.state.hint("open", "go on"), self.state.hint("back", "cancel")], "  ")

    def answer(self) -> str | None:
        """What Enter would answer, or None if there is nothing to answer with."""
        return self.field.value.strip()

    async def action_open(self) -> None:
        answer = self.answer()
        if answer is None:
            return
        try:
            await self._on_answer(answer)
        except KillgateError as error:
            self._problem = str(error)
        else:
            self.close()


class PickerDialog(PromptDialog):
    """A list that narrows as one types. `offer` gives the choices for what has been typed."""

    def __init__(
        self, title: str, *, offer: Callable[[str], Choices], on_answer: OnAnswer, example: str
    ) -> None:
        super().__init__(title, about="", on_answer=on_answer, example=example)
        self._offer, self._answers = offer, list[str]()
        self._offered_for: str | None = None
        self._list = OptionList(compact=True)
        self._list.can_focus = False

    def compose_inside(self) -> ComposeResult:
        yield from super().compose_inside()
        yield self._list

    def show_controls(self, width: int, room: int) -> int:
        if self._offered_for != self.field.value:
            self._offered_for = self.field.value
            choices = self._offer(self.field.value.strip())
            self._answers = [answer for answer, _ in choices]
            self._list.set_options([line for _, line in choices] or [quiet("Nothing matches.")])
            self._list.highlighted = 0 if choices else None
        taken = super().show_controls(width, room)
        self._list.styles.height = listed = max(1, min(len(self._answers), room - taken))
        return taken + listed

    def move(self, by: int) -> None:
        if self._answers:
            index = (self._list.highlighted or 0) + by
            self._list.highlighted = max(0, min(len(self._answers) - 1, index))

    def answer(self) -> str | None:
        return self._answers[self._list.highlighted or 0] if self._answers else None

    async def on_option_list_option_selected(self) -> None:
        await self.app.run_action("click('open')")
