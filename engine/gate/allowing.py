"""The gate's fast path: a call that a rule allows needs no transaction, and nothing is synced.

It can only say yes. It repeats, in a quicker form, the checks that outrank an `allow` rule, and if
any of them might object, the call takes the whole way through the gate. What the ledger says of a
scope is remembered until the ledger's head moves, and for a second at most, since time alone can
end a thesis's window. A pause is seen by the very next call.
"""

import os
import time

from msgspec import Struct

from killgate.core import agent_names, fastpath
from killgate.core.durations import DAY
from killgate.engine.gate import checks, patterns
from killgate.engine.gate.call_log import CallLog
from killgate.engine.gate.request import Decision
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.records import directives, escalations, holds, retries, scope_totals
from killgate.engine.records.actions import Action
from killgate.engine.records.calls import Then
from killgate.engine.records.directives import Directive
from killgate.engine.records.escalations import Answer, Asked
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.workspace.workspace import Workspace
from killgate.rules import rate_limits
from killgate.rules.tool_call import ToolCall
from killgate.store.errors import LedgerError
from killgate.store.reader import Reader

_GOOD_FOR = 1.0  # seconds
_FINE_STEP = 0.1  # seconds; well over a step of the clock where file times have fractions
_COARSE_STEP = 3.0  # and where they do not
_MOST_ANSWERS = 200  # that are looked through for denials
_MOST_REMEMBERED = 10_000

# If CHECKS has any other above `allowed_by_rule`, the fast path lets nothing through.
_REPEATED_CHECKS = {
    checks.paused,
    checks.forbidden_by_directive,
    checks.thesis_undecided,
    checks.over_budget,
    checks.denied_by_operator,
    checks.outcome_unknown,
    checks.denied_by_rule,
    checks.over_limit,
}


class _ScopeState(Struct, kw_only=True):
    """What the ledger said of one scope when its head was `head`."""

    head: object
    snapshot: Snapshot
    applied: Applied
    policy_copy: object  # changes with each `apply`
    is_open: bool  # no hold, thesis or budget stands in the way
    held: frozenset[str]  # the scopes with a recorded hold, which include those of agents
    directives: list[Directive]  # those with a pattern
    unpaused: dict[str, int] = {}  # by agent: when the home had last changed, with no flag set
    tools_in_question: frozenset[str] | bool | None = None  # True means all; None until needed


class FastPath:
    """Lets through, on the record, the calls that a rule allows and nothing else stands against."""

    def __init__(self, workspace: Workspace, log: CallLog) -> None:
        self._workspace = workspace
        self._log = log
        self._repeats_every_check = checks.above_allow_rules() <= _REPEATED_CHECKS
        self._home = str(workspace.home.path)
        self._head_file = str(workspace.home.head)
        self._home_changed = (0, 0.0)  # the folder's time, and when that was first seen
        self._states: dict[str, _ScopeState] = {}
        self._asked: dict[str, tuple[str, str | None]] = {}  # by escalation: its topic and tool

    def allow(
        self, call: ToolCall, scope: str, agent: str, default: Then, action: Action | None = None
    ) -> Decision | None:
        """Return the decision if the call may run now, or None to send it through the gate.

        Directives and denials are matched against `action`. If none is given, any that might apply
        sends the call through the gate. Raises KillgateError if the call cannot be recorded.
        """
        if not self._repeats_every_check:
            return None
        known = self._states.get(scope)
        match = known.applied.rulebook.judge(call, default) if known else None
        if known and match and not match.allows and known.policy_copy == self._policy_copy():
            return None  # without a look at the ledger, which the gate is about to read anyway
        now = self._workspace.clock()
        try:
            state = self._state(scope, now)
            if match is None or state is not known:
                match = state.applied.rulebook.judge(call, default)
            if not (match.allows and state.is_open) or self._is_disputed(state, call, action):
                return None
        except LedgerError:
            return None  # the gate says why, unless there is a pause to report
        if self._is_paused(state, scope, agent):
            return None
        exhausted = rate_limits.take(self._home, match.limits, self._workspace.clock)
        if exhausted:
            return None
        call_id = self._log.allowed(state.applied, call, scope, agent, match, default, action)
        return Decision(
            status="authorized",
            scope=scope,
            cycle=None,
            note=checks.allowed_note(match),
            policy=state.applied.id,
            rule=match.rule,
            call=call_id,
        )

    def _is_paused(self, state: _ScopeState, scope: str, agent: str) -> bool:
        """Look at the flags, unless no file has come or gone in the home since the last look.

        A file system's clock moves in steps, so a flag that is set just after another change may
        leave the folder's time as it was. Only a look that comes well after that time counts.
        """
        changed = os.stat(self._home).st_ctime_ns
        if state.unpaused.get(agent) == changed:
            return False
        step = _FINE_STEP if changed % 10**9 else _COARSE_STEP
        seen, since = self._home_changed
        if seen != changed:
            self._home_changed = (changed, time.monotonic())
        is_settled = seen == changed and time.monotonic() - since > step
        if agent and agent_names.flag_scope(agent) in state.held:
            return True
        if agent_names.is_paused(self._home, agent) or fastpath.is_paused(self._home, scope):
            return True
        if is_settled:
            state.unpaused[agent] = changed
        return False

    def _state(self, scope: str, now: float) -> _ScopeState:
        workspace = self._workspace
        # Read before the ledger is, so that a commit in between only causes one more look.
        is_shared = workspace.ledger.backend.shared
        head = workspace.read().head if is_shared else _content(self._head_file)
        state = self._states.get(scope)
        if state and state.head == head and abs(now - state.snapshot.now) < _GOOD_FOR:
            return state
        policy_copy = self._policy_copy()
        snapshot = workspace.snapshot()
        reader = snapshot.reader
        applied = workspace.applied(reader)
        workspace.ledger.require_whole()
        scope_totals.require_live(reader, scope)
        state = self._states[scope] = _ScopeState(
            head=head,
            snapshot=snapshot,
            applied=applied,
            policy_copy=policy_copy,
            is_open=checks.scope_is_open(snapshot, applied, scope)
            and not checks.thesis_is_due(snapshot, scope),
            held=frozenset(hold.scope for hold in holds.recorded(reader)),
            directives=[one for one in directives.standing(reader, scope) if one.match],
        )
        return state

    def _policy_copy(self) -> object:
        """What tells one version of the home's copy of the policy from the next."""
        try:
            status = os.stat(f"{self._home}/{fastpath.APPLIED}")
        except OSError:
            return object()  # which equals no other
        return status.st_ino, status.st_mtime_ns, status.st_size

    def _is_disputed(self, state: _ScopeState, call: ToolCall, action: Action | None) -> bool:
        """Whether a directive, a denial or an unknown outcome may stand against the call."""
        if action is None:
            if state.tools_in_question is None:
                state.tools_in_question = self._tools_in_question(state.snapshot)
            is_questioned = state.tools_in_question is True or call.tool in (
                state.tools_in_question or ()
            )
            return is_questioned or bool(state.directives)
        if patterns.objections(state.directives, action):
            return True
        known = state.snapshot.reader
        fresh = Reader(known.backend, known.head)  # or its cache would grow with every call
        _, _, questions = retries.load_for(self._workspace.snapshot(fresh), action)
        return bool(questions)

    def _tools_in_question(self, snapshot: Snapshot) -> frozenset[str] | bool:
        """The tools with a recent denial or an unknown outcome, or True if it could be any."""
        reader = snapshot.reader
        answers = reader.find(Answer.kind, limit=_MOST_ANSWERS, newest_first=True)
        recent = [record.read(Answer) for record in answers if snapshot.now - record.at < DAY]
        if len(recent) == _MOST_ANSWERS:
            return True
        denied = [self._about(reader, one.id) for one in recent if one.status == "denied"]
        pending = [self._about(reader, name) for name in reader.members(escalations.PENDING)]
        unknown = [(topic, tool) for topic, tool in pending if topic == "outcome"]
        return frozenset(tool for _, tool in denied + unknown if tool is not None)

    def _about(self, reader: Reader, escalation: str) -> tuple[str, str | None]:
        about = self._asked.get(escalation)
        if about is None:
            about = ("", None)
            for record in reader.find(Asked.kind, key=escalations.key(escalation), limit=1):
                asked = record.read(Asked)
                about = (asked.topic, asked.action.tool if asked.action else None)
            if len(self._asked) > _MOST_REMEMBERED:
                self._asked.clear()
            self._asked[escalation] = about
        return about


def _content(path: str) -> bytes:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return b""
    try:
        return os.read(descriptor, 200)
    finally:
        os.close(descriptor)
