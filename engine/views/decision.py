"""Views of the gate: a decision with its votes, the retry queue, and the directives."""

import shlex
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from killgate.core.text import one_line, plain
from killgate.engine.gate.request import AT_OWN_PROMPT
from killgate.engine.history.rounds import Round, Status
from killgate.engine.records import decisions, directives, escalations, retries, scope_totals
from killgate.engine.records.record_summaries import happened_at
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.votes import Kind, Vote, explanation, objections, only_unavailable

# ASKED is a question that does not wait in the inbox: it is settled, or was left to the agent.
GateWord = Literal[
    "VOTING", "CLEAR", "HALT", "TRIGGERED", "PAUSED", "WAITING", "ASKED", "SILENT", "SHADOW"
]
# `no` means that it was not authorised; `untracked` that it was, but killgate does not run it.
Ran = Literal["no", "untracked", "running", "done", "failed", "not_started", "unknown"]
THINKING = "THINKING"
_GATE_WORDS: dict[Status, GateWord] = {
    "voting": "VOTING",
    "authorized": "CLEAR",
    "paused": "PAUSED",
    "waiting": "WAITING",
    "silent": "SILENT",
    "shadow": "SHADOW",
}


class SeatRow(Struct, frozen=True):
    """One seat's vote on a decision, or its lack of one."""

    seat: str
    word: str  # THINKING, PASS, BLOCK, TRIGGERED, SELF-HALT, UNAVAILABLE or INVALID
    confidence: Decimal | None = None  # with the digits that the seat gave
    below_floor: bool = False
    objects: bool = False  # this row alone halts the action
    explanation: str = ""  # whole, with its lines
    raw: str = ""  # the seat's reply, if that could not be read as a vote
    latency_ms: int | None = None
    cost_usd: Decimal | None = None
    since: float | None = None  # when it was asked, if it is still thinking
    voted: bool = False  # a vote record stands behind it


class ReasonRow(Struct, frozen=True):
    """One reason why an action was halted."""

    seat: str
    kind: Kind
    detail: str
    text: str  # as in `advocate dissents`


class DecisionView(Struct, frozen=True):
    """One action that was put to the gate: what was asked, each vote, and what came of it."""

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
    unpriced: int  # the votes whose cost is unknown
    ran: Ran
    ran_text: str
    sources: tuple[tuple[str, str], ...] = ()  # its input, variables and scripts, with labels
    agent: str = ""
    rule: str = ""  # the one that matched, once there is a ruling

    @property
    def name(self) -> str:
        """Name its cycle as a user would type it: `main/417`."""
        return f"{self.scope}/{self.cycle}"


class RetryView(Struct, frozen=True):
    """A halted action in the retry queue."""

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
    """A directive that stands."""

    id: str
    scope: str
    text: str
    match: str
    budget_usd: Decimal | None


def decision_view(snapshot: Snapshot, round_: Round, attempt: int = 1) -> DecisionView:
    """Build the view of a round. `attempt` is used for an imported one, which records none."""
    record, proposal, ruling = round_.first, round_.proposal, round_.ruling
    action = decisions.whole_action(snapshot.reader, proposal) if proposal else None
    payload = action.other_payload() if action else None
    status = round_.status(snapshot.now)
    note = "its process went silent before the ruling" if status == "silent" else ""
    imported_text = round_.halt.text if round_.halt else ""
    ran, ran_text = _ran(snapshot, round_, status)
    return DecisionView(
        scope=one_line(record.scope),
        cycle=record.cycle or 0,
        seq=record.seq,
        at=happened_at(record),
        by=one_line(record.actor),
        host=one_line(record.host),
        imported=proposal is None,
        action=plain(action.text if action else imported_text),
        command=plain(shlex.join(action.command)) if action else "",
        folder=plain(action.folder) if action else "",
        payload=None if payload is None else plain(payload),
        purpose=proposal.purpose if proposal else "action",
        attempt=proposal.attempt if proposal else attempt,
        policy=one_line(proposal.policy) if proposal else "",
        floor=round_.floor,
        seats=_seat_rows(round_, status),
        gate="ASKED" if _no_longer_waits(snapshot, round_) else _gate_word(round_, status),
        status=status,
        reasons=tuple(
            ReasonRow(
                seat=one_line(reason.seat),
                kind=reason.kind,
                detail=plain(reason.detail),
                text=one_line(str(reason)),
            )
            for reason in round_.reasons
        ),
        why=one_line(explanation(round_.reasons, ruling.note if ruling else note), 2000),
        basis=_basis(round_),
        escalation=one_line(ruling.escalation) if ruling and ruling.escalation else None,
        cost_usd=round_.cost,
        unpriced=round_.unpriced,
        ran=ran,
        ran_text=one_line(ran_text, 2000),
        sources=tuple((label, plain(text)) for label, text in action.sources()) if action else (),
        agent=one_line(action.agent) if action else "",
        rule=one_line(ruling.rule) if ruling else "",
    )


def retry_views(snapshot: Snapshot, scope: str | None = None) -> tuple[RetryView, ...]:
    """List the retry queue, for one scope or for all."""
    return tuple(
        RetryView(
            seq=queued.seq,
            at=queued.at,
            scope=one_line(queued.scope),
            cycle=queued.halt.cycle_id,
            text=one_line(queued.halt.text),
            reason=plain(queued.halt.halt_reason),
            blocker=one_line(queued.halt.blocking_model),
            attempts=queued.case.attempts,
            standing=_retry_standing(snapshot, queued.case),
            cost_usd=queued.halt.cost_usd,
            finding=plain(queued.finding or ""),
        )
        for queued in retries.queue(snapshot)
        if scope in (None, queued.scope)
    )


def directive_views(snapshot: Snapshot, scope: str | None = None) -> tuple[DirectiveView, ...]:
    """List the directives that stand, for one scope or for all."""
    return tuple(
        DirectiveView(
            id=directive.id,
            scope=directive.scope,
            text=plain(directive.text),
            match=plain(directive.match or ""),
            budget_usd=directive.budget_usd,
        )
        for directive in directives.standing(snapshot.reader, scope)
    )


def _no_longer_waits(snapshot: Snapshot, round_: Round) -> bool:
    ruling = round_.ruling
    if not (ruling and ruling.status == "waiting"):
        return False
    if ruling.escalation:
        question = escalations.load(snapshot, ruling.escalation)
        return question is not None and question.status != "pending"
    return ruling.note.startswith(AT_OWN_PROMPT)


def _gate_word(round_: Round, status: Status) -> GateWord:
    """Show a halt at the first objection, unless it is a repair and seats are merely down."""
    reasons = round_.reasons
    may_pass = round_.proposal and round_.proposal.purpose == "repair" and only_unavailable(reasons)
    if status == "halted" or (reasons and not round_.ruling and not may_pass):
        return "TRIGGERED" if any(reason.kind == "triggered" for reason in reasons) else "HALT"
    return _GATE_WORDS[status]


def _seat_rows(round_: Round, status: Status) -> tuple[SeatRow, ...]:
    """List the seats in the roster's order, and then any vote from outside the roster."""
    rows: dict[str, list[SeatRow]] = {seat: [] for seat in round_.roster}
    for vote in round_.votes:
        rows.setdefault(vote.seat, []).append(_vote_row(vote, round_.floor))
    for seat, of_seat in rows.items():
        if not of_seat and status == "voting":
            of_seat.append(SeatRow(one_line(seat), THINKING, since=round_.first.at))
        elif not of_seat:
            of_seat.append(
                SeatRow(one_line(seat), "UNAVAILABLE", objects=True, explanation="no vote")
            )
    return tuple(row for of_seat in rows.values() for row in of_seat)


def _vote_row(vote: Vote, floor: Decimal) -> SeatRow:
    kinds = {reason.kind for reason in objections(vote, floor)}
    return SeatRow(
        seat=one_line(vote.seat),
        word=vote.word,
        confidence=vote.confidence,
        below_floor="low_confidence" in kinds,
        objects=bool(kinds),
        explanation=plain("\n".join(filter(None, (vote.problem, vote.reasoning)))),
        raw=plain(vote.raw),
        latency_ms=vote.latency_ms,
        cost_usd=vote.cost_usd,
        voted=True,
    )


def _basis(round_: Round) -> str:
    if round_.proposal is None:
        source = "the votes present" if round_.votes else "its halt record"
        return f"imported: worked out from {source}"
    if round_.ruling is None:
        return "no ruling is on the ledger"
    return {
        "votes": "by the council's votes",
        "approval": "by a person's approval",
        "council_down": "a fix that may run while the council is down",
        "rule": "whatever the votes" if round_.votes else "with no vote",
    }[round_.ruling.basis]


def _ran(snapshot: Snapshot, round_: Round, status: Status) -> tuple[Ran, str]:
    if status == "waiting" and round_.ruling and round_.ruling.note.startswith(AT_OWN_PROMPT):
        return "untracked", "left to the agent's own prompt; if it ran, the log has its result"
    if status not in ("authorized", "shadow"):
        return "no", "imported: not known" if round_.proposal is None else "it did not run"
    if outcome := round_.outcome:
        text = str(outcome)
        question = escalations.load(snapshot, outcome.escalation) if outcome.escalation else None
        if question and question.answered_by:
            effect = "took effect" if question.status == "approved" else "did not take effect"
            text += f"; {question.answered_by} says in {question.id} that it {effect}"
        return outcome.result, text
    if not (round_.ruling and round_.ruling.starts):
        how = "authorised" if status == "authorized" else "let through by shadow mode"
        return "untracked", f"{how}; whether it ran is not on record"
    running = scope_totals.of(snapshot.reader, round_.first.scope).running
    if any(run.proposal == round_.first.seq and not snapshot.has_lost(run) for run in running):
        return "running", "started, with no outcome yet"
    return "unknown", "outcome unknown: its process died"


def _retry_standing(snapshot: Snapshot, case: retries.RetryState) -> str:
    review = escalations.load(snapshot, case.escalations[-1]) if case.escalations else None
    if review is None:
        return "may retry"
    return f"review {review.id}" if review.status == "pending" else f"{review.id} {review.status}"
