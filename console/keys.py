"""The one table of commands. The key bindings, the help and the palette are made from it."""

from collections.abc import Mapping
from typing import NamedTuple

from textual import events
from textual.binding import Binding, BindingType
from textual.keys import Keys

from killgate.core.errors import KillgateError
from killgate.widgets.pages import PAGES

# The places where a key can be pressed: a page, something being read, a question, a text field.
PAGE, READER, QUESTION, FIELD = "page", "reader", "question", "field"
_BROWSING = (PAGE, READER)
_NOT_IN_FIELD = (PAGE, READER, QUESTION)
_ANYWHERE = (*_NOT_IN_FIELD, FIELD)


class ConsoleCommand(NamedTuple):
    """Something that a key, a click or the palette can ask for."""

    keys: str  # the default ones, with spaces between
    summary: str
    places: tuple[str, ...] = (PAGE,)
    needs: str = ""  # "replay", "live" or "what-if"


GROUPS: dict[str, dict[str, ConsoleCommand]] = {
    "Act": {
        "pause": ConsoleCommand("p", "pause; again freezes at once", _NOT_IN_FIELD),
        "pause_scope": ConsoleCommand("P", "pause one scope or agent", _BROWSING),
        "resume": ConsoleCommand("u", "resume", _BROWSING, needs="live"),
        "approve": ConsoleCommand("a", "approve a question", _BROWSING, needs="live"),
        "deny": ConsoleCommand("d", "deny a question", _BROWSING, needs="live"),
        "mark": ConsoleCommand("v", "mark, to answer several", needs="live"),
        "approve_many": ConsoleCommand("A", "approve several", needs="live"),
        "deny_many": ConsoleCommand("D", "deny several", needs="live"),
        "grant": ConsoleCommand("F", "approve for a time", _BROWSING, needs="live"),
        "grants": ConsoleCommand("L", "list and end such approvals", needs="live"),
        "extend": ConsoleCommand("e", "extend a deadline", _BROWSING, needs="live"),
        "undo": ConsoleCommand("U", "undo an agent's call", _BROWSING, needs="live"),
        "job": ConsoleCommand("J", "end, finish or run one job", needs="live"),
        "start_watch": ConsoleCommand("w", "start the watch", needs="live"),
    },
    "Views": {
        **{name: ConsoleCommand(page.KEY, page.SUMMARY) for name, page in PAGES.items()},
        "flips": ConsoleCommand("9", "the what-if, under Stats"),
        "routines": ConsoleCommand("R", "the routines, under Jobs"),
    },
    "Look": {
        "filter": ConsoleCommand("/", "filter, or search the ledger"),
        "scope": ConsoleCommand("s", "look at one scope"),
        "go": ConsoleCommand("g", "go to a cycle or a time"),
        "follow": ConsoleCommand("f", "follow the newest"),
        "copy": ConsoleCommand("c", "copy, also over SSH", _BROWSING),
    },
    "Replay": {
        "replay": ConsoleCommand("r", "replay, or go live again"),
        "earlier": ConsoleCommand("left h", "one record back", needs="replay"),
        "later": ConsoleCommand("right l", "one record on", needs="replay"),
        "cycle_back": ConsoleCommand("[", "previous cycle", needs="replay"),
        "cycle_on": ConsoleCommand("]", "next cycle", needs="replay"),
        "halt_back": ConsoleCommand("N", "previous halt", needs="replay"),
        "halt_on": ConsoleCommand("n", "next halt", needs="replay"),
        "play": ConsoleCommand("space", "play, or stop", needs="replay"),
        "slower": ConsoleCommand("-", "play slower", needs="replay"),
        "faster": ConsoleCommand("+ =", "play faster", needs="replay"),
    },
    "What if": {
        "what_if": ConsoleCommand("i", "what if: other floor or seats"),
        "lower": ConsoleCommand("<", "lower the floor by 0.05", needs="what-if"),
        "higher": ConsoleCommand(">", "raise the floor by 0.05", needs="what-if"),
        "drop_seat": ConsoleCommand("x", "drop a seat, or take it back", needs="what-if"),
    },
    "Move": {
        "up": ConsoleCommand("up k", "up", _ANYWHERE),
        "down": ConsoleCommand("down j", "down", _ANYWHERE),
        "page_up": ConsoleCommand("pageup ctrl+b", "a page up", _ANYWHERE),
        "page_down": ConsoleCommand("pagedown ctrl+f", "a page down", _ANYWHERE),
        "first": ConsoleCommand("home", "the top", _NOT_IN_FIELD),
        "last": ConsoleCommand("end G", "the bottom", _NOT_IN_FIELD),
        "next": ConsoleCommand("tab right l", "next pane or button", _NOT_IN_FIELD),
        "previous": ConsoleCommand("shift+tab left h", "previous pane or button", _NOT_IN_FIELD),
        "open": ConsoleCommand("enter", "open in full", _ANYWHERE),
        "back": ConsoleCommand("escape", "back, or cancel", _ANYWHERE),
    },
    "In a dialog": {
        "yes": ConsoleCommand("y", "confirm", (QUESTION,)),
        "no": ConsoleCommand("n", "cancel", (QUESTION,)),
        "note": ConsoleCommand("m", "add a note to an answer", (QUESTION,)),
        "other": ConsoleCommand("s", "resume another scope", (QUESTION,)),
    },
    "Console": {
        "palette": ConsoleCommand(": ctrl+p", "command palette"),
        "theme": ConsoleCommand("t", "next theme", _BROWSING),
        "bell": ConsoleCommand("b", "bell on or off"),
        "help": ConsoleCommand("? f1", "help", _BROWSING),
        "quit": ConsoleCommand("q ctrl+c", "quit; it changes nothing", _ANYWHERE),
    },
}
COMMANDS = {name: command for group in GROUPS.values() for name, command in group.items()}
ACTING = tuple(GROUPS["Act"])  # these change something, so a read-only console lacks them
DELIBERATE = tuple(name for name in ACTING if COMMANDS[name].needs == "live")  # never by typing
MOVING = (*GROUPS["Views"], "up", "down", "last", "mark")
REPLAY_SHARES = {"earlier": "previous", "later": "next"}  # in replay, the first takes their keys
_NAMED_KEYS = {key.value for key in Keys} | {"space", "backspace"}
_LABELS = {"up": "↑", "down": "↓", "left": "←", "right": "→"}
_LABELS |= {"escape": "esc", "pageup": "pgup", "pagedown": "pgdn"}


def bindings(place: str) -> list[BindingType]:
    """The bindings for a screen. A command's name is its binding's id.

    They have priority, so the app runs each before it reads the next key. That keeps a burst of
    keys over a slow link in order.
    """
    return [
        Binding(command.keys.replace(" ", ","), f"app.key({name!r})", id=name, priority=True)
        for name, command in COMMANDS.items()
        if place in command.places
    ]


class KeyChoices:
    """The keys of every command, with the operator's own choices over the defaults."""

    def __init__(self, rebound: Mapping[str, str]) -> None:
        """Raises KillgateError for a key that does not exist, or that two commands would share."""
        self._keys = {
            name: tuple(map(_checked, rebound.get(name, command.keys).split()))
            for name, command in COMMANDS.items()
        }
        for name in rebound:
            self._require_own_keys(name)

    def as_keymap(self) -> dict[str, str]:
        """For Textual's `set_keymap`. It names every command, or Textual would drop shared keys."""
        return {
            name: ",".join("comma" if key == "," else key for key in keys)
            for name, keys in self._keys.items()
        }

    def commands_of(self, event: events.Key | events.Paste) -> set[str]:
        """The commands that have this key, in any place."""
        if isinstance(event, events.Paste):
            return set()
        key = event.character if event.is_printable and event.key != "space" else event.key
        return {name for name, keys in self._keys.items() if key in keys}

    def labels(self, name: str) -> list[str]:
        """A command's keys, as the screen shows them."""
        return [_LABELS.get(key, key) for key in self._keys[name]]

    def _require_own_keys(self, name: str) -> None:
        if not self._keys[name]:
            raise KillgateError(f"keys.{name} names no key.")
        for other, command in COMMANDS.items():
            if (
                name == other
                or REPLAY_SHARES.get(name) == other
                or REPLAY_SHARES.get(other) == name
            ):
                continue
            shared = set(self._keys[name]) & set(self._keys[other])
            if shared and set(command.places) & set(COMMANDS[name].places):
                raise KillgateError(f"keys.{name}: {min(shared)} is already the key of {other}.")


def _checked(key: str) -> str:
    key = key if len(key) == 1 else {"esc": "escape"}.get(key.lower(), key.lower())
    if len(key) > 1 and key not in _NAMED_KEYS:
        raise KillgateError(f'There is no key {key[:40]!r}. Write one like "x", "f2" or "ctrl+x".')
    return key
