"""One run of the hook: judge a coding agent's tool call, and record it whatever comes of it.

A call that the rules allow needs only the flags, applied.json and the journal. Any other goes to
the gate, in `hook_council`, which is not even imported until then.
"""

import time

from killgate.agents import conversations, hook_results
from killgate.core import agent_names, fastpath
from killgate.core.errors import KillgateError
from killgate.lever.lazy_masker import LazyMasker
from killgate.rules import recording, runaways, screening, tool_call
from killgate.rules.hook_judging import HookJudgement
from killgate.rules.rulebook import RuleMatch
from killgate.rules.self_protection import Blocked

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from killgate.engine.records.waiters import Waiter
    from killgate.rules.saves.at_risk import AtRisk

PAUSED = (
    f"{fastpath.PAUSED} killgate has paused this agent. Stop here and tell the user; do not retry."
)


class HookAnswer:
    """What the hook tells the agent. With neither a refusal nor a question, the call may run."""

    def __init__(self, *, refusal: str = "", question: str = "") -> None:
        self.refusal = refusal
        self.question = question  # for the agent to put to the person at its keyboard


class HookRun:
    """Takes one call from `program`, which is claude, codex, gemini or cursor.

    If it `waits`, it holds the call during a pause, and while a person decides.
    """

    def __init__(
        self, home: str, program: str, scope: str | None, settings: str | None, *, waits: bool
    ) -> None:
        self.home = home
        self.program = program
        self.scope = scope
        self.waits = waits
        self.agent = program  # until the event names its conversation
        self.event: dict[str, object] = {}
        self.call = tool_call.ToolCall("", {}, "")
        self.call_id = ""  # one that the report of its result will have too, if there is any
        self.is_recorded = False  # it has a record already, so a later one is not another call
        self.waiter: Waiter | None = None  # kept until the process ends
        self._settings = settings
        self._policy: screening.HookPolicy | None = None
        self._is_recorded = False

    def scope_is_paused(self) -> bool:
        """Whether a flag stops every agent here, which can be told without reading the call."""
        return any(fastpath.is_paused(self.home, scope) for scope in (fastpath.FLEET, self.scope))

    def is_paused(self) -> bool:
        """Whether any flag stops this agent."""
        return self.scope_is_paused() or agent_names.is_paused(self.home, self.agent)

    def read(self, event: dict[str, object]) -> None:
        """Take the call from the agent's JSON. Raises KillgateError if it is malformed."""
        self.event = event
        self.agent = conversations.name_of(self.home, self.program, self.event) or self.program
        self.call = tool_call.from_event(self.event)
        self.call_id = hook_results.call_id(self.home, self.agent, self.event, self.call)

    def answer(self, before_waiting: "Callable[[], None]") -> HookAnswer:
        """Judge the call that was read, and again after each hold. Raises if that fails."""
        while True:
            if self.is_paused():
                self.record_refusal("paused")
                if not self.waits:
                    return HookAnswer(refusal=PAUSED)
                from killgate.agents import holding

                before_waiting()
                if not holding.until_resumed(self):
                    return HookAnswer(refusal=PAUSED)
                self._is_recorded = False
            elif answer := self._judged(before_waiting):
                if not answer.refusal:
                    hook_results.expect_report(
                        self.home, self.agent, self.event, self.call, self.call_id
                    )
                return answer

    def judge(self, unsaved: str = "") -> HookJudgement:
        """Ask the rules in force, about the files as they are now."""
        policy = self._policy or screening.HookPolicy(self.home)
        return HookJudgement(policy.rulebook, policy.builtin_off, self.call, unsaved)

    def save(self, what: "AtRisk", save_id: str = "") -> str:
        """Save what the call would destroy, and return the save's id. Raises SaveError."""
        from killgate.rules.saves import storage

        mask = LazyMasker(self.home)
        command = self.call.command if self.call.is_shell else self._file_call_in_words(what)
        return storage.save(self.home, what, mask(command), self.agent, save_id=save_id)

    def record_result(self) -> None:
        """Record how the call ended, as the event that was read reports it."""
        outcome, detail = hook_results.outcome_of(self.event)
        masked = detail and recording.short(detail, LazyMasker(self.home))
        if self.call_id:
            recording.write_result(
                self.home, self.call_id, self._record_scope(), outcome, time.time(), masked
            )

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

    def _judged(self, before_waiting: "Callable[[], None]") -> HookAnswer | None:
        """Judge the call once. None means that a pause came meanwhile."""
        self._policy = screening.HookPolicy(self.home)
        try:
            self._protect(self._policy)
        except Blocked as error:
            self.record_refusal("blocked", str(error), RuleMatch("deny", screening.RULE, ""))
            why = f"Blocked by killgate: {error}. Tell the user if it is needed."
            return HookAnswer(refusal=why)
        judged = self.judge()
        if judged.match.allows and self._takes_its_limits(judged.match):
            try:
                save_id = self.save(judged.at_risk) if judged.at_risk else ""
            except KillgateError as error:
                judged = self.judge(unsaved=str(error))
            else:
                if self.is_paused():
                    return None
                self._record("allowed", "", judged.match, save_id)
                self._count("allowed")
                return HookAnswer()
        before_waiting()
        from killgate.agents import hook_council

        self._is_recorded = True  # the gate sees to that
        answer = hook_council.answer(self, judged)
        self._is_recorded = answer is not None
        return answer

    def _protect(self, policy: screening.HookPolicy) -> None:
        screening.protect(self.home, self.call, policy.mirrors, self._settings)
        if "undo" in self.call.command and self.call.is_shell:
            from killgate.rules import undo_limits

            undo_limits.check(self.home, self.call, self.agent)

    def _file_call_in_words(self, what: "AtRisk") -> str:
        names = [path.removeprefix(f"{what.project}/") for path in sorted(what.paths)[:3]]
        return " ".join([self.call.tool, *names])

    def _takes_its_limits(self, match: RuleMatch) -> bool:
        if not match.limits:
            return True
        from killgate.rules import rate_limits

        return rate_limits.take(self.home, match.limits, time.time) is None

    def _record(self, result: str, why: str, match: RuleMatch | None, save_id: str = "") -> None:
        self._is_recorded = True
        mask = LazyMasker(self.home)
        fields = recording.describe(self.call, mask)
        fields |= recording.judged(result, self.agent, time.time(), match, "allow")
        fields |= {"in_hook": True, "why": why and recording.short(why, mask)}
        fields |= {"again": self.is_recorded, "save": save_id}
        if result == "allowed" and self.call_id:
            fields["id"] = self.call_id
        recording.write_call(self.home, self._record_scope(), fields)
        self.is_recorded = True

    def _record_scope(self) -> str:
        parent = fastpath.inherited()
        return (parent and parent[1]) or self.scope or fastpath.FLEET

    def _count(self, result: str) -> None:
        if self.agent == self.program:  # with no id, it may be any number of conversations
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
