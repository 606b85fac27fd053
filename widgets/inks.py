"""The ink and the mark of each state, and how times are written."""

import time
from decimal import Decimal

from killgate.widgets.text import Row, Span, quiet, wrapped

_INKS = {
    "good": "CLEAR PASS authorized pass ok approved done continue ran set running",
    "bad": "HALT TRIGGERED BLOCK SELF-HALT INVALID halted fail breach denied failed kill killed "
    "still_running missing C",
    "warn": "PAUSED WAITING SILENT UNAVAILABLE paused waiting silent unknown pending floor pivot "
    "pivoted unsure ballot frozen skipped left B",
    "accent": "VOTING THINKING voting observing A",
}
_BY_STATE = {state: ink for ink, states in _INKS.items() for state in states.split()}
_MARKS = {"pass": "✓", "fail": "✗", "unknown": "?"}
TONES = {"plain": "text", "quiet": "quiet", "good": "good", "warn": "warn", "bad": "bad"}


def ink_of(state: str) -> str:
    return _BY_STATE.get(state, "quiet")


def word(state: str, text: str = "") -> Span:
    return Span(text or state.replace("_", " "), ink_of(state))


def mark(state: str) -> Span:
    return Span(_MARKS[state], f"{ink_of(state)} bold")


def confidence(value: Decimal) -> str:
    """With two places, so that a column lines up, and more if it has them."""
    return f"{value:.2f}" if value == round(value, 2) else str(value)


def when(at: float, now: float) -> str:
    """The time of day, or for another day its date too."""
    then, today = time.localtime(at), time.localtime(now)
    if then[:3] == today[:3]:
        return time.strftime("%H:%M:%S", then)
    return time.strftime("%m-%d %H:%M" if then.tm_year == today.tm_year else "%Y-%m-%d", then)


def dated(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at))


def advice(width: int, state: str, step: str = "") -> list[Row]:
    """For a pane with nothing to show: how things stand, and what to do next."""
    if step and len(state) + len(step) + 1 <= width:
        return [[quiet(f"{state} "), Span(step, "accent")]]
    return wrapped(state, width, "quiet") + (wrapped(step, width, "accent") if step else [])


def excerpt(text: str, most: int | None) -> str:
    if most is None or len(text) <= most:
        return text
    return f"{text[:most]}… ({len(text) - most:,} more characters; Enter shows all)"
