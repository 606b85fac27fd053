"""Kinds of value that many settings share."""

from typing import Annotated

from msgspec import Meta

from killgate.lever.home import is_scope

Argv = Annotated[tuple[str, ...], Meta(min_length=1)]
Words = Annotated[str, Meta(min_length=1)]
Name = Annotated[str, Meta(pattern=r"\A\w[\w.:/@+ -]{0,99}\Z")]
# The name of a variable in the environment or secrets.env. Its key must end in `_env`.
EnvName = Annotated[str, Meta(pattern=r"\A[A-Za-z_][A-Za-z0-9_]{0,99}\Z")]
Url = Annotated[str, Meta(pattern=r"\Ahttps?://[^\s/]+\S*\Z")]


def require_scope(name: str) -> None:
    if not is_scope(name):
        raise ValueError(f"{name!r} is not a scope name; use lower-case letters, digits, _ and -")
