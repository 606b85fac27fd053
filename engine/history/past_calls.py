"""Read back every call and decision that the rules judged, in the order in which they were made."""

import heapq
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from killgate.engine.policy.applied_policy import Applied
from killgate.engine.records import decisions
from killgate.engine.records.calls import Call, Then
from killgate.engine.records.decisions import Proposal, Ruling
from killgate.rules.rulebook import HOOK_ASK
from killgate.rules.tool_call import ToolCall
from killgate.store.backend import Progress
from killgate.store.reader import PAGE, Reader
from killgate.store.record import Record

# What the rules do with a call: a rule's `then`, or `limited` past a rule's limit.
Treatment = Literal["allow", "save", "council", "ask", "deny", "limited"]
_MOST_OUT_OF_ORDER = 10_000  # calls are recorded late, but hardly ever by more than this many


class PastCall(Struct, gc=False, kw_only=True):
    """One call, or one decision on words alone, and what the rules of its time did with it."""

    record: Record
    at: float
    call: ToolCall
    was: Treatment | None  # None if something that comes before the rules settled it
    rule: str
    text: str = ""
    agent: str = ""
    cycle: int | None = None
    default: Then = "council"
    in_hook: bool = False
    is_built_in: bool = False  # true of `rule`
    is_clipped: bool = False
    is_repeat: bool = False  # it waited and was judged again
    was_authorized: bool = True  # so it counted against the limits
    in_shadow: bool = False  # it would have been stopped, and ran


def past_calls(reader: Reader, scope: str | None, progress: Progress) -> Iterator[PastCall]:
    """Yield them by when they were made, in memory that does not grow with the ledger."""
    waiting: list[tuple[float, int, PastCall]] = []
    for past in _PastReader(reader).as_recorded(scope, progress):
        entry = (past.at, past.record.seq, past)
        if len(waiting) < _MOST_OUT_OF_ORDER:
            heapq.heappush(waiting, entry)
        else:
            yield heapq.heappushpop(waiting, entry)[2]
    yield from (past for _, _, past in sorted(waiting))


class _PastReader:
    """Joins each call that went before the gate with its proposal and its ruling."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._thens: dict[tuple[str, str], Then] = {}  # by a policy's id and a rule's name
        for record in reader.scan(Applied.kind):
            applied = record.read(Applied)
            self._thens |= {(applied.id, rule.name): rule.then for rule in applied.policy.rules}
        self._users_rules = {"", HOOK_ASK, *(name for _, name in self._thens)}

    def as_recorded(self, scope: str | None, progress: Progress) -> Iterator[PastCall]:
        proposals: dict[int, Record] = {}
        calls: dict[int, Call] = {}  # by proposal, until its ruling follows
        kinds = (Proposal.kind, Ruling.kind, Call.kind)
        scans = [self._reader.scan(kind, scope=scope) for kind in kinds]
        for place, record in enumerate(heapq.merge(*scans, key=lambda record: record.seq)):
            if place % PAGE == 0:
                progress(record.seq, self._reader.head.seq)
            if record.kind == Call.kind:
                call = record.read(Call)
                if call.proposal is None:
                    yield self._from_call(record, call)
                else:
                    calls[call.proposal] = call
            elif record.kind == Proposal.kind:
                proposals[record.seq] = record
            else:
                ruling = record.read(Ruling)
                proposal, its_call = (
                    proposals.pop(ruling.proposal, None),
                    calls.pop(ruling.proposal, None),
                )
                past = self._from_decision(proposal, ruling, record.at) if proposal else None
                if past:
                    yield self._with_call(past, its_call) if its_call else past

    def _from_call(self, record: Record, call: Call) -> PastCall:
        return PastCall(
            record=record,
            at=call.at,
            call=call.tool_call(),
            was=call.then if call.result == "allowed" else None,
            rule=call.rule,
            text=call.text,
            agent=call.agent,
            default=call.default,
            in_hook=call.in_hook,
            is_built_in=call.rule not in self._users_rules,
            is_clipped=bool(call.digest),
            was_authorized=call.result == "allowed",
        )

    def _from_decision(self, record: Record, ruling: Ruling, at: float) -> PastCall | None:
        proposal = record.read(Proposal)
        if proposal.purpose != "action":
            return None
        action = decisions.whole_action(self._reader, proposal)
        then = self._thens.get((ruling.policy, ruling.rule), "council")
        return PastCall(
            record=record,
            at=at,
            call=ToolCall(action.tool, action.arguments(), action.folder, action.command),
            was=_treatment(then, ruling),
            rule=ruling.rule,
            text="" if action.text == action.tool else action.text,
            agent=action.agent,
            cycle=record.cycle,
            was_authorized=ruling.status == "authorized",
            in_shadow=ruling.status == "shadow",
        )

    def _with_call(self, past: PastCall, call: Call) -> PastCall:
        """Add what only the call's record knows. The proposal has the arguments unclipped."""
        if past.was not in (None, "limited"):
            past.was = call.then
        past.text, past.default, past.in_hook = call.text, call.default, call.in_hook
        past.is_built_in = call.rule not in self._users_rules
        past.is_repeat = call.again
        return past


def _treatment(then: Then, ruling: Ruling) -> Treatment | None:
    """A pause, a directive or a person's denial would stop a call under any rules."""
    by_rule = any(reason.kind == "rule" for reason in ruling.reasons)
    if by_rule:
        return "deny" if then == "deny" else "limited"
    if ruling.status == "paused" or (ruling.status == "halted" and ruling.basis == "rule"):
        return None
    return then
