"""The thing that is judged."""

import os
from collections.abc import Sequence
from hashlib import sha256

import msgspec

from killgate.core.errors import KillgateError
from killgate.engine.reading import strict_json
from killgate.engine.reading.limits import MAX_BYTES

_BINARY = (bytes, bytearray, memoryview)


class Action(msgspec.Struct, frozen=True, omit_defaults=True):
    scope: str
    text: str
    digest: str  # of the exact action, before any masking: what an approval releases
    case: str  # of the command and payload, so that rewording does not reset the attempts
    folder: str = ""
    command: tuple[str, ...] = ()
    payload: str | None = None


def propose(
    scope: str,
    text: str,
    *,
    payload: object = None,
    command: Sequence[str] = (),
    folder: str | None = None,
) -> Action:
    """A payload is text, bytes, or anything that JSON can hold."""
    if not (isinstance(text, str) and text.strip()):
        raise KillgateError("Say in words what the action is.")
    content, legible = (None, None) if payload is None else _as_bytes(payload)
    words, argv = _encoded(text), [_encoded(word) for word in command]
    if len(words) + len(content or b"") + sum(map(len, argv)) > MAX_BYTES:
        raise KillgateError("The action with its payload is over the limit of 1 MB.")
    place = _encoded(_working_folder() if folder is None else folder)
    named = " ".join(text.casefold().split()) if not (argv or content) else ""
    return Action(
        scope,
        _shown(words),
        _digest(scope, words, content, argv, place),
        _digest(scope, _encoded(named), content or None, argv)[:24],
        _shown(place),
        tuple(map(_shown, argv)),
        None if legible is None else _shown(legible),
    )


def _working_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        raise KillgateError(
            "The working folder has been deleted, and an action is tied to its folder. "
            "Change to one that exists."
        ) from None


def _as_bytes(payload: object) -> tuple[bytes, bytes]:
    """Exactly, and as it is to be read."""
    if isinstance(payload, (str, *_BINARY)):
        exact = _encoded(payload) if isinstance(payload, str) else bytes(payload)
        return exact, exact
    try:
        exact = msgspec.json.encode(payload, order="deterministic")
        if len(exact) > MAX_BYTES:
            return exact, exact
        strict_json.loads(exact.decode())
        data = msgspec.to_builtins(payload, builtin_types=_BINARY, order="deterministic")
        return exact, msgspec.json.encode(_legible(data))
    except (TypeError, ValueError, RecursionError) as error:
        raise KillgateError(f"The payload must be text, bytes or JSON data: {error}.") from None


def _legible(value: object) -> object:
    """JSON spells bytes in base64, which would hide them from seats, directives and masks."""
    if isinstance(value, dict):
        return {key: _legible(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_legible(item) for item in value]
    return _shown(bytes(value)) if isinstance(value, _BINARY) else value


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _shown(content: bytes) -> str:
    return content.decode(errors="backslashreplace")


def _digest(*parts: object) -> str:
    return sha256(msgspec.msgpack.encode(parts)).hexdigest()
