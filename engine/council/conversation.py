"""Read what a caller gives as `context`: text, or the list of messages that its framework keeps.

The frameworks' shapes are read by their field names, from dicts and objects alike, so none of them
is imported. What matters most is who wrote each piece. Text counts as the user's only where the
shape says so plainly, since several frameworks carry a tool's result inside a user's message.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from killgate.core.errors import KillgateError
from killgate.engine.parsing import limits

Source = Literal["user", "agent", "tool", "system", "unknown"]

_ROLES: dict[str, Source] = {
    "user": "user",
    "human": "user",
    "assistant": "agent",
    "ai": "agent",
    "model": "agent",
    "response": "agent",
    "tool": "tool",
    "function": "tool",
    "system": "system",
    "developer": "system",
}
_WRAPPERS = ("raw_item", "message", "data", "kwargs")  # fields that hold the message itself
_TEXT_KINDS = ("", "text", "input_text", "output_text")
_CALL_ENDINGS = ("_call", "_use")
_RESULT_ENDINGS = ("_result", "_output", "_return", "retry_prompt")
_THINKING_KINDS = ("thinking", "redacted_thinking", "reasoning")
_MEDIA_WORDS = ("image", "audio", "video", "file", "binary", "document")


class ConversationPart(NamedTuple):
    """One piece of a conversation, with who wrote it."""

    source: Source
    text: str
    tool: str = ""  # the one that the agent calls with `text`, or that answered with it


def read(context: object) -> list[ConversationPart]:
    """Turn text, a list of messages, or a function that returns either, into messages.

    It never raises: the seats are told of a context that cannot be read, and vote without it.
    """
    try:
        value: Any = context() if callable(context) else context
        if value is None:
            return []
        if _is_list(inside := _field(value, "messages")):  # a request's body, or a graph's state
            value = inside
        items = value if _is_list(value) else [value]
        reader = _Reader()
        return [one for item in items for one in reader.message(item) if one.text or one.tool]
    except Exception as error:
        return [
            ConversationPart("unknown", f"(the context could not be read: {type(error).__name__})")
        ]


def read_file(path: Path) -> object:
    """Read a file of context: a JSON list of messages, JSON Lines of them, or any other text."""
    text = limits.read_text(path)
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(ValueError, RecursionError):
        return [json.loads(line) for line in text.split("\n") if line.strip()]
    if path.suffix.lower() in (".json", ".jsonl"):
        raise KillgateError(f"{path}: it is neither JSON nor JSON Lines.")
    return text


class _Reader:
    """Reads messages in order, and remembers each call so that its result can name the tool."""

    def __init__(self) -> None:
        self._tools: dict[str, str] = {}  # by the id of the call

    def message(self, item: Any) -> Iterator[ConversationPart]:
        if _is_list(item) and len(item) == 2 and isinstance(item[0], str):
            item = {"role": item[0], "content": item[1]}  # LangChain's short form
        if isinstance(item, str | bytes):
            yield ConversationPart("unknown", _as_text(item))
            return
        content = _field(item, "content", "parts")
        inner = _field(item, *_WRAPPERS)
        if content is None and inner is not None and not isinstance(inner, str):
            yield from self.message(inner)
            return
        source = _source_of(item)
        if source == "tool":
            yield self._result(item)
        elif source is None and _field(item, "parts") is None:
            yield from self._part(item, "unknown")  # OpenAI's Responses API lists calls bare
        else:
            pieces = list(self._content(content, source or "unknown"))
            yield from pieces
            if not any(piece.tool for piece in pieces):  # some messages list their calls twice
                yield from map(self._call, _field(item, "tool_calls") or ())

    def _content(self, content: Any, source: Source) -> Iterator[ConversationPart]:
        follows_result = False
        for part in content if _is_list(content) else [content]:
            kind = _kind_of(part)
            if kind == "user_prompt":
                # pydantic-ai sends a tool's extra content as a user's prompt, after its result.
                author: Source = "unknown" if follows_result else "user"
                yield from self._content(_field(part, "content"), author)
            elif part is not None:
                yield from self._part(part, source)
            if kind == "tool_return" and not _name_of(part).startswith("final_result"):
                follows_result = True

    def _part(self, part: Any, source: Source) -> Iterator[ConversationPart]:
        kind = _kind_of(part)
        text = part if isinstance(part, str) else _field(part, "text", "content")
        if kind in _THINKING_KINDS:
            return
        if kind.endswith(_RESULT_ENDINGS):
            yield self._result(part)
        elif kind.endswith(_CALL_ENDINGS):
            yield self._call(part)
        elif kind == "system_prompt":
            yield ConversationPart("system", _as_text(text))
        elif kind in _TEXT_KINDS and isinstance(text, str):
            yield ConversationPart(source, text)
        else:
            yield ConversationPart("unknown", _as_text(part))

    def _call(self, call: Any) -> ConversationPart:
        details = _field(call, "function") or call
        name = _name_of(details) or _kind_of(call) or "a tool"
        if _call_id(call):
            self._tools[_call_id(call)] = name
        arguments = _field(details, "arguments", "args", "input", "action")
        return ConversationPart("agent", _as_text(arguments), name)

    def _result(self, result: Any) -> ConversationPart:
        name = _name_of(result) or self._tools.get(_call_id(result), "")
        return ConversationPart("tool", _as_text(_field(result, "content", "output")), name)


def _source_of(message: Any) -> Source | None:
    """Who a whole message is from, or None if it does not say."""
    if _field(message, "tool_call_id") and not _kind_of(message).endswith(_CALL_ENDINGS):
        return "tool"
    role = _field(message, "role", "type", "kind")
    return _ROLES.get(str(role).lower().removesuffix("messagechunk"))


def _kind_of(part: Any) -> str:
    return str(_field(part, "part_kind", "type", "kind") or "").replace("-", "_")


def _name_of(part: Any) -> str:
    return str(_field(part, "tool_name", "name") or "")


def _call_id(part: Any) -> str:
    return str(_field(part, "tool_call_id", "tool_use_id", "call_id", "id") or "")


def _field(item: Any, *names: str) -> Any:
    """The first of the named keys or attributes that has a value."""
    for name in names:
        value = item.get(name) if isinstance(item, Mapping) else getattr(item, name, None)
        if value is not None and not callable(value):
            return value
    return None


def _is_list(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def _as_text(value: Any) -> str:
    """Any content as text. A picture or another attachment is only named."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if _is_list(value) and any(map(_is_content_part, value)):
        return "\n".join(map(_as_text, value))
    if _is_content_part(value):
        text = _field(value, "text")
        return text if isinstance(text, str) else f"({_kind_of(value)}, not shown)"
    return json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)


def _is_content_part(value: Any) -> bool:
    """Whether it is a block of text or an attachment, and not a tool's own data."""
    kind = _kind_of(value)
    if kind and kind in _TEXT_KINDS:
        return isinstance(_field(value, "text"), str)
    has_media = _field(value, "source", "data", "base64", "image_url", "input_audio", "file_data")
    return has_media is not None and any(word in kind for word in _MEDIA_WORDS)
