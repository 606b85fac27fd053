"""The helpers for wording that widgets need, which import nothing of ours but the views."""

from killgate.core import agent_names
from killgate.core.home import GLOBAL
from killgate.core.text import counted, one_line, plain, span
from killgate.engine.records.votes import dollars

__all__ = ["GLOBAL", "counted", "dollars", "one_line", "plain", "scope_words", "span"]


def scope_words(scope: str) -> str:
    """Name a scope in a sentence: `everything`, `scope fleet` or `agent support`."""
    return "everything" if scope == GLOBAL else agent_names.label(scope)
