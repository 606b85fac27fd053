"""Put one MCP connection's tool calls to the kill gate, and record how they end."""

import os
import re
import time
from collections.abc import Callable

from killgate.agents.mcp_messages import ClientMessage, Json
from killgate.core import agent_names
from killgate.core.errors import KillgateError
from killgate.engine.records import actions
from killgate.engine.records.decisions import Result
from killgate.engine.service.governed import FAULTS, Decision, Governed
from killgate.rules.tool_call import ToolCall


class ConnectionGate:
    """Knows a connection's scope and agent, and the names that rules have for its tools."""

    def __init__(
        self,
        service: Governed,
        name: str,
        *,
        scope: str,
        agent: str | None = None,
        wait: float = 0.0,
        warn: Callable[[str], None],
    ) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}", name) or "__" in f"{name}_":
            raise KillgateError(
                f"{name[:80]!r} cannot name a server. Use up to 40 letters, digits, - and _, "
                "with no _ at either end and never two in a row."
            )
        if agent is None:
            agent = f"mcp-{name.lower()}-{os.urandom(3).hex()}"
        self.name = name
        self.agent = agent_names.checked(agent)
        self.warn = warn
        self._service = service
        self._scope = scope
        self._wait = wait

    def allow_at_once(self, call: ClientMessage, *, read_only: bool) -> Decision | None:
        """Return the decision if a rule allows the call and that can be told with no waiting."""
        try:
            if not self._service.is_local:
                return None
            return self._service.try_call(
                self._tool(call),
                call.arguments,
                scope=self._scope,
                agent=self.agent,
                default="allow" if read_only else "council",
            )
        except FAULTS:
            return None  # `authorize` meets the same fault, and reports it

    def authorize(
        self,
        call: ClientMessage,
        *,
        read_only: bool,
        given_up: Callable[[], bool],
        is_cancelled: Callable[[], bool],
    ) -> Decision:
        """Take a call through rules, votes and any wait. Raises if it may not even be judged."""
        deadline = time.monotonic() + self._wait
        return self._service.authorize_call(
            self._tool(call),
            call.arguments,
            scope=self._scope,
            agent=self.agent,
            default="allow" if read_only else "council",
            wait=self._wait > 0,
            given_up=lambda: given_up() or is_cancelled() or time.monotonic() > deadline,
            on_wait=self.warn,
            is_cancelled=is_cancelled,
        )

    def record_malformed(self, message: ClientMessage, why: str) -> None:
        """Record a message that was refused without being judged."""
        tool = self._tool(message)
        self._service.record_malformed(self._scope, self.agent, tool, message.arguments or {}, why)

    def record_blocked(self, call: ClientMessage, why: str) -> None:
        """Record a sound call that was stopped before any rule was asked."""
        self._service.record_blocked(self._scope, self.agent, self._as_tool_call(call), why)

    def finish(self, decision: Decision, result: Result, detail: str = "") -> None:
        """Record how a call ended. A fault is only logged, since the client has its answer."""
        try:
            self._service.finish(decision, result, detail)
        except FAULTS as error:
            self.warn(f"How a call ended could not be recorded. {error}")

    def _as_tool_call(self, call: ClientMessage) -> ToolCall:
        arguments = call.arguments if isinstance(call.arguments, dict) else {}
        return ToolCall(self._tool(call), arguments, actions.working_folder())

    def _tool(self, call: ClientMessage) -> str:
        return f"mcp__{self.name}__{call.tool}"


def outcome_of(answer: Json) -> tuple[Result, str]:
    """What the server's answer to a tool call says of how it ended."""
    error, result = answer.get("error"), answer.get("result")
    if error is not None:
        return "failed", str(error.get("message", "") if isinstance(error, dict) else error)
    if not isinstance(result, dict):
        return "unknown", "the server's answer holds no result"
    if result.get("isError"):
        content = result.get("content")
        first = content[0] if isinstance(content, list) and content else None
        return "failed", str(first.get("text", "")) if isinstance(first, dict) else ""
    if result.get("resultType") == "input_required":
        return "done", "the server asked the client for more input"
    if "task" in result or result.get("resultType") == "task":
        return "done", "the server started a task, which may still be running"
    return "done", ""
