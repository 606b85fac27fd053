"""A line of text being typed."""

from textual import events
from textual.binding import Binding
from textual.widgets import Input

_ACTIONS = {binding.key: binding.action for binding in Binding.make_bindings(Input.BINDINGS)}
_LONGEST = 1000


class Field(Input):
    """It is handed its keys and acts at once, so a burst over a slow link keeps its order."""

    def __init__(self, value: str = "", placeholder: str = "") -> None:
        super().__init__(value, placeholder, max_length=_LONGEST, select_on_focus=False)
        self.cursor_blink = False  # it would wake an idle console

    async def take(self, event: events.Key | events.Paste) -> None:
        if isinstance(event, events.Paste):
            words = " ".join(event.text[:_LONGEST].split())
            self._type("".join(letter for letter in words if letter.isprintable()))
        elif event.is_printable and event.character:
            self._type(event.character)
        elif action := _ACTIONS.get(event.key):
            await self.run_action(action)

    def _type(self, text: str) -> None:
        self.replace(text, *self.selection)
