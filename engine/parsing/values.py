"""Kinds of value that many settings share."""

from typing import Annotated

import msgspec
from msgspec import Meta

from killgate.core.home import is_scope


def _spelt(pattern: str, wanted: str) -> Meta:
    """Checked when a file is read, and not again for the policy on record."""
    return Meta(extra={"pattern": pattern, "wanted": wanted})


Argv = Annotated[tuple[str, ...], Meta(min_length=1)]
Words = Annotated[str, Meta(min_length=1)]
_NAME = "a name of up to 100 letters, digits, spaces and _ . : / @ + -"
Name = Annotated[str, _spelt(r"\w[\w\u0300-\u036f.:/@+ -]{0,99}", _NAME)]
_VARIABLE = "the name of a variable in the environment or secrets.env, not its value"
EnvName = Annotated[str, _spelt(r"[A-Za-z_][A-Za-z0-9_]{0,99}", _VARIABLE)]  # its key ends `_env`
Url = Annotated[str, _spelt(r"https?://[^\s/]\S*", "a URL that starts http:// or https://")]


def require_scope(name: str) -> None:
    if not is_scope(name):
        raise ValueError(f"{name!r} is not a scope name; use lower-case letters, digits, _ and -")


# A setting of this type is checked when its file is read. `seconds` gives its value.
Duration = Annotated[str, msgspec.Meta(title="duration")]
