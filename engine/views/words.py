"""The helpers for wording that widgets need, which import nothing of ours but the views."""

from collections.abc import Iterable

from killgate.core import agent_names
from killgate.core.home import GLOBAL
from killgate.core.text import counted, one_line, plain, span
from killgate.engine.records.votes import dollars

__all__ = [
    "CALL_LABELS",
    "GLOBAL",
    "arguments_in_brief",
    "counted",
    "dollars",
    "one_line",
    "plain",
    "scope_words",
    "span",
]

CALL_LABELS = ("Tool", "Arguments")  # those of an action's sources that must be seen first
_LONGEST_BRIEF = 400  # characters


def scope_words(scope: str) -> str:
    """Name a scope in a sentence: `everything`, `scope fleet` or `agent support`."""
    return "everything" if scope == GLOBAL else agent_names.label(scope)


def arguments_in_brief(sources: Iterable[tuple[str, str]]) -> str:
    """Put the arguments among an action's sources on one line. Empty if it has none."""
    lines = dict(sources).get("Arguments", "")[:_LONGEST_BRIEF].split("\n")
    return one_line(", ".join(map(str.strip, lines)), _LONGEST_BRIEF)
