"""How long work tells of its progress."""

from collections.abc import Callable

Progress = Callable[[int, int], None]  # how much is done, and of how much


def unwatched(done: int, total: int) -> None:
    """The progress of work that nobody looks at."""
