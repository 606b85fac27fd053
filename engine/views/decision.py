"""One action before the kill gate: what was asked, what each seat said, what came of it."""

import shlex
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from killgate.core.text import one_line, plain
from killgate.engine.history.rounds import Round, Status
from killgate.engine.records import decisions, directives, escalations, retries, scope_totals
from killgate.engine.records.record_summaries import happened_at
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.votes import Kind, Vote, explanation, objections, only_unavailable

GateWord = Literal["VOTING", "CLEAR", "HALT", "TRIGGERED", "PAUSED", "WAITING", "SILENT"]
# no: it was not authorised. untracked: it was, and killgate is not the one that runs it.
Ran = Literal["no", "untracked", "running", "done", "failed", "not_started", "unknown"]
THINKING = "THINKING"
_GATE_WORDS: dict[Status, GateWord] = {
    "voting": "VOTING",
    "authorized": "CLEAR",
    "paused": "PAUSED",
    "waiting": "WAITING",
    "silent": "SILENT",
}


class SeatRow(Struct, frozen=True):
    seat: str
    word: str  # THINKING, PASS, BLOCK, TRIGGERED, SELF-HALT, UNAVAILABLE or INVALID
    confidence: Decimal | None = None  # with the digits that the seat gave
    below_floor: bool = False
    objects: bool = False  # this row alone halts the action
    explanation: str = ""  # whole, with its lines
    raw: str = ""  # the reply, if it was no vote
    latency_ms: int | None = None
    cost_usd: Decimal | None = None
    since: float | None = None  # if it is thinking
    voted: bool = False  # a vote record stands behind it


class ReasonRow(Struct, frozen=True):
    seat: str
    kind: Kind
    detail: str
    text: str  # as in `advocate dissents`


class DecisionView(Struct, frozen=True):
    scope: str
    cycle: int
    seq: int  # of the proposal, or if imported of the first vote
    at: float
    by: str
    host: str
    imported: bool  # then its ruling is worked out from the votes present
    action: str  # empty if imported
    command: str  # quoted for a shell
    folder: str
    payload: str | None
    purpose: str  # action, repair or thesis
    attempt: int
    policy: str  # its id; empty if imported
    floor: Decimal
    seats: tuple[SeatRow, ...]  # empty if no vote was taken
    gate: GateWord
    status: Status
    reasons: tuple[ReasonRow, ...]
    why: str  # the reasons and the ruling's note, in one line
    basis: str  # in words, how the ruling came about
    escalation: str | None
    cost_usd: Decimal | None  # of the votes whose cost is known
    unpriced: int  # votes that are not in it
    ran: Ran
    ran_text: str
    sources: tuple[tuple[str, str], ...] = ()  # its input, variables and scripts, with labels

    @property
    def name(self) -> str:
        return f"{self.scope}/{self.cycle}"


def decision_view(snapshot: Snapshot, one: Round, attempt: int = 1) -> DecisionView:
    """`attempt` is for an imported round, which does not say."""
    record, proposal, ruling = one.first, one.proposal, one.ruling
    action = decisions.whole_action(snapshot.reader, proposal) if proposal else None
    status = one.status(snapshot.now)
    note = "its process went silent before the ruling" if status == "silent" else ""
    ran, ran_text = _ran(snapshot, one, status)
    return DecisionView(
        scope=one_line(record.scope),
        cycle=record.cycle or 0,
        seq=record.seq,
        at=happened_at(record),
        by=one_line(record.actor),
        host=one_line(record.host),
        imported=proposal is None,
        action=plain(action.text if action else one.halt.text if one.halt else ""),
        command=plain(shlex.join(action.command)) if action else "",
        folder=plain(action.folder) if action else "",
        payload=plain(action.payload) if action and action.payload is not None else None,
        purpose=proposal.purpose if proposal else "action",
        attempt=proposal.attempt if proposal else attempt,
        policy=one_line(proposal.policy) if proposal else "",
        floor=one.floor,
        seats=_seats(one, status),
        gate=_gate(one, status),
        status=status,
        reasons=tuple(
            ReasonRow(one_line(r.seat), r.kind, plain(r.detail), one_line(str(r)))
            for r in one.reasons
        ),
        why=one_line(explanation(one.reasons, ruling.note if ruling else note), 2000),
        basis=_basis(one),
        escalation=one_line(ruling.escalation) if ruling and ruling.escalation else None,
        cost_usd=one.cost,
        unpriced=one.unpriced,
        ran=ran,
        ran_text=one_line(ran_text, 2000),
        sources=tuple((label, plain(text)) for label, text in action.sources()) if action else (),
    )


def _gate(one: Round, status: Status) -> GateWord:
    """One vote settles it, except that a repair may be allowed while seats are only down."""
    reasons = one.reasons
    may_pass = one.proposal and one.proposal.purpose == "repair" and only_unavailable(reasons)
    if status == "halted" or (reasons and not one.ruling and not may_pass):
        return "TRIGGERED" if any(reason.kind == "triggered" for reason in reasons) else "HALT"
    return _GATE_WORDS[status]


def _seats(one: Round, status: Status) -> tuple[SeatRow, ...]:
    """In the roster's order, then any vote of a stranger."""
    rows: dict[str, list[SeatRow]] = {seat: [] for seat in one.roster}
    for vote in one.votes:
        rows.setdefault(vote.seat, []).append(_voted(vote, one.floor))
    for seat, cast in rows.items():
        if not cast and status == "voting":
            cast.append(SeatRow(one_line(seat), THINKING, since=one.first.at))
        elif not cast:
            cast.append(SeatRow(one_line(seat), "UNAVAILABLE", objects=True, explanation="no vote"))
    return tuple(row for cast in rows.values() for row in cast)


def _voted(vote: Vote, floor: Decimal) -> SeatRow:
    kinds = {reason.kind for reason in objections(vote, floor)}
    return SeatRow(
        one_line(vote.seat),
        vote.word,
        vote.confidence,
        "low_confidence" in kinds,
        bool(kinds),
        plain("\n".join(filter(None, (vote.problem, vote.reasoning)))),
        plain(vote.raw),
        vote.latency_ms,
        vote.cost_usd,
        voted=True,
    )


def _basis(one: Round) -> str:
    if one.proposal is None:
        source = "the votes present" if one.votes else "its halt record"
        return f"imported: worked out from {source}"
    if one.ruling is None:
        return "no ruling is on the ledger"
    return {
        "votes": "by the council's votes",
        "approval": "by a person's approval",
        "council_down": "a fix that may run while the council is down",
        "rule": "by a rule, whatever the votes" if one.votes else "by a rule, with no vote",
    }[one.ruling.basis]


def _ran(snapshot: Snapshot, one: Round, status: Status) -> tuple[Ran, str]:
    if status != "authorized":
        return "no", "imported: not known" if one.proposal is None else "it did not run"
    if outcome := one.outcome:
        text = str(outcome)
        asked = escalations.load(snapshot, outcome.escalation) if outcome.escalation else None
        if asked and asked.answered_by:
            effect = "took effect" if asked.status == "approved" else "did not take effect"
            text += f"; {asked.answered_by} says in {asked.id} that it {effect}"
        return outcome.result, text
    if not (one.ruling and one.ruling.starts):
        return "untracked", "authorised; whether it ran is not on record"
    running = scope_totals.of(snapshot.reader, one.first.scope).running
    if any(run.proposal == one.first.seq and not snapshot.has_lost(run) for run in running):
        return "running", "started, with no outcome yet"
    return "unknown", "outcome unknown: its process died"


class RetryView(Struct, frozen=True):
    seq: int  # of the halt
    at: float
    scope: str
    cycle: int | None
    text: str
    reason: str
    blocker: str
    attempts: int
    standing: str
    cost_usd: Decimal | None
    finding: str


class DirectiveView(Struct, frozen=True):
    id: str
    scope: str
    text: str
    match: str
    budget_usd: Decimal | None


def retry_views(snapshot: Snapshot, scope: str | None = None) -> tuple[RetryView, ...]:
    return tuple(
        RetryView(
            one.seq,
            one.at,
            one_line(one.scope),
            one.halt.cycle_id,
            one_line(one.halt.text),
            plain(one.halt.halt_reason),
            one_line(one.halt.blocking_model),
            one.case.attempts,
            _standing(snapshot, one.case),
            one.halt.cost_usd,
            plain(one.finding or ""),
        )
        for one in retries.queue(snapshot)
        if scope in (None, one.scope)
    )


def directive_views(snapshot: Snapshot, scope: str | None = None) -> tuple[DirectiveView, ...]:
    return tuple(
        DirectiveView(one.id, one.scope, plain(one.text), plain(one.match or ""), one.budget_usd)
        for one in directives.standing(snapshot.reader, scope)
    )


def _standing(snapshot: Snapshot, case: retries.RetryState) -> str:
    review = escalations.load(snapshot, case.escalations[-1]) if case.escalations else None
    if review is None:
        return "may retry"
    return f"review {review.id}" if review.status == "pending" else f"{review.id} {review.status}"
