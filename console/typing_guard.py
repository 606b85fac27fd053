"""Tells a deliberate key from text that was typed or pasted into the wrong window."""

import math

from textual import events

PAUSE = 0.2  # seconds: longer than the gaps within a word, shorter than reading a question


class TypingGuard:
    """Watches the rhythm of the keys. A key that follows text with no pause is typing."""

    def __init__(self) -> None:
        self.is_typing = False  # whether the latest key was typing
        self._last_key_at = -math.inf
        self._text_since_pause = False

    def note(self, event: events.Key | events.Paste, *, moves: bool) -> None:
        """Take in a key. One that only `moves` about is no text, so `j` then `a` may be quick."""
        if event.time - self._last_key_at >= PAUSE:
            self._text_since_pause = False
        self._last_key_at = event.time
        if isinstance(event, events.Paste):
            self.is_typing = self._text_since_pause = True
            return
        self.is_typing = self._text_since_pause
        if (event.is_printable or event.key == "enter") and not moves:
            self._text_since_pause = True

    def forget(self) -> None:
        """The latest key was a deliberate answer, so the next command may follow it at once."""
        self._text_since_pause = False
