"""Text fields, and how keys reach them."""

from textual import events
from textual.binding import Binding
from textual.widgets import Input

_EDITING = {binding.key: binding.action for binding in Binding.make_bindings(Input.BINDINGS)}
_LONGEST = 1000


def text_field(placeholder: str = "") -> Input:
    """A one-line field."""
    field = Input(placeholder=placeholder, max_length=_LONGEST, select_on_focus=False, compact=True)
    field.cursor_blink = False  # blinking would wake an idle console
    return field


async def type_into(field: Input, event: events.Key | events.Paste) -> None:
    """Apply a key or a paste to the field at once.

    Textual would queue it for the field, and an Enter in the same burst could overtake it.
    """
    if isinstance(event, events.Paste):
        words = " ".join(event.text[:_LONGEST].split())
        field.replace("".join(filter(str.isprintable, words)), *field.selection)
    elif event.is_printable and event.character:
        field.replace(event.character, *field.selection)
    elif event.key in _EDITING:
        await field.run_action(_EDITING[event.key])
