"""Read what a coding agent's transcript says: the conversation, and the tokens that it used.

Claude Code, Codex and Gemini CLI each write JSON Lines of their own, and promise nothing about
them. So a line that is not understood is passed over.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

_LONGEST_LINE = 8_000_000  # bytes
_START, _END = 500_000, 4_000_000  # of a long transcript, the bytes that are read for messages
_ROLES = {
    **dict.fromkeys(("user", "user_message", "UserMessage"), "user"),
    **dict.fromkeys(("assistant", "gemini", "agent_message", "AgentMessage"), "assistant"),
}
# The programs put text of their own in the user's turn, under tags such as <task-notification>.
# It quotes tools, which could forge the closing tag, so all that follows is taken for theirs.
# Only the tags round a slash command or a shell line hold what the person typed.
_ADDED = r"(?m)^[ \t]*(?:<(?!command-|bash-input>)[a-z]+[-_][\w-]+[\s>]|\[Request interrupted)"
_MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError)
Entry = dict[str, Any]


class ReplyUsage(NamedTuple):
    """The tokens of one reply of a model. A later one with the same `id` takes its place."""

    id: str
    model: str
    tokens_in: int  # those from and to the cache included
    tokens_out: int
    cache_read: int
    cache_write: int = 0


def messages(path: str) -> list[Entry]:
    """What the user and the agent have said, with the agent's calls and their results.

    Only what the person typed has the role `user`. Calls and results have the shapes of OpenAI's
    or Anthropic's API.
    """
    if not os.path.isfile(path):
        return []
    tail = max(_START, os.path.getsize(path) - _END)
    entries = dict(_entries(path, 0, _START))
    entries |= dict(_entries(path, tail))
    found: list[Entry] = []
    seen = set()
    for entry in entries.values():
        with suppress(*_MISSHAPEN):
            for message in _messages_in(entry):
                identity = (message.get("type"), message.get("call_id"))
                # Gemini CLI writes a call again each time that it changes.
                if [message] != found[-1:] and not (all(identity) and identity in seen):
                    seen.add(identity)
                    found.append(message)
    return found


def replies(path: str, offset: int, model: str) -> tuple[list[ReplyUsage], int, str]:
    """The replies from an offset on, the offset after them, and the model then in use."""
    found: dict[str, ReplyUsage] = {}
    end = offset
    for end, entry in _entries(path, offset):  # noqa: B007  (the last `end` is returned)
        with suppress(*_MISSHAPEN):
            if entry["type"] == "turn_context":  # only here does Codex name its model
                model = str(entry["payload"]["model"])
            reply = _reply(entry, model)
            if reply and all(type(count) is int and 0 <= count < 10**12 for count in reply[2:]):
                found[reply.id] = reply
    return list(found.values()), end, model


def _entries(path: str, start: int, stop: float = float("inf")) -> Iterator[tuple[int, Entry]]:
    """Each whole line that starts between two offsets, with the offset of its end."""
    with open(path, "rb") as file:
        file.seek(start)
        while file.tell() <= stop and (line := file.readline(_LONGEST_LINE)):
            if not line.endswith(b"\n") and len(line) < _LONGEST_LINE:
                return  # it is still being written
            try:
                yield file.tell(), msgspec.json.decode(line, type=Entry)
            except (ValueError, RecursionError):
                yield file.tell(), {}


def _messages_in(entry: Entry) -> Iterator[Entry]:
    if entry["type"] == "response_item":  # Codex. Here its own text is mixed with the user's.
        if entry["payload"]["type"].endswith(("_call", "_call_output")):
            yield entry["payload"]
        return
    if entry["type"] == "event_msg":
        entry = entry["payload"].get("item", entry["payload"])
    # In Claude Code these are marked as the user's, though a program or a model wrote them.
    if any(entry.get(mark) for mark in ("isMeta", "isSidechain", "isCompactSummary")):
        return
    role = _ROLES[entry["type"]]
    message = entry.get("message", entry)
    # Gemini CLI adds the files that a prompt names to `content`, and keeps the prompt apart.
    content = entry.get("displayContent") or (
        message if isinstance(message, str) else message["content"]
    )
    parts = [{"text": content}] if isinstance(content, str) else content
    tool_use = list(_tool_use(parts, entry.get("toolCalls") or []))
    if role == "user" and (tool_use or not _is_from_a_person(entry)):
        role = "unknown"
    for text in (part["text"] for part in parts if "text" in part and not part.get("thought")):
        added = re.search(_ADDED, text) if role == "user" else None
        end = added.start() if added else len(text)
        for author, words in ((role, text[:end].strip()), ("unknown", text[end:].strip())):
            if words:
                yield {"role": author, "content": words}
    yield from tool_use


def _is_from_a_person(entry: Entry) -> bool:
    """Claude Code says where a prompt came from. Its older releases and the others do not."""
    origin = entry.get("origin") or {"kind": "human"}
    return bool(origin["kind"] == "human" and entry.get("promptSource") != "system")


def _tool_use(parts: list[Entry], geminis_calls: list[Entry]) -> Iterator[Entry]:
    """The calls and results in one entry of Claude Code or Gemini CLI."""
    for part in parts:
        if part.get("type") in ("tool_use", "tool_result"):
            yield part
        elif result := part.get("functionResponse"):
            output = result["response"].get("output", result["response"])
            yield {"type": "function_call_output", "call_id": result.get("id"), "output": output}
    for call in geminis_calls:
        name, arguments = call["name"], call.get("args")
        yield {"type": "function_call", "call_id": call["id"], "name": name, "args": arguments}
        yield from _tool_use(call.get("result") or [], [])


def _reply(entry: Entry, model: str) -> ReplyUsage | None:
    if entry["type"] == "assistant":
        message = entry["message"]
        usage = message["usage"]
        read = usage.get("cache_read_input_tokens") or 0
        written = usage.get("cache_creation_input_tokens") or 0
        return ReplyUsage(
            id=str(message.get("id") or os.urandom(8).hex()),
            model=str(message["model"]),
            tokens_in=usage["input_tokens"] + read + written,
            tokens_out=usage["output_tokens"],
            cache_read=read,
            cache_write=written,
        )
    if entry["type"] == "gemini":
        tokens = entry["tokens"]
        return ReplyUsage(
            id=str(entry["id"]),
            model=str(entry["model"]),
            tokens_in=tokens["input"],
            tokens_out=tokens["output"] + tokens.get("thoughts", 0),
            cache_read=tokens.get("cached", 0),
        )
    if entry["type"] == "event_msg" and entry["payload"]["type"] == "token_count":
        counts = entry["payload"]["info"]
        usage = counts["last_token_usage"]
        return ReplyUsage(
            id=str(counts["total_token_usage"]["total_tokens"]),  # Codex repeats a count
            model=model,
            tokens_in=usage["input_tokens"],
            tokens_out=usage["output_tokens"],
            cache_read=usage.get("cached_input_tokens", 0),
        )
    return None
