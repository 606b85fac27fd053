"""A hold's reason is shown to every reader, agents included, so it is masked before it is set."""

from killgate.core.home import Home
from killgate.lever import secrets


def masked(home: Home, reason: str) -> str:
    """Never raises: with secrets.env unreadable, the well-known shapes are still masked."""
    return secrets.masker(home)(reason)
