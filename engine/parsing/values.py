"""Kinds of value that many settings share."""

from typing import Annotated

from msgspec import Meta

from killgate.core.home import is_scope


def _matching(pattern: str, wanted: str) -> Meta:
    """Mark text that must match a pattern when a file is read, though not once it is on record."""
    return Meta(extra={"pattern": pattern, "wanted": wanted})


_NAME = "a name of up to 100 letters, digits, spaces and _ . : / @ + -"
_VARIABLE = "the name of a variable in the environment or secrets.env, not its value"

Argv = Annotated[tuple[str, ...], Meta(min_length=1)]
Words = Annotated[str, Meta(min_length=1)]
Name = Annotated[str, _matching(r"\w[\w\u0300-\u036f.:/@+ -]{0,99}", _NAME)]
# A setting of this type must have a key that ends in `_env`, for its value to be masked.
EnvName = Annotated[str, _matching(r"[A-Za-z_][A-Za-z0-9_]{0,99}", _VARIABLE)]
Url = Annotated[str, _matching(r"https?://[^\s/]\S*", "a URL that starts http:// or https://")]
# Text such as "30m", checked when its file is read. `durations.seconds` gives its value.
Duration = Annotated[str, Meta(title="duration")]


def require_scope(name: str) -> None:
    """Raise ValueError unless `name` is valid as a scope's name."""
    if not is_scope(name):
        raise ValueError(f"{name!r} is not a scope name; use lower-case letters, digits, _ and -")
