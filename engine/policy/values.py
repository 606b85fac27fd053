"""Kinds of value that many settings share."""

from typing import Annotated

from msgspec import Meta

from killgate.lever.home import is_scope

Argv = Annotated[tuple[str, ...], Meta(min_length=1)]
Words = Annotated[str, Meta(min_length=1)]
# A refusal quotes the description in place of the pattern.
Name = Annotated[
    str,
    Meta(
        pattern=r"\A\w[\w\u0300-\u036f.:/@+ -]{0,99}\Z",
        description="a name of up to 100 letters, digits, spaces and _ . : / @ + -",
    ),
]
EnvName = Annotated[  # its key must end in `_env`
    str,
    Meta(
        pattern=r"\A[A-Za-z_][A-Za-z0-9_]{0,99}\Z",
        description="the name of a variable in the environment or secrets.env, not its value",
    ),
]
Url = Annotated[
    str,
    Meta(pattern=r"\Ahttps?://[^\s/]+\S*\Z", description="a URL that starts http:// or https://"),
]


def require_scope(name: str) -> None:
    if not is_scope(name):
        raise ValueError(f"{name!r} is not a scope name; use lower-case letters, digits, _ and -")
