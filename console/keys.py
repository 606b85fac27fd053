"""The one table of commands. It feeds the keys, the hints, the help and the palette."""

from collections.abc import Mapping
from typing import NamedTuple

from textual.events import Key
from textual.keys import Keys

from killgate.core.errors import KillgateError

# Where keys go: to a page, something being read, a question, or a text field.
PAGE, READER, QUESTION, FIELD = "page", "reader", "question", "field"
_CALM = (PAGE, READER)
_UNTYPED = (PAGE, READER, QUESTION)
_ANYWHERE = (*_UNTYPED, FIELD)


class Command(NamedTuple):
    keys: str  # with spaces between
    summary: str
    places: tuple[str, ...] = (PAGE,)
    needs: str = ""  # "replay", "live" or "what-if"
    acts: bool = False  # it changes something, so a read-only console lacks it


GROUPS: dict[str, dict[str, Command]] = {
    "Act": {
        "pause": Command("p", "pause everything, at once", _UNTYPED, acts=True),
        "pause_scope": Command("P", "pause one scope", _CALM, acts=True),
        "resume": Command("u", "resume, or revive", _CALM, "live", True),
        "approve": Command("a", "approve an escalation", _CALM, "live", True),
        "deny": Command("d", "deny an escalation", _CALM, "live", True),
        "extend": Command("e", "extend a deadline", _CALM, "live", True),
        "start_watch": Command("w", "start the watch", needs="live", acts=True),
    },
    "Views": {
        "overview": Command("1", "overview"),
        "council": Command("2", "council: cycles, votes, retries"),
        "theses": Command("3", "theses and verdicts"),
        "health": Command("4", "health: signals, repairs"),
        "inbox": Command("5", "inbox: escalations"),
        "lever": Command("6", "lever: holds, jobs, routines"),
        "ledger": Command("7", "ledger: every record"),
        "stats": Command("8", "stats and scorecards"),
        "flips": Command("9", "what-if results"),
    },
    "Look": {
        "filter": Command("/", "filter, or search the ledger"),
        "scope": Command("s", "look at one scope"),
        "go": Command("g", "go to a cycle or a time"),
        "follow": Command("f", "follow the newest"),
        "copy": Command("c", "copy, also over SSH", _CALM),
    },
    "Replay": {
        "replay": Command("r", "replay, or go live again"),
        "earlier": Command("left h", "one record back", needs="replay"),
        "later": Command("right l", "one record on", needs="replay"),
        "cycle_back": Command("[", "previous cycle", needs="replay"),
        "cycle_on": Command("]", "next cycle", needs="replay"),
        "halt_back": Command("N", "previous halt", needs="replay"),
        "halt_on": Command("n", "next halt", needs="replay"),
        "play": Command("space", "play, or hold", needs="replay"),
        "slower": Command("-", "play slower", needs="replay"),
        "faster": Command("+ =", "play faster", needs="replay"),
    },
    "What if": {
        "what_if": Command("i", "what if: another floor or roster"),
        "lower": Command("<", "lower the floor by 0.05", needs="what-if"),
        "higher": Command(">", "raise the floor by 0.05", needs="what-if"),
        "drop_seat": Command("x", "drop a seat, or take it back", needs="what-if"),
    },
    "Move": {
        "up": Command("up k", "up", _ANYWHERE),
        "down": Command("down j", "down", _ANYWHERE),
        "page_up": Command("pageup ctrl+b", "a page up", _ANYWHERE),
        "page_down": Command("pagedown ctrl+f", "a page down", _ANYWHERE),
        "first": Command("home", "the top", _UNTYPED),
        "last": Command("end G", "the bottom", _UNTYPED),
        "next": Command("tab right l", "next pane or button", _UNTYPED),
        "previous": Command("shift+tab left h", "previous pane or button", _UNTYPED),
        "open": Command("enter", "open in full", _ANYWHERE),
        "back": Command("escape", "back, or cancel", _ANYWHERE),
    },
    "In a question": {
        "yes": Command("y", "confirm", (QUESTION,)),
        "no": Command("n", "cancel", (QUESTION,)),
        "note": Command("m", "add a note to an answer", (QUESTION,)),
        "other": Command("s", "resume another scope", (QUESTION,)),
    },
    "Console": {
        "palette": Command(": ctrl+p", "command palette"),
        "theme": Command("t", "next theme", _CALM),
        "bell": Command("b", "bell on or off"),
        "help": Command("? f1", "help", _CALM),
        "quit": Command("q ctrl+c", "quit; it changes nothing", _ANYWHERE),
    },
}
COMMANDS = {name: command for group in GROUPS.values() for name, command in group.items()}
DELIBERATE = ("resume", "approve", "deny", "extend", "start_watch")  # stray typing never runs these
MOVING = (*GROUPS["Views"], "up", "down", "last")
# In replay the first of each pair takes the keys that they share.
_SHARING = ({"earlier", "previous"}, {"later", "next"})
_NAMED = {key.value for key in Keys} | {"space", "backspace"}
_LABELS = {"up": "↑", "down": "↓", "left": "←", "right": "→", "escape": "esc", "pageup": "pgup"}
_LABELS |= {"pagedown": "pgdn"}


class Keymap:
    def __init__(self, rebound: Mapping[str, str]) -> None:
        """Raises KillgateError for a key that does not exist, or that two commands would share."""
        self.keys = {
            name: tuple(map(_checked, rebound.get(name, command.keys).split()))
            for name, command in COMMANDS.items()
        }
        for name in rebound:
            if not self.keys[name]:
                raise KillgateError(f"keys.{name} names no key.")
            for other, command in COMMANDS.items():
                shared = set(self.keys[name]) & set(self.keys[other])
                meet = set(command.places) & set(COMMANDS[name].places)
                if shared and meet and name != other and {name, other} not in _SHARING:
                    raise KillgateError(
                        f"keys.{name}: {min(shared)} is already the key of {other}."
                    )

    def commands_for(self, event: Key, place: str) -> list[str]:
        """In a text field, a letter is only ever a letter."""
        key = event.character if event.is_printable and event.key != "space" else event.key
        if place == FIELD and event.is_printable:
            return []
        return [n for n, keys in self.keys.items() if key in keys and place in COMMANDS[n].places]

    def labels(self, name: str) -> list[str]:
        return [_LABELS.get(key, key) for key in self.keys[name]]


def _checked(key: str) -> str:
    key = key if len(key) == 1 else {"esc": "escape"}.get(key.lower(), key.lower())
    if len(key) > 1 and key not in _NAMED:
        raise KillgateError(f'There is no key {key[:40]!r}. Write one like "x", "f2" or "ctrl+x".')
    return key
