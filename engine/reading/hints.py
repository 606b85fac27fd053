"""What to say of a name that is not known."""

from collections.abc import Iterable


def did_you_mean(word: str, choices: Iterable[str], likeness: float = 0.6) -> str:
    """A sentence that names the nearest choice, or "" if none is near."""
    from difflib import get_close_matches

    close = get_close_matches(word[:100], list(choices), n=1, cutoff=likeness)
    return f"Did you mean {close[0]}?" if close else ""
