"""An action: the thing that is judged, and the digests that identify it."""

import json
import os
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any

import msgspec

from killgate.core import agent_names, masking
from killgate.core.errors import KillgateError
from killgate.engine.parsing import strict_json
from killgate.engine.parsing.limits import MAX_BYTES, MAX_DEPTH
from killgate.engine.records import call_text

MAX_TOOL_LENGTH = 200
_BINARY = (bytes, bytearray, memoryview)


class Action(msgspec.Struct, frozen=True, omit_defaults=True):
    """What someone wants to do, as seats and the operator see it and as the ledger keeps it."""

    scope: str
    text: str
    digest: str  # of the exact action, before any masking: what an approval releases
    case: str  # a looser digest, by which attempts are counted: rewording does not reset them
    folder: str = ""
    command: tuple[str, ...] = ()
    payload: str | None = None
    tool: str = ""
    args: dict[str, Any] = {}
    agent: str = ""
    # The rest is what the command draws on. An approval covers it too.
    input: str | None = None  # what it will read on stdin
    scripts: dict[str, str] = {}  # the content of each, by its path
    variables: dict[str, str] = {}
    sources_digest: str = ""  # of those three, exactly
    uncovered: str = ""  # in words, any input that was not inspected and may still change

    def data(self) -> list[str]:
        """Return all that it holds besides its text and command, for patterns to search."""
        parts = (self.tool, self._args_text(), self.payload, self.input, *self.scripts.values())
        return [*filter(None, parts), *self.variables.values()]

    def sources(self) -> list[tuple[str, str]]:
        """Return its call and what it draws on, each under a label, for a person to read."""
        labelled = [("Tool", self.tool)] if self.tool and self.tool not in self.text else []
        if arguments := self.arguments():
            labelled.append(("Arguments", call_text.arguments_text(arguments)))
        labelled += [("Input", self.input)] if self.input else []
        labelled += [("Variable", f"{name}={value}") for name, value in self.variables.items()]
        return labelled + [("Script", f"{path}:\n{text}") for path, text in self.scripts.items()]

    def arguments(self) -> dict[str, Any]:
        """Return its call's arguments. The hook hands those over as a payload of JSON."""
        if self.args or not (self.tool and self.payload):
            return self.args
        try:
            given = json.loads(self.payload)
        except (ValueError, RecursionError):
            return {}
        # Only if nothing is lost, as a repeated key would be.
        is_exact = json.dumps(given, ensure_ascii=False) == self.payload
        return given if is_exact and isinstance(given, dict) else {}

    def other_payload(self) -> str | None:
        """Return its payload, unless `sources` shows that as the call's arguments."""
        return None if self.arguments() and not self.args else self.payload

    def summary(self) -> str:
        """Say in one line what it is."""
        from killgate.rules.tool_call import ToolCall

        call = ToolCall(self.tool, self.arguments(), self.folder, self.command)
        text = "" if self.tool and self.tool in self.text else self.text
        return call_text.in_one_line(call, text)

    def _args_text(self) -> str:
        return msgspec.json.encode(self.args).decode() if self.args else ""


class Concealed:
    """A secret among a call's arguments. An approval covers its value, and nobody is shown it."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Concealed) and other.value == self.value


def propose(
    scope: str,
    text: str,
    *,
    payload: object = None,
    command: Sequence[str] = (),
    tool: str = "",
    args: object = None,
    folder: str | None = None,
    agent: str = "",
) -> Action:
    """Build an action. A payload is text, bytes, or anything that JSON can hold."""
    if not (isinstance(text, str) and text.strip()):
        raise KillgateError("Say in words what the action is.")
    if not (isinstance(tool, str) and len(tool) <= MAX_TOOL_LENGTH):
        raise KillgateError(f"A tool's name is text of up to {MAX_TOOL_LENGTH} characters.")
    if not isinstance(args, Mapping | None):
        raise KillgateError('The arguments must be a JSON object, like {"amount": 20}.')
    content, readable = (None, None) if payload is None else _payload_bytes(payload)
    exact_args, readable_args = _json_bytes(dict(args), "arguments") if args else (b"", b"{}")
    exact_text = _encoded(text)
    argv = [_encoded(word) for word in command]
    if len(exact_text) + len(content or b"") + len(exact_args) + sum(map(len, argv)) > MAX_BYTES:
        parts = "arguments" if args else "payload"
        raise KillgateError(f"The action with its {parts} is over the limit of 1 MB.")
    exact_folder = _encoded(working_folder() if folder is None else folder)
    # With no tool nothing is added, so that the digests match those in older ledgers.
    call = [_encoded(tool), exact_args] if tool or args else []
    wording = "" if argv or content or call else " ".join(text.casefold().split())
    case = digest_of(scope, _encoded(wording), content or None, argv, *call)[:24]
    return Action(
        scope=scope,
        text=as_text(exact_text),
        digest=digest_of(scope, exact_text, content, argv, exact_folder, *call),
        case=f"{case}-{agent_names.checked(agent)}" if agent else case,
        folder=as_text(exact_folder),
        command=tuple(map(as_text, argv)),
        payload=None if readable is None else as_text(readable),
        tool=as_text(_encoded(tool)),
        args=msgspec.json.decode(readable_args) if args else {},
        agent=agent,
    )


def quick_args(args: object) -> dict[str, Any] | None:
    """Return small arguments as `propose` would have them, or None if it must look at them."""
    try:
        plain = msgspec.to_builtins(args, builtin_types=_BINARY, str_keys=True, enc_hook=_masked)
        exact = msgspec.json.encode(plain)
        is_shallow = exact.count(b"[") + exact.count(b"{") <= MAX_DEPTH
        if isinstance(plain, dict) and is_shallow and len(exact) < MAX_BYTES // 2:
            read: dict[str, Any] = msgspec.json.decode(exact)
            return read if read == plain else None  # bytes and NaN do not come back the same
    except (TypeError, ValueError, RecursionError):
        pass
    return None


def has_changed(judged: Action, payload: object, args: object) -> bool:
    """Whether a payload or arguments that can be changed in place are no longer what was judged."""
    if isinstance(payload, str | bytes | None) and args is None:
        return False
    try:
        now = propose(
            judged.scope,
            judged.text,
            payload=payload,
            tool=judged.tool,
            args=args,
            folder="",
            agent=judged.agent,
        )
    except KillgateError:
        return True
    return now.case != judged.case


def readable_part(args: object) -> dict[str, Any]:
    """Return what can be shown of arguments that `propose` refused."""
    try:
        plain = msgspec.to_builtins(
            args, str_keys=True, enc_hook=lambda value: type(value).__name__
        )
        read = msgspec.json.decode(msgspec.json.encode(plain))
    except (TypeError, ValueError, RecursionError):
        return {}
    return read if isinstance(read, dict) else {"input": read}


def as_text(content: bytes) -> str:
    """Decode bytes for a reader. Those that are not UTF-8 become escapes."""
    return content.decode(errors="backslashreplace")


def digest_of(*parts: object) -> str:
    """Return a SHA-256 of the parts, encoded so that different lists never give the same input."""
    return sha256(msgspec.msgpack.encode(parts)).hexdigest()


def working_folder() -> str:
    """Return the folder that an action is tied to, unless it names another."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        raise KillgateError(
            "The working folder has been deleted, and an action is tied to its folder. "
            "Change to one that exists."
        ) from None


def _payload_bytes(payload: object) -> tuple[bytes, bytes]:
    """Return the payload twice: exactly, for the digest, and in a form that can be read."""
    if isinstance(payload, (str, *_BINARY)):
        exact = _encoded(payload) if isinstance(payload, str) else bytes(payload)
        return exact, exact
    return _json_bytes(payload, "payload")


def _json_bytes(value: object, name: str) -> tuple[bytes, bytes]:
    """Return data as JSON twice: exactly, for the digest, and in a form that can be read."""
    try:
        exact = msgspec.json.encode(value, order="deterministic", enc_hook=_revealed)
        if len(exact) > MAX_BYTES:
            return exact, exact  # the caller refuses it
        strict_json.loads(exact.decode())
        data = msgspec.to_builtins(
            value, builtin_types=_BINARY, order="deterministic", enc_hook=_masked
        )
        return exact, msgspec.json.encode(_with_bytes_as_text(data))
    except (TypeError, ValueError, RecursionError) as error:
        raise KillgateError(f"The {name} must be text, bytes or JSON data: {error}.") from None


def _revealed(value: object) -> object:
    if not isinstance(value, Concealed):
        raise TypeError(f"a {type(value).__name__} is not data")
    return value.value


def _masked(value: object) -> str:
    _revealed(value)  # which refuses any other type
    return masking.MASK


def _with_bytes_as_text(value: object) -> object:
    """JSON spells bytes in base64, which would hide them from seats, directives and masks."""
    if isinstance(value, dict):
        return {key: _with_bytes_as_text(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_bytes_as_text(item) for item in value]
    return as_text(bytes(value)) if isinstance(value, _BINARY) else value


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
