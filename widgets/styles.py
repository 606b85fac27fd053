"""The colour and the mark of each state, and how times and confidences are written."""

import time
from decimal import Decimal

from textual.content import Content

from killgate.widgets.text import styled

_STATES = {
    "good": "CLEAR PASS authorized pass ok approved done continue ran set running active",
    "bad": "HALT TRIGGERED BLOCK SELF-HALT INVALID halted fail breach denied failed kill killed "
    "still_running missing blocked malformed C",
    "warn": "PAUSED WAITING SILENT UNAVAILABLE paused waiting silent unknown pending floor pivot "
    "pivoted unsure ballot frozen finishing ended skipped left SHADOW shadow limited B",
    "accent": "VOTING THINKING voting observing A",
}
_COLOURS = {state: colour for colour, states in _STATES.items() for state in states.split()}
_MARKS = {"pass": "✓", "fail": "✗", "unknown": "?"}
# The colour of each tone that the engine's views give to a line.
TONES = {"plain": "text", "quiet": "quiet", "good": "good", "warn": "warn", "bad": "bad"}


def colour_of(state: str) -> str:
    """The theme colour for a vote, a ruling, or the state of a signal, job or thesis."""
    return _COLOURS.get(state, "quiet")


def word(state: str, text: str = "") -> Content:
    """The state's name, or some other text, in the state's colour."""
    return styled(text or state.replace("_", " "), colour_of(state))


def mark(state: str) -> Content:
    """A tick, a cross or a question mark."""
    return styled(_MARKS[state], f"{colour_of(state)} bold")


def confidence(value: Decimal) -> str:
    """With two decimal places, so that a column lines up. It is never rounded."""
    return f"{value:.2f}" if value == round(value, 2) else str(value)


def when(at: float, now: float) -> str:
    """The time of day, or for another day its date too."""
    then, today = time.localtime(at), time.localtime(now)
    if then[:3] == today[:3]:
        return time.strftime("%H:%M:%S", then)
    return time.strftime("%m-%d %H:%M" if then.tm_year == today.tm_year else "%Y-%m-%d", then)


def dated(at: float) -> str:
    """The whole local date and time."""
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at))
