"""Replay recorded calls under other rules. It calls no seat and writes nothing."""

import os
from collections import Counter, defaultdict, deque
from pathlib import Path

from msgspec import Struct, field

from killgate.core.errors import KillgateError
from killgate.core.masking import MASK_START
from killgate.core.text import one_line
from killgate.engine.history.past_calls import PastCall, Treatment, past_calls
from killgate.engine.policy import applied_policy
from killgate.engine.policy.settings import Policy
from killgate.engine.records import call_text
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.workspace import config_file
from killgate.rules.rate_limits import RateLimit
from killgate.rules.rulebook import Rulebook, RuleMatch
from killgate.rules.tool_call import ToolCall
from killgate.store.backend import Progress, ignore_progress

_EXAMPLES = 3
_GRAVEST_FIRST: tuple[Treatment, ...] = ("deny", "limited", "ask", "council", "save", "allow")


class ChangedCall(Struct, frozen=True, kw_only=True):
    """One call that the other rules would have treated otherwise."""

    seq: int
    at: float
    scope: str
    cycle: int | None
    agent: str
    tool: str
    call: str  # in one line
    was: Treatment
    would_be: Treatment
    rule: str  # the one that would decide; empty if none would match
    why: str
    shadow: bool  # it would have been stopped, and shadow mode let it run
    uncertain: bool  # a rule looks at something that was clipped or masked


class ChangeGroup(Struct, kw_only=True):
    """The calls that one rule would change in the same way."""

    was: Treatment
    would_be: Treatment
    rule: str
    calls: int = 0
    shadow: int = 0
    uncertain: int = 0
    tools: Counter[str] = field(default_factory=Counter)
    agents: Counter[str] = field(default_factory=Counter)
    listed: list[ChangedCall] = []  # all of them, or else a few that differ


class RulesReplay(Struct, frozen=True, kw_only=True):
    """What other rules would have done with the recorded calls."""

    calls: int  # that the rules decided
    settled_earlier: int  # by a pause, a directive, a denial or self-protection, or malformed
    first: float | None
    last: float | None
    before: dict[Treatment, int]
    after: dict[Treatment, int]
    changed: int
    uncertain: int  # among all the calls, changed or not
    groups: tuple[ChangeGroup, ...]
    unused_rules: tuple[str, ...]  # those that would have decided no call
    has_seats: bool  # if not, what goes to the council comes to the operator
    council_differs: bool  # the file changes the council too, which is not tried


def replay(
    snapshot: Snapshot,
    path: Path,
    scope: str | None = None,
    *,
    list_all: bool = False,
    progress: Progress = ignore_progress,
) -> RulesReplay:
    """Judge every recorded call by the rules in a file, which need hold nothing else."""
    policy = config_file.read_policy(path)
    judge = _OtherRules(policy)
    transitions: Counter[tuple[Treatment, Treatment, str]] = Counter()
    groups: dict[tuple[Treatment, Treatment, str], ChangeGroup] = {}
    settled = uncertain = 0
    first = last = None
    for past in past_calls(snapshot.reader, scope, progress):
        if past.was is None:
            settled += 1
            continue
        would_be, match = judge.treat(past)
        if past.is_repeat:  # it is counted already, and only now takes its place in a limit
            continue
        first, last = min(first or past.at, past.at), max(last or 0, past.at)
        change = (past.was, would_be, match.rule)
        transitions[change] += 1
        is_uncertain = judge.is_uncertain(past)
        uncertain += is_uncertain
        if would_be != past.was:
            if change not in groups:
                groups[change] = ChangeGroup(was=past.was, would_be=would_be, rule=match.rule)
            _add(groups[change], past, match.why, is_uncertain=is_uncertain, list_all=list_all)
    before, after = Counter[Treatment](), Counter[Treatment]()
    for (was, would_be, _), count in transitions.items():
        before[was] += count
        after[would_be] += count
    used = {rule for _, _, rule in transitions} | judge.limited_rules()
    council = applied_policy.in_force(snapshot.reader, snapshot.node).policy.council
    return RulesReplay(
        calls=transitions.total(),
        settled_earlier=settled,
        first=first,
        last=last,
        before={name: before[name] for name in reversed(_GRAVEST_FIRST)},
        after={name: after[name] for name in reversed(_GRAVEST_FIRST)},
        changed=sum(group.calls for group in groups.values()),
        uncertain=uncertain,
        groups=tuple(sorted(groups.values(), key=_gravity)),
        unused_rules=tuple(rule.name for rule in policy.rules if rule.name not in used),
        has_seats=bool(council.seats),
        council_differs=policy.council not in (council, Policy().council),
    )


class _OtherRules:
    """Judges calls in the order in which they were made, and keeps the limits as it goes."""

    def __init__(self, policy: Policy) -> None:
        self._rulebook: Rulebook = applied_policy.rulebook_of(policy)
        self._off = policy.builtin.off
        self._hook_asks = bool(policy.hook.ask)
        self._environment = dict(os.environ)  # read once, as it is slow to read
        # By a host and a rule, the times at which its latest calls started.
        self._starts: defaultdict[tuple[str, str], deque[float]] = defaultdict(deque)

    def treat(self, past: PastCall) -> tuple[Treatment, RuleMatch]:
        try:
            match = self._rulebook.judge(
                past.call,
                past.default,
                in_hook=past.in_hook,
                built_in=_built_in(past, self._off),
                environment=self._environment,
            )
        except KillgateError as error:  # as in life, a line that cannot be read is refused
            return "deny", RuleMatch("deny", "", str(error))
        if match.then == "deny" or not match.limits:
            return match.then, match
        for limit in match.limits:
            if self._is_full(limit, past):
                return "limited", RuleMatch("deny", limit.rule, f"it is over {limit.text}")
        # What the seats or a person would say of a call that is new to them is taken to be yes.
        if match.allows or past.was_authorized or match.then != past.was:
            for limit in match.limits:
                self._starts[past.record.host, limit.rule].append(past.at)
        return match.then, match

    def limited_rules(self) -> set[str]:
        """Name the rules whose limit has counted a call, even if a stricter rule decided it."""
        return {rule for _, rule in self._starts}

    def is_uncertain(self, past: PastCall) -> bool:
        """Whether a rule looks at a part of the call that the record does not have whole."""
        if not (past.is_clipped or MASK_START in past.record.data):
            return False
        marks = (MASK_START, "…") if past.is_clipped else (MASK_START,)
        return any(mark in str(part) for part in self._parts_read(past) for mark in marks)

    def _parts_read(self, past: PastCall) -> list[object]:
        call = past.call
        parts: list[object] = [call.without_prose()] if past.in_hook and self._hook_asks else []
        for rule in self._rulebook.rules:
            if rule.covers_tool(call.tool):
                parts += [call.command, call.argv] if rule.commands else []
                parts += [_argument(call, condition.name) for condition in rule.conditions()]
        return parts

    def _is_full(self, limit: RateLimit, past: PastCall) -> bool:
        starts = self._starts[past.record.host, limit.rule]
        while starts and starts[0] + limit.seconds <= past.at:
            starts.popleft()
        return len(starts) >= limit.count


def _built_in(past: PastCall, off: tuple[str, ...]) -> list[RuleMatch]:
    """The built-in rules look at files as they were then, so what they said is taken as it was."""
    is_on = past.rule not in off and past.rule.partition(".")[0] not in off
    if past.is_built_in and is_on and past.was in ("save", "council"):
        return [RuleMatch(past.was, past.rule, "a built-in rule matched")]
    return []


def _argument(call: ToolCall, path: str) -> object:
    """The argument that a dotted path leads into, or else the mark of those that were left out."""
    return call.input.get(path) or call.input.get(path.partition(".")[0], call.input.get("…"))


def _add(
    group: ChangeGroup, past: PastCall, why: str, *, is_uncertain: bool, list_all: bool
) -> None:
    tool = past.call.tool
    group.calls += 1
    group.shadow += past.in_shadow
    group.uncertain += is_uncertain
    group.tools[tool] += 1
    group.agents[past.agent] += 1
    if list_all or len(group.listed) < _EXAMPLES:
        text = one_line(call_text.in_one_line(past.call, past.text))
        if list_all or all(text != example.call for example in group.listed):
            changed = ChangedCall(
                seq=past.record.seq,
                at=past.at,
                scope=past.record.scope,
                cycle=past.cycle,
                agent=past.agent,
                tool=tool,
                call=text,
                was=group.was,
                would_be=group.would_be,
                rule=group.rule,
                why=one_line(why),
                shadow=past.in_shadow,
                uncertain=is_uncertain,
            )
            group.listed.append(changed)


def _gravity(group: ChangeGroup) -> tuple[int, int]:
    return _GRAVEST_FIRST.index(group.would_be), -group.calls
