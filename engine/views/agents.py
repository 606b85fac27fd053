"""Views of the agents: what each is doing and has cost, its calls, and shadow mode."""

import heapq
import os
import shlex
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from killgate.core import agent_names
from killgate.core.durations import MINUTE
from killgate.core.home import FLEET, GLOBAL
from killgate.core.text import one_line, plain, span
from killgate.engine.policy import applied_policy, shadow
from killgate.engine.records import call_text, calls, escalations, scope_totals, waiters
from killgate.engine.records.calls import AgentTotals, Call, CallStatus, Then
from killgate.engine.records.decisions import Outcome, Proposal, Result
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.tone import Tone
from killgate.engine.records.votes import dollars
from killgate.lever.flags import Hold
from killgate.rules import runaways
from killgate.store.reader import Reader
from killgate.store.record import Record

# Those that most need a person come first.
AgentState = Literal["paused", "waiting", "voting", "active", "idle"]
_PLACES: dict[AgentState, int] = {"paused": 0, "waiting": 1, "voting": 2, "active": 3, "idle": 3}
_IDLE_AFTER = 5 * MINUTE
_BUSIEST = 10  # agents


class AgentView(Struct, frozen=True, kw_only=True):
    """One agent: how it stands, what it is doing, and what it has cost."""

    name: str
    state: AgentState
    scope: str
    host: str
    folder: str
    calls: int
    stopped: int  # of those calls
    last_call: float | None
    doing: str  # the call that is being voted on, or else its newest
    why: str  # it is paused, or waits
    escalation: str | None  # that it waits for
    paused_by: str | None  # the scope of the hold, which is `flag_scope` if it is paused alone
    cost_usd: Decimal | None  # None is unknown, and not zero
    cost_is_estimate: bool

    @property
    def flag_scope(self) -> str:
        """Name the scope whose flag pauses this agent alone."""
        return agent_names.flag_scope(self.name)

    @property
    def cost_text(self) -> str:
        """Write its cost: `$0.12`, `~$0.12` if that is an estimate, or `?`."""
        if self.cost_usd is None:
            return "?"
        return f"~{dollars(self.cost_usd)}" if self.cost_is_estimate else dollars(self.cost_usd)


class CallView(Struct, frozen=True, kw_only=True):
    """One call in an agent's timeline."""

    seq: int
    at: float  # when it was made
    agent: str
    scope: str
    cycle: int | None  # if it went before the gate
    tool: str
    folder: str
    summary: str  # the call in one line
    arguments: str  # in full, as far as they were recorded
    clipped: bool
    rule: str  # empty if none matched
    then: Then | None
    result: CallStatus
    result_text: str
    why: str
    escalation: str | None
    save: str  # the id to undo it by; empty if nothing was saved
    outcome: Result | None  # None if it is not on record
    outcome_text: str
    tone: Tone


class ShadowView(Struct, frozen=True):
    """A scope in which rules and votes stop nothing for now."""

    scope: str
    ends_at: float

    def text(self, now: float) -> str:
        """Say in one line how it stands."""
        left = span(self.ends_at - now)
        return f"scope {self.scope}: rules and votes stop nothing for another {left}"


def agent_views(snapshot: Snapshot, scope: str | None = None) -> tuple[AgentView, ...]:
    """List the agents: those that need a person, and then the others by their newest call."""
    return _in_order(_AgentStates(snapshot), calls.agents(snapshot.reader), scope)


def busiest(
    snapshot: Snapshot, scope: str | None, pending: Mapping[str, str]
) -> tuple[tuple[AgentView, ...], int]:
    """Return the first few of `agent_views`, and how many there are. It decodes only those few.

    `pending` has the agent of each escalation that waits, by its id.
    """
    reader, states = snapshot.reader, _AgentStates(snapshot, pending)
    newest = {
        name: record.seq
        for name, record in reader.last_of_each(calls.key("")).items()
        if scope in (None, record.scope)
    }
    names = {*heapq.nlargest(_BUSIEST, newest, key=newest.__getitem__), *states.names()}
    names.update(heapq.nsmallest(_BUSIEST, newest.keys() & pending.values()))
    totals = filter(None, (calls.agent(reader, name) for name in names))
    views = _in_order(states, totals, scope)
    return views[:_BUSIEST], len(newest.keys() | {view.name for view in views})


def _in_order(
    states: "_AgentStates", agents: Iterable[AgentTotals], scope: str | None
) -> tuple[AgentView, ...]:
    known = {totals.name: totals for totals in agents}
    views = [states.view(name, known.get(name)) for name in known.keys() | states.names()]
    views.sort(key=lambda view: (_PLACES[view.state], -(view.last_call or 0), view.name))
    # One with no scope has only been paused so far, and may turn up in any.
    return tuple(view for view in views if scope is None or view.scope in (scope, ""))


def timeline(
    snapshot: Snapshot, name: str, *, before: int | None = None, limit: int = 100
) -> tuple[CallView, ...]:
    """List an agent's calls, the newest first. For the next page, give the last one's `seq`."""
    records = calls.timeline(snapshot.reader, name, before=before, limit=limit)
    return tuple(call_view(snapshot.reader, record) for record in records)


def call_view(reader: Reader, record: Record) -> CallView:
    """Build the view of a call's record, with whatever is known by now of how it ended."""
    call = record.read(Call)
    proposal = reader.at(call.proposal) if call.proposal else None
    outcome, detail = calls.outcome_of(reader, call)
    if proposal and not outcome:
        outcome, detail = _outcome(reader, proposal)
    parts = (
        call_text.arguments_text(call.args),
        f"$ {shlex.join(call.command)}" if call.command else "",
        call.payload,
    )
    return CallView(
        seq=record.seq,
        at=call.at,
        agent=one_line(call.agent),
        scope=one_line(record.scope),
        cycle=proposal.cycle if proposal else None,
        tool=one_line(call.tool),
        folder=one_line(call.folder, 1000),
        summary=one_line(call_text.summary(call), 500),
        arguments=plain("\n".join(filter(None, parts))),
        clipped=bool(call.digest),
        rule=one_line(call.rule),
        then=call.then,
        result=call.result,
        result_text=call_text.result_text(call),
        why=one_line(call.why, 500),
        escalation=one_line(call.escalation) if call.escalation else None,
        save=one_line(call.save),
        outcome=outcome,
        outcome_text=one_line(call_text.outcome_text(outcome, detail)),
        tone=call_text.tone(call.result, outcome),
    )


def shadow_views(snapshot: Snapshot) -> tuple[ShadowView, ...]:
    """List the scopes that are in shadow mode."""
    if snapshot.reader.last(applied_policy.key(snapshot.node)) is None:
        return ()  # a replay may stand before the first policy
    return tuple(ShadowView(scope, end) for scope, end in sorted(shadow.active(snapshot).items()))


class _AgentStates:
    """The holds, questions and votes under way, read once for any number of agents."""

    def __init__(self, snapshot: Snapshot, pending: Collection[str] | None = None) -> None:
        if pending is None:
            pending = {escalation.id for escalation in escalations.pending(snapshot)}
        self._snapshot = snapshot
        self._now = snapshot.now
        self._callers = waiters.states(snapshot.home)
        self._holds = {hold.scope: hold for hold in snapshot.holds()}
        self._pending = pending
        self._voting = _proposals_under_vote(snapshot)

    def names(self) -> set[str]:
        """Name the agents that are paused or being voted on. They may have no call yet."""
        return {*self._voting, *filter(None, map(agent_names.agent_of, self._holds))}

    def view(self, name: str, totals: AgentTotals | None) -> AgentView:
        last = totals.last if totals else None
        scope, host = (totals.scope, totals.host) if totals else ("", "")
        folder, doing = (last.folder, call_text.summary(last)) if last else ("", "")
        if proposal := self._voting.get(name):
            action = proposal.read(Proposal).action
            scope, host = proposal.scope, proposal.host
            folder, doing = action.folder, action.summary()
        has_ended = last is not None and not proposal and self._has_ended(last)
        hold = self._hold(name, scope, last, has_ended=has_ended)
        waits = last is not None and last.result == "waiting" and last.escalation in self._pending
        state: AgentState = "active" if last and self._now - last.at < _IDLE_AFTER else "idle"
        why = ""
        if hold:
            state, why = "paused", hold.why
        elif proposal:
            state = "voting"
        elif has_ended:
            state = "idle"
        elif last and waits and self._callers.get(str(last.escalation)) != "gone":
            state, why = "waiting", last.why
        return AgentView(
            name=one_line(name),
            state=state,
            scope=one_line(scope),
            host=one_line(host),
            folder=one_line(folder, 1000),
            calls=last.calls if last else 0,
            stopped=calls.stopped_so_far(self._snapshot.reader, last) if last else 0,
            last_call=last.at if last else None,
            doing=one_line(doing),
            why=one_line(why),
            escalation=last.escalation if last and waits else None,
            paused_by=hold.scope if hold else None,
            cost_usd=totals.cost_usd if totals else None,
            cost_is_estimate=totals.is_estimate if totals else False,
        )

    def _has_ended(self, last: Call) -> bool:
        """Whether the agent has said, since its newest call, that its conversation is over."""
        home = self._snapshot.home
        if not (home and last.in_hook):
            return False
        try:
            return os.path.getmtime(runaways.end_file(str(home.path), last.agent)) >= last.at
        except OSError:
            return False

    def _hold(self, name: str, scope: str, last: Call | None, *, has_ended: bool) -> Hold | None:
        if not self._holds:
            return None
        obeyed = [agent_names.flag_scope(name)] if agent_names.is_name(name) else []
        if not has_ended:
            obeyed += [scope, FLEET, GLOBAL] if last and last.in_hook else [scope, GLOBAL]
        return next((self._holds[one] for one in obeyed if one in self._holds), None)


def _proposals_under_vote(snapshot: Snapshot) -> dict[str, Record]:
    """Find, by agent, the calls that the seats are voting on. They have no call record yet."""
    reader, found = snapshot.reader, {}
    for scope in scope_totals.live_scopes(reader):
        for round_ in scope_totals.of(reader, scope).rounds:
            record = None if round_.is_abandoned(snapshot.now) else reader.at(round_.proposal)
            if record and (agent := record.read(Proposal).action.agent):
                found[agent] = record
    return found


def _outcome(reader: Reader, proposal: Record) -> tuple[Result | None, str]:
    if proposal.cycle is None:
        return None, ""
    later = reader.find(
        Outcome.kind, scope=proposal.scope, cycle=proposal.cycle, after=proposal.seq
    )
    for record in later:
        outcome = record.read(Outcome)
        if outcome.proposal == proposal.seq:
            code = f"exit {outcome.exit_code}" if outcome.exit_code else ""
            return outcome.result, outcome.detail or code
    return None, ""
