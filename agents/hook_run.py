"""One run of the hook: judge a coding agent's tool call, and record it whatever comes of it.

A call that the rules allow needs only the flags, applied.json and the journal. Any other goes to
the gate, in `hook_council`, which is not even imported until then.
"""

import time

from killgate.agents import conversations
from killgate.core import agent_names, fastpath
from killgate.core.errors import KillgateError
from killgate.lever.lazy_masker import LazyMasker
from killgate.rules import recording, runaways, screening, tool_call
from killgate.rules.rulebook import RuleMatch
from killgate.rules.self_protection import Blocked

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

PAUSED = (
    f"{fastpath.PAUSED} killgate has paused this agent. Stop here and tell the user; do not retry."
)


class HookRun:
    """Takes one call from `program`, which is claude, codex, gemini or cursor."""

    def __init__(self, home: str, program: str, scope: str | None, settings: str | None) -> None:
        self.home = home
        self.agent = program  # until the event names its conversation
        self.call = tool_call.ToolCall("", {}, "")
        self._program = program
        self._scope = scope
        self._settings = settings
        self._policy: screening.HookPolicy | None = None
        self._is_recorded = False

    def scope_is_paused(self) -> bool:
        """Whether a flag stops every agent here, which can be told without reading the call."""
        return any(fastpath.is_paused(self.home, scope) for scope in (fastpath.FLEET, self._scope))

    def read(self, content: bytes) -> None:
        """Take the call from the agent's JSON. Raises KillgateError if it is malformed."""
        event = tool_call.read_event(content)
        self.agent = conversations.name_of(self.home, self._program, event) or self._program
        self.call = tool_call.from_event(event)

    def objection(self, content: bytes, before_the_gate: "Callable[[], None]") -> str | None:
        """Why the call may not run, or None if it may. Raises if it cannot be judged."""
        try:
            self.read(content)
        except KillgateError as error:
            self.record_refusal("malformed", str(error))
            raise
        if agent_names.is_paused(self.home, self.agent):
            self.record_refusal("paused")
            return PAUSED
        self._policy = screening.HookPolicy(self.home)
        try:
            screening.protect(self.home, self.call, self._policy.mirrors, self._settings)
        except Blocked as error:
            self.record_refusal("blocked", str(error), RuleMatch("deny", screening.RULE, ""))
            return f"Blocked by killgate: {error}. Tell the user if it is needed."
        match = self._policy.rulebook.judge(self.call, "allow", in_hook=True)
        if match.allows and self._takes_its_limits(match):
            self._record("allowed", "", match)
            self._count("allowed")
            return None
        before_the_gate()
        from killgate.agents import hook_council

        self._is_recorded = True  # the gate sees to that
        return hook_council.objection(self.home, self._program, self.agent, self._scope, self.call)

    def record_refusal(self, result: str, why: str = "", match: RuleMatch | None = None) -> None:
        """Record a call that is refused, unless that is done. It is refused even if this fails."""
        if self._is_recorded:
            return
        try:
            self._record(result, why, match)
            if match or result == "malformed":  # otherwise the fault is not the agent's
                self._count(result)
        except Exception:
            return

    def _takes_its_limits(self, match: RuleMatch) -> bool:
        if not match.limits:
            return True
        from killgate.rules import rate_limits

        return rate_limits.take(self.home, match.limits, time.time()) is None

    def _record(self, result: str, why: str, match: RuleMatch | None) -> None:
        self._is_recorded = True
        mask = LazyMasker(self.home)
        fields = recording.describe(self.call, mask)
        fields |= recording.judged(result, self.agent, time.time(), match, "allow")
        fields |= {"in_hook": True, "why": why and recording.short(why, mask)}
        parent = fastpath.inherited()
        scope = (parent and parent[1]) or self._scope or fastpath.FLEET
        recording.write_call(self.home, scope, fields)

    def _count(self, result: str) -> None:
        if self.agent == self._program:  # with no id, it may be any number of conversations
            return
        policy = self._policy or screening.HookPolicy(self.home)
        why = runaways.note(
            self.home,
            self.agent,
            runaways.identity(self.call),
            result,
            time.time(),
            repeats=policy.max_repeats,
            halts=policy.max_halts,
        )
        if why:
            from killgate.agents import hook_council

            hook_council.pause_runaway(self.home, self.agent, why)
