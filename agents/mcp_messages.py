"""Read and write MCP's messages, which are JSON-RPC, one to a line.

The server gets the client's own bytes, so a line passes only if every JSON reader would take it to
mean the same. Readers differ on repeated keys, on the case of keys and on what ends a line.
"""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple

from killgate.engine.parsing import strict_json

CALL = "tools/call"
LIST = "tools/list"
CANCELLED = "notifications/cancelled"
LIST_CHANGED = "notifications/tools/list_changed"
# From the protocol of July 2026 on, each request names its version under this key of `_meta`.
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
INTERNAL_ERROR = -32603

MAX_LINE = 64 << 20  # results carry whole images and files
_TOO_LONG = "it is over the limit of 64 MB"
_EDGE = 1000  # bytes at each end of an unreadable line in which its id is looked for

_ID = rb'"id"\s*:\s*(-?\d{1,30}|"[\w.:-]{0,200}")'
_OTHER_FIELD = rb'"(?:jsonrpc|method)"\s*:\s*"[^"]*"'
_LEADING_ID = re.compile(rb"\A\s*\{(?:\s*%b\s*,)*\s*%b\s*," % (_OTHER_FIELD, _ID))
_TRAILING_ID = re.compile(rb",\s*%b(?:\s*,\s*%b)*\s*\}\s*\Z" % (_ID, _OTHER_FIELD))

_AS_PAIRS = json.JSONDecoder(object_pairs_hook=tuple)  # so that repeated keys show
# NaN and 1e999 mean different things to each reader, and this refuses to write them.
_FINITE_ONLY = json.JSONEncoder(allow_nan=False, check_circular=False)

RequestId = int | str
Json = dict[str, Any]


class ClientMessage(NamedTuple):
    """What the proxy needs to know of one message from the client."""

    id: RequestId | None = None  # None unless it is a request with a usable id
    method: str = ""  # empty in an answer to the server
    tool: str = ""
    arguments: object = None
    meta: Json | None = None
    cancels: RequestId | None = None
    problem: str = ""  # why it must not reach the server
    error_code: int = INVALID_REQUEST


def read_lines(stream: BinaryIO) -> Iterator[bytes]:
    """Yield each line with its line break. The middle of one that is over the limit is dropped."""
    while line := stream.readline(MAX_LINE + 1):
        piece, end = line, b""
        while piece and not piece.endswith(b"\n"):
            piece = stream.readline(1 << 20)
            end = (end + piece)[-_EDGE:]
        yield line + end if piece else line + end + b"\n"


def read_client_line(line: bytes) -> tuple[list[ClientMessage], bool]:
    """Return the messages in a line, and whether they came as a batch."""
    try:
        if len(line) > MAX_LINE:
            raise ValueError(_TOO_LONG)
        if b"\r" in line.rstrip():
            raise ValueError("it has a carriage return inside, where a server may split it")
        text = line.decode()
        value = _AS_PAIRS.decode(text)
    except (ValueError, RecursionError) as error:
        return [_unreadable(line, error)], False
    if not isinstance(value, list):
        message = _from_pairs(value)
        is_sound_call = message.method == CALL and not message.problem
        return [_with_arguments(message, text) if is_sound_call else message], False
    batch = [_from_pairs(item) for item in value]
    problems = [message.problem for message in batch if message.problem]
    if any(message.method == CALL for message in batch):
        problems.insert(0, "it came in a batch with a tool call. Send each call by itself")
    if problems:
        batch = [message._replace(problem=problems[0]) for message in batch]
    return batch, True


def read_server_line(line: bytes) -> list[Json]:
    """Return the messages in a line, or raise ValueError with the reason why it is garbage."""
    if len(line) > MAX_LINE:
        raise ValueError(_TOO_LONG)
    try:
        value = json.loads(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        raise ValueError("it is not JSON") from None
    batch = value if isinstance(value, list) else [value]
    for message in batch:
        if not (isinstance(message, dict) and message.keys() & {"method", "result", "error"}):
            raise ValueError("it is not a JSON-RPC message")
    return batch


def as_id(value: object) -> RequestId | None:
    """Return the value if MCP allows it as a request's id."""
    return value if isinstance(value, int | str) and not isinstance(value, bool) else None


def tool_error(call: ClientMessage, text: str) -> Json:
    """The answer to a tool call that failed, which the client shows to its model."""
    result = {"content": [{"type": "text", "text": text}], "isError": True}
    if call.meta and VERSION_KEY in call.meta:
        result["resultType"] = "complete"
    return {"jsonrpc": "2.0", "id": call.id, "result": result}


def protocol_error(request: RequestId | None, code: int, text: str) -> Json:
    """The answer to a request that failed, if that is no tool call."""
    return {"jsonrpc": "2.0", "id": request, "error": {"code": code, "message": text}}


def log_message(text: str) -> Json:
    """A notification that tells the client of a fault which no request is waiting to hear of."""
    params = {"level": "error", "logger": "killgate", "data": text}
    return {"jsonrpc": "2.0", "method": "notifications/message", "params": params}


def encoded(message: Json | list[Json]) -> bytes:
    """A message or a batch as one line."""
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


def _from_pairs(value: object) -> ClientMessage:
    if not isinstance(value, tuple):
        return ClientMessage(problem="it is not a JSON object")
    fields = dict(value)
    method = fields.get("method", "")
    params = _table(fields.get("params"))
    problem = _ambiguity(value, ("id", "method", "params"))
    request = as_id(fields.get("id")) if "method" in fields else None
    if not isinstance(method, str):
        return ClientMessage(id=request, problem="its method is not text")
    if _loosely(method) != CALL:
        cancels = as_id(params.get("requestId")) if method == CANCELLED else None
        return ClientMessage(id=request, method=method, cancels=cancels, problem=problem)
    name = params.get("name")
    if method != CALL:
        problem = f"its method must be spelt {CALL}"
    elif "id" not in fields:
        problem = "a tool call needs an id, and this one was sent as a notification"
    elif request is None:
        problem = "its id must be text or a whole number"
    elif not (isinstance(name, str) and name):
        problem = "it names no tool"
    return ClientMessage(
        id=request,
        method=CALL,
        tool=name if isinstance(name, str) else "",
        meta=_table(params.get("_meta")),
        problem=problem or _ambiguity(fields["params"], ("name", "arguments")),
    )


def _with_arguments(call: ClientMessage, text: str) -> ClientMessage:
    try:
        params = strict_json.loads_data(text)["params"]
        _FINITE_ONLY.encode(params)
    except ValueError as error:
        return call._replace(problem=f"its arguments cannot be read: {error}")
    arguments, meta = params.get("arguments"), params.get("_meta")
    if not isinstance(arguments, dict | None):
        return call._replace(arguments=arguments, problem="its arguments must be a JSON object")
    return call._replace(arguments=arguments or {}, meta=meta if isinstance(meta, dict) else None)


def _ambiguity(pairs: Iterable[tuple[str, object]], meaningful: tuple[str, ...]) -> str:
    seen = set()
    for key, _ in pairs:
        loose = _loosely(key)
        if loose in seen:
            return f"the key {loose[:60]!r} is given twice"
        if loose in meaningful and key != loose:
            return f"the key {key[:60]!r} must be spelt {loose}"
        seen.add(loose)
    return ""


def _loosely(word: str) -> str:
    """A word as the most forgiving reader takes it: Go ignores case, and C stops at a NUL."""
    return word.partition("\0")[0].strip().casefold()


def _table(value: object) -> Json:
    return dict(value) if isinstance(value, tuple) else {}


def _unreadable(line: bytes, error: Exception) -> ClientMessage:
    """Find the id of a request that cannot be parsed, or its sender would wait for ever."""
    start, end = line[:_EDGE], line[-_EDGE:]
    found = _LEADING_ID.search(start) or _TRAILING_ID.search(end)
    request: RequestId | None = None
    if found and b'"method"' in start + end:
        request = found[1][1:-1].decode() if found[1].startswith(b'"') else int(found[1])
    if isinstance(error, RecursionError):
        problem = "it is nested too deeply"
    elif isinstance(error, json.JSONDecodeError | UnicodeDecodeError):
        problem = f"it is not JSON in UTF-8 ({error})"
    else:
        problem = str(error)
    return ClientMessage(id=request, problem=problem, error_code=PARSE_ERROR)
