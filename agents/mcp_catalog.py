"""Which tools an MCP server marks as read-only.

This is learnt from the lists that the client asks for. When a tool is called that was in none of
them, the proxy asks the server itself, and the client sees nothing of that.
"""

import math
import os
import threading
import time
from collections.abc import Callable
from itertools import count
from queue import Empty, SimpleQueue

from killgate.agents import mcp_messages
from killgate.agents.mcp_messages import ClientMessage, Json

_LISTING_SECONDS = 10.0  # for all the pages. After that, the tool counts as one that writes
_MOST_PAGES = 1000
_MOST_TOOLS = 100_000
# Newer servers announce changes only to a client that subscribes, and give their list a lifetime
# instead. That is usually 0, which would mean a listing for every call.
_SHORTEST_LIFE = 30.0
# What a newer server wants to be told with every request.
_ENVELOPE = (
    mcp_messages.VERSION_KEY,
    "io.modelcontextprotocol/clientCapabilities",
    "io.modelcontextprotocol/clientInfo",
)


class ToolCatalog:
    """Remembers each tool's `readOnlyHint` until the server's list changes."""

    def __init__(self, send_to_server: Callable[[bytes], object]) -> None:
        self.version = 0  # goes up with each change, so that an answer from before it is ignored
        self._send = send_to_server
        self._marks: dict[str, tuple[bool, float]] = {}  # each with the time that it expires
        self._marks_lock = threading.Lock()
        self._listing = threading.Lock()  # one listing serves all the calls that wait for it
        self._id_prefix = f"killgate-{os.urandom(8).hex()}-"
        self._numbers = count()
        self._answers: SimpleQueue[Json | None] = SimpleQueue()

    def is_read_only(self, tool: str) -> bool | None:
        """What is known of a tool without asking. None if nothing is."""
        mark, expires = self._marks.get(tool, (None, 0.0))
        return mark if time.monotonic() < expires else None

    def look_up(self, call: ClientMessage) -> bool:
        """Whether the called tool is read-only. This may wait for the server to list its tools."""
        deadline = time.monotonic() + _LISTING_SECONDS
        with self._listing:
            while (mark := self.is_read_only(call.tool)) is None and time.monotonic() < deadline:
                version = self.version
                self._list(call, version, deadline)
                if self.is_read_only(call.tool) is None:
                    self._remember({call.tool: False}, version, _SHORTEST_LIFE)
            return bool(mark)

    def learn(self, result: object, version: int) -> None:
        """Take in one page of tools, which was asked for at that `version`."""
        if not (isinstance(result, dict) and isinstance(result.get("tools"), list)):
            return
        marks: dict[str, bool] = {}
        for tool in result["tools"]:
            if isinstance(tool, dict) and isinstance(tool.get("name"), str):
                hints = tool.get("annotations")
                is_marked = isinstance(hints, dict) and hints.get("readOnlyHint") is True
                marks[tool["name"]] = is_marked and marks.get(tool["name"], True)
        life = result.get("ttlMs")
        seconds = max(min(life, 10**12) / 1000, _SHORTEST_LIFE) if type(life) is int else math.inf
        self._remember(marks, version, seconds)

    def forget(self) -> None:
        """Drop all that is known, since the server says that its tools have changed."""
        with self._marks_lock:
            self.version += 1
            self._marks.clear()

    def takes(self, answer: Json) -> bool:
        """Keep an answer from the server if it is to the catalog's own request."""
        request = answer.get("id")
        is_ours = isinstance(request, str) and request.startswith(self._id_prefix)
        if is_ours:
            self._answers.put(answer)
        return is_ours

    def stop_waiting(self) -> None:
        """End any listing that is under way, since the server has gone."""
        self._answers.put(None)

    def _remember(self, marks: dict[str, bool], version: int, seconds: float) -> None:
        expires = time.monotonic() + seconds
        with self._marks_lock:
            if len(self._marks) > _MOST_TOOLS:
                self._marks.clear()
            if version == self.version:
                self._marks.update((tool, (mark, expires)) for tool, mark in marks.items())

    def _list(self, call: ClientMessage, version: int, deadline: float) -> None:
        envelope = {key: value for key, value in (call.meta or {}).items() if key in _ENVELOPE}
        params: Json = {"_meta": envelope} if envelope else {}
        for _ in range(_MOST_PAGES):
            result = self._ask(params, deadline)
            self.learn(result, version)
            cursor = result.get("nextCursor") if isinstance(result, dict) else None
            if cursor is None or cursor == params.get("cursor"):
                return
            params["cursor"] = cursor

    def _ask(self, params: Json, deadline: float) -> object:
        request = f"{self._id_prefix}{next(self._numbers)}"
        message = {"jsonrpc": "2.0", "id": request, "method": mcp_messages.LIST, "params": params}
        if not self._send(mcp_messages.encoded(message)):
            return None
        try:
            while True:
                answer = self._answers.get(timeout=max(0.0, deadline - time.monotonic()))
                if answer is None:
                    self.stop_waiting()  # for the next listing too
                    return None
                if answer["id"] == request:  # any other is the late answer to an earlier one
                    return answer.get("result")
        except Empty:
            return None
