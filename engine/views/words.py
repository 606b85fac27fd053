"""The wording that views share with the widgets, which may not import the lever."""

from killgate.core.home import GLOBAL
from killgate.core.text import counted, one_line, plain, span
from killgate.engine.records.votes import dollars

__all__ = ["GLOBAL", "counted", "dollars", "one_line", "plain", "scope_words", "span"]


def scope_words(scope: str) -> str:
    return "everything" if scope == GLOBAL else f"scope {scope}"
