"""A hold's reason is shown to every reader, agents included, so it is masked before it is set."""

import io
from contextlib import suppress

from killgate.core.home import Home
from killgate.core.masking import SHORTEST_SECRET, Masker


def masked(home: Home, reason: str) -> str:
    """Never raises: with secrets.env unreadable, the well-known shapes are still masked."""
    stored: list[str] = []
    with suppress(OSError, ValueError):
        text = home.secrets.read_text("utf-8-sig") if home.secrets.is_file() else ""
        # dotenv is slow to import, and few reasons quote anything in the file.
        starts = range(len(reason) - SHORTEST_SECRET + 1)
        if any(reason[start : start + SHORTEST_SECRET] in text for start in starts):
            from dotenv import dotenv_values

            values = dotenv_values(stream=io.StringIO(text), interpolate=False)
            stored = [value for value in values.values() if value]
    return Masker(stored)(reason)
